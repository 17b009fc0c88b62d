// One result: its tables, fields and text, the call that fetched it, and the place that a figure is from.

import { post } from "./api.js";
import { asText, definitions, element, inWords, sentenceCase } from "./dom.js";
import { storedTable } from "./stored.js";
import { dataTable } from "./table.js";

/** @import {Answer, Arguments, Place, Result} from "./types.d.ts" */
/** @import {Child} from "./dom.js" */
/** @typedef {Place & {figure?: string, value?: number}} Sought */

const MAIN = "rows";
const LONG = 40;

/**
 * The part that holds what is sought comes first, then the call, and then the rest.
 * @param {Answer} answer
 * @param {Result} result
 * @param {Sought} [sought]
 * @returns {Promise<Child[]>}
 */
export async function resultParts(answer, result, sought) {
  const litTable = sought && tableOf(result, sought);
  const litField = sought && fieldOf(result, sought);
  const isInText = Boolean(sought?.figure && !litTable && !litField);

  const tables = result.tables.map(async (shown) => {
    const table = shown.handle ? await storedTable(answer, shown.handle) : shown;
    const row = sought?.row ?? -1;
    const column = shown === litTable ? table.columns.indexOf(sought?.column ?? "") : -1;
    const written = table.written[row]?.[column];
    const lit = written === undefined ? undefined : { row, column, content: await litValue(written, sought) };
    const name = shown.name === MAIN ? result.tool : shown.name;
    return [
      shown.name !== MAIN && element("h4", {}, sentenceCase(inWords(shown.name))),
      table.rows.length ? dataTable(table, { name, lit }) : element("p", {}, "No rows matched."),
    ];
  });
  const fields = result.fields
    .filter((each) => !each.aside || each === litField)
    .map(async (each) => {
      const value = each === litField ? await litValue(each.written, sought) : [each.written];
      return /** @type {[string, Child[]]} */ ([sentenceCase(each.heading), value]);
    });
  const text = isInText && result.text ? await litNumbers(result.text, sought?.figure ?? "") : [result.text];

  const parts = [
    ...(await Promise.all(tables)),
    result.text ? [element("pre", { class: "text" }, ...text)] : [],
    fields.length ? [element("div", { class: "fields" }, definitions(await Promise.all(fields)))] : [],
  ].filter((part) => part.length);
  const isLit = (/** @type {Child[]} */ part) =>
    part.some((each) => each instanceof Element && each.querySelector("mark"));
  const first = sought ? (parts.find(isLit) ?? parts[0] ?? []) : [];
  const rest = parts.filter((part) => part !== first).flat();
  return [
    sought && element("p", { class: "where" }, ...whereIn(result, sought)),
    ...first,
    ...meaningParts(result, sought),
    ...callParts(result),
    rest.length > 0 && element("h3", {}, first.length ? "Also in this result" : "Its result"),
    ...rest,
  ];
}

/**
 * @param {Result} result
 * @param {Place} place
 */
function tableOf({ tables }, { row, field }) {
  return row === undefined ? undefined : tables.find(({ name }) => name === (field ?? MAIN));
}

/**
 * An earlier release's citation names no field, so it gets the first that has its digits.
 * @param {Result} result
 * @param {Sought} sought
 */
function fieldOf({ fields, text }, { row, field, figure = "" }) {
  if (row !== undefined) return undefined;
  if (field !== undefined || text) return fields.find(({ name }) => name === field);
  const numbers = (/** @type {string} */ words) => words.replaceAll(",", "").match(/\d+(\.\d+)?/g) ?? [];
  return fields.find(({ written }) => numbers(written).some((each) => each === numbers(figure)[0]));
}

/**
 * A place in words, with the label that tells its row from the others.
 * @param {Result} result
 * @param {Sought} place
 */
export function placeName(result, place) {
  const table = tableOf(result, place);
  if (!table) return fieldOf(result, place)?.heading ?? "the text of the result";
  const { row = 0, column = "" } = place;
  const { columns, headings, rows, written } = table;
  const label = written[row]?.find(
    (text, at) =>
      typeof rows[row][at] === "string" &&
      columns[at] !== column &&
      text.length <= LONG &&
      rows.some((other) => other[at] !== rows[row][at]),
  );
  const heading = headings[columns.indexOf(column)] ?? inWords(column);
  const list = table.name === MAIN ? "" : ` of ${inWords(table.name)}`;
  return `${heading} in row ${(row + 1).toLocaleString("en")}${list}${label ? ` (${label})` : ""}`;
}

/**
 * @param {Result} result
 * @param {Sought} sought
 */
function whereIn(result, sought) {
  const name = placeName(result, sought);
  const table = tableOf(result, sought);
  const value = sought.value ?? table?.rows[sought.row ?? -1]?.[table.columns.indexOf(sought.column ?? "")];
  if (typeof value !== "number") return [`From ${name}.`];
  return [`${sentenceCase(name)} is `, element("strong", {}, exactly(value)), "."];
}

/**
 * With its sign, and more places than an answer is likely to have.
 * @param {number} value
 */
export function exactly(value) {
  const places = Math.abs(value) < 100 ? { maximumSignificantDigits: 5 } : { maximumFractionDigits: 2 };
  return value.toLocaleString("en", places);
}

/**
 * A value is lit whole, unless it is a long text that the figure is one number of.
 * @param {string} written
 * @param {Sought} [sought]
 */
async function litValue(written, sought) {
  const pieces = written.length > LONG && sought?.figure ? await litNumbers(written, sought.figure) : [];
  return pieces.length > 1 ? pieces : [element("mark", {}, written)];
}

/**
 * @param {string} text
 * @param {string} figure
 */
async function litNumbers(text, figure) {
  /** @type {string[]} */
  const pieces = await post("chat/highlights", { text: text.slice(0, 100_000), figure });
  return pieces.map((piece, place) => (place % 2 ? element("mark", {}, piece) : piece));
}

/**
 * The firm's own definitions behind a figure, or behind the whole result.
 * @param {Result} result
 * @param {Sought} [sought]
 */
function meaningParts({ definitions: byColumn }, sought) {
  const own = sought?.column ? [byColumn[sought.column], byColumn[""]] : Object.values(byColumn);
  const lines = [...new Set(own.flatMap((each) => each?.split("\n") ?? []))];
  if (!lines.length) return [];
  return [
    element("h3", {}, "Defined as"),
    ...lines.map((line) => element("p", {}, element("code", {}, line))),
  ];
}

/** @param {Result} result */
function callParts({ tool, arguments: given, fetched, sql }) {
  const when = new Date(fetched).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return [
    element("h3", {}, "Fetched by ", element("code", {}, tool)),
    fetched &&
      element("p", { class: "quiet when" }, "It ran on ", element("time", { datetime: fetched }, when)),
    ...argumentParts(given),
    sql && element("h4", {}, "The SQL that it ran"),
    sql && element("pre", {}, sql),
  ];
}

/** @param {Arguments} given */
function argumentParts(given) {
  const entries = Object.entries(given).map(([name, value]) => [name, asText(value)]);
  if (!entries.length) return [element("p", { class: "quiet" }, "It was given no arguments.")];
  const programs = entries.filter(([name]) => ["sql", "code"].includes(name));
  const others = entries.filter((entry) => !programs.includes(entry));
  return [
    ...programs.map(([, text]) => element("pre", {}, text)),
    others.length > 0 && definitions(others.map(([name, text]) => [name, [element("code", {}, text)]])),
  ];
}
