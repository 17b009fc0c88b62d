// An answer's words as elements. The server reads the Markdown, and sends a tree.

import { answerTable } from "./answer-table.js";
import { post } from "./api.js";
import { chartView } from "./chart.js";
import { button, element } from "./dom.js";
import { textOf } from "./progress.js";
import { doubtWords, showMark } from "./source.js";

/** @import {Answer, Citation, Mark, Message, Prose, ProseElement} from "./types.d.ts" */

const PLAIN = /** @type {const} */ ([
  "p",
  "ul",
  "ol",
  "li",
  "em",
  "strong",
  "s",
  "code",
  "pre",
  "br",
  "hr",
  "blockquote",
]);
const CHOICE = /^\[ \] +/;
const AT_ONCE = 50;
const LONGEST_UNBROKEN = 20;

/**
 * @param {Message} answer
 * @returns {Mark[]}
 */
export function marksOf({ response_metadata: { receipt, doubts } = {} }) {
  const doubted = doubts ?? receipt?.unsupported.map((figure) => ({ figure })) ?? [];
  return [
    ...(receipt?.citations ?? []).map((each) => ({ ...each, kind: /** @type {const} */ ("citation") })),
    ...doubted.map((each) => ({ ...each, kind: /** @type {const} */ ("doubt") })),
  ];
}

/**
 * @param {Message[]} answers
 * @returns {Promise<Prose[][]>}
 */
export async function treesOf(answers) {
  const texts = answers.map((each) => ({
    text: textOf(each.content),
    marks: marksOf(each),
    escaped_dollars: each.response_metadata?.escaped_dollars,
  }));
  const batches = [];
  while (texts.length) batches.push(post("chat/prose", texts.splice(0, AT_ONCE)));
  return (await Promise.all(batches)).flat();
}

/**
 * @param {Prose[]} tree
 * @param {Answer} [answer] There is none while it streams.
 * @returns {Node[]}
 */
export function proseNodes(tree, answer) {
  /** @param {ProseElement} parent */
  const inside = (parent) => proseNodes(parent.children ?? [], answer);

  const nodes = tree.map((node) => {
    if (typeof node === "string") return new Text(node);
    if (answer && node.mark !== undefined) return markButton(answer, node.mark, inside(node));
    if (node.tag === "table") {
      const rows = partsOf(node).flatMap(partsOf);
      const cell = (/** @type {ProseElement} */ each) => ({
        nodes: inside(each),
        citations: citationsIn(each, answer?.marks ?? []),
      });
      return answerTable(
        rows.map((row) => partsOf(row).map(cell)),
        answer,
      );
    }
    if (answer && node.tag === "li" && CHOICE.test(wordsIn(node))) return choice(wordsIn(node));
    if (node.tag === "img") return chartView(node.src ?? "", node.alt ?? "");
    if (node.tag === "a")
      return element("a", { href: node.href, target: "_blank", rel: "noreferrer" }, ...inside(node));
    if (/^h\d$/.test(node.tag)) return element("h3", {}, ...inside(node));
    return element(PLAIN.find((tag) => tag === node.tag) ?? "span", { start: node.start }, ...inside(node));
  });
  return nodes.map((node, place) => withPunctuation(node, nodes[place + 1]));
}

/**
 * One of the meanings that the model asks the user to choose between.
 * @param {string} item
 */
function choice(item) {
  const detail = item.replace(CHOICE, "");
  const choose = () => dispatchEvent(new CustomEvent("huddle:chosen", { detail }));
  return element("li", { class: "choice" }, button(detail, choose, { class: "when-idle" }));
}

/**
 * @param {Prose} node
 * @returns {string}
 */
function wordsIn(node) {
  return typeof node === "string" ? node : (node.children ?? []).map(wordsIn).join("");
}

/**
 * A line may break after a button, which would strand the full stop that follows a figure.
 * @param {Node} node
 * @param {Node | undefined} next It loses the punctuation that it starts with.
 */
function withPunctuation(node, next) {
  const isFigure = node instanceof Element && node.matches(".figure, :has(> .figure:only-child)");
  if (!(isFigure && next instanceof Text) || (node.textContent ?? "").length > LONGEST_UNBROKEN) return node;
  const [punctuation = ""] = /^[.,;:!?)]+/.exec(next.data) ?? [];
  next.deleteData(0, punctuation.length);
  return punctuation ? element("span", { class: "unbroken" }, node, punctuation) : node;
}

/**
 * @param {Answer} answer
 * @param {number} number Of its mark.
 * @param {Node[]} label
 */
function markButton(answer, number, label) {
  const mark = answer.marks[number];
  if (mark.kind === "citation" && mark.source === "user") return element("span", {}, ...label);
  const [look, title] = lookOf(mark);
  /** @type {HTMLElement} */
  const control = element(
    "button",
    {
      type: "button",
      class: `figure ${look}`,
      title,
      "data-mark": number,
      "aria-haspopup": "dialog",
      click: () => showMark(answer, mark, control),
    },
    ...label,
  );
  return control;
}

/**
 * A figure's class and its tooltip.
 * @param {Mark} mark
 */
function lookOf(mark) {
  if (mark.kind === "doubt") return [mark.reason ? "doubted wrong" : "doubted", doubtWords(mark).join(" ")];
  if (mark.source === "assumed") return ["assumed", "The model's own suggestion or assumption"];
  return ["cited", "See where this came from"];
}

/** @param {ProseElement} parent */
function partsOf(parent) {
  return (parent.children ?? []).filter((each) => typeof each !== "string");
}

/**
 * @param {ProseElement} node
 * @param {Mark[]} marks
 * @returns {Citation[]}
 */
function citationsIn(node, marks) {
  const mark = marks[node.mark ?? -1];
  return mark?.kind === "citation" ? [mark] : partsOf(node).flatMap((each) => citationsIn(each, marks));
}
