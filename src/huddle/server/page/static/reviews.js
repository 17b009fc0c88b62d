// For an admin: the turns that users have marked, each with a call to correct and save as checked.

import { get, post, remove } from "./api.js";
import { asText, button, download, element, errorNotice, fill, sentenceCase } from "./dom.js";
import { proseNodes, treesOf } from "./prose.js";
import { resultParts } from "./result.js";

/** @import {Arguments, CheckableTool, Prose, Review} from "./types.d.ts" */

const NO_THREAD = { thread: "", id: "", marks: [] };
const NOT_WRITTEN = "This server cannot write checked.yaml. Add the downloaded entry to the project's own.";

export async function reviewsView() {
  /** @type {{turns: Review[], tools: CheckableTool[]}} */
  const { turns, tools } = await get("chat/reviews");
  const trees = await treesOf(turns.map(({ id, answer }) => ({ id, type: "ai", content: answer })));
  return element(
    "div",
    { class: "column listing" },
    element("h2", {}, "Reviews"),
    element(
      "p",
      { class: "quiet" },
      turns.length
        ? "Correct a call, run it, and save it. The question is then answered by that call, for each user's own rows."
        : "No answer is waiting for review.",
    ),
    ...turns.map((turn, place) => reviewView(turn, trees[place], tools)),
  );
}

/**
 * @param {Review} turn
 * @param {Prose[]} tree
 * @param {CheckableTool[]} tools
 */
function reviewView(turn, tree, tools) {
  const made = turn.calls.findLast((call) => tools.some(({ tool }) => tool === call.tool));
  const isMade = (/** @type {CheckableTool} */ each) => each.tool === made?.tool;
  const first =
    tools.find((each) => isMade(each) && each.specialist === made?.specialist) ?? tools.find(isMade);
  const question = element("input", { value: turn.question, required: true, maxlength: 500 });
  const options = tools.map((each) =>
    element("option", { selected: each === first }, `${each.specialist}: ${each.tool}`),
  );
  const select = element("select", { change: showFields }, ...options);
  const [fields, outcome] = [element("div", { class: "arguments" }), element("div", { class: "outcome" })];
  const saving = button("Save as checked", () => attempt(save), { disabled: true });
  /** @type {Map<string, HTMLTextAreaElement>} */
  let boxes = new Map();

  function showFields() {
    const { tool, parameters = [] } = tools[select.selectedIndex] ?? {};
    const given = made && made.tool === tool ? made.arguments : {};
    const box = (/** @type {string} */ name) =>
      element("textarea", { rows: name === "sql" ? 5 : 1, spellcheck: "false" }, asText(given[name] ?? ""));
    boxes = new Map(parameters.map((name) => [name, box(name)]));
    fill(fields, ...[...boxes].map(([name, each]) => element("label", {}, sentenceCase(name), each)));
  }

  function call() {
    const { specialist, tool } = tools[select.selectedIndex];
    const filled = [...boxes].filter(([, box]) => box.value.trim());
    /** @type {Arguments} */
    const given = Object.fromEntries(filled.map(([name, box]) => [name, typed(box.value.trim())]));
    return { question: question.value, specialist, tool, arguments: given };
  }

  async function run() {
    const { result, warning } = await post("chat/reviews/run", call());
    const notice = warning && element("p", { class: "notice warning" }, warning);
    fill(outcome, notice, ...(await resultParts(NO_THREAD, result)));
    saving.disabled = false;
  }

  async function save() {
    const { saved, yaml } = await post(`chat/reviews/${turn.id}/save`, call());
    if (saved) return close(`Saved as checked: ${question.value}`);
    download("checked.yaml", "application/yaml", yaml);
    fill(outcome, element("p", { class: "notice warning", role: "status" }, NOT_WRITTEN));
  }

  async function dismiss() {
    await remove(`chat/reviews/${turn.id}`);
    close(`Dismissed: ${turn.question}`);
  }

  /** @param {string} words */
  function close(words) {
    fill(root, element("p", { class: "quiet", role: "status" }, words));
  }

  /** @param {() => Promise<unknown>} work */
  function attempt(work) {
    return work().catch((error) => fill(outcome, errorNotice(error)));
  }

  /** @param {SubmitEvent} event */
  function submit(event) {
    event.preventDefault();
    void attempt(run);
  }

  /** Only a call whose rows have been seen can be saved. */
  function input() {
    saving.disabled = true;
  }

  showFields();
  const when = new Date(turn.sent_at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const root = element(
    "section",
    { class: "review", "aria-label": turn.question },
    element("h3", {}, turn.question),
    element(
      "p",
      { class: "quiet" },
      `Marked ${turn.is_right ? "right" : "wrong"}${turn.user && ` by ${turn.user}`}, ${when}`,
    ),
    turn.remark && element("blockquote", {}, turn.remark),
    element("div", { class: "prose" }, ...proseNodes(tree)),
    element(
      "form",
      { submit, input },
      element("label", {}, "Question", question),
      element("label", {}, "Call", select),
      fields,
      element(
        "div",
        { class: "choices" },
        element("button", { type: "submit", class: "primary", disabled: !tools.length }, "Run"),
        saving,
        button("Dismiss", () => attempt(dismiss), { class: "plain" }),
      ),
    ),
    outcome,
  );
  return root;
}

/**
 * A number, a list or true, if the text is exactly that, and otherwise the text.
 * @param {string} text
 */
function typed(text) {
  try {
    const value = JSON.parse(text);
    return typeof value !== "string" && JSON.stringify(value).length >= text.replace(/\s/g, "").length
      ? value
      : text;
  } catch {
    return text;
  }
}
