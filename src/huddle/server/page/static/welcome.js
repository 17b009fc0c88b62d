// What stands in place of a conversation that has not begun.

import { element, inWords } from "./dom.js";

/** @import {Graph, Overview} from "./types.d.ts" */

const FEWEST = 2;
const MOST = 3;

/**
 * @param {Overview} overview
 * @param {boolean} isSideBySide
 * @param {(question: string) => unknown} ask
 * @returns {{root: HTMLElement, chosen: () => string[]}}
 */
export function welcome({ starters, graphs, is_admin: isAdmin }, isSideBySide, ask) {
  const [title, words] = isSideBySide
    ? [
        "Ask several architectures at once",
        "The same team answers under each. Here they can only read: any action is refused.",
      ]
    : [
        "What would you like to know?",
        "Change the words in a box, or ask your own question below. In an answer, choose any underlined figure to see where it came from.",
      ];
  const { control, chosen } = isSideBySide
    ? severalOf(graphs.filter((graph) => graph.is_team))
    : oneOf(graphs);
  const questions = starters.map((parts, place) => element("li", {}, starter(parts, place, ask)));
  const examples =
    questions.length > 0 &&
    element("ul", { class: "starters", "aria-label": "Example questions" }, ...questions);
  const parts = isSideBySide ? [control, examples] : [examples, isAdmin && control];
  const root = element(
    "div",
    { class: "welcome" },
    element("h2", {}, title),
    element("p", { class: "quiet" }, words),
    ...parts,
  );
  return { root, chosen };
}

/**
 * A question with a box for each blank.
 * @param {Overview["starters"][number]} parts
 * @param {number} place
 * @param {(question: string) => unknown} ask
 */
function starter(parts, place, ask) {
  const lists = parts.map(({ suggested = [] }, part) =>
    element(
      "datalist",
      { id: `suggested-${place}-${part}` },
      ...suggested.map((value) => element("option", { value })),
    ),
  );
  const pieces = parts.map(({ text, suggested }, part) => {
    if (!suggested) return text;
    const box = element("input", {
      value: text,
      placeholder: text,
      list: lists[part].id,
      autocomplete: "off",
      "aria-label": `In place of ${text}`,
    });
    // A browser suggests only what fits the text, so the box is emptied to show every choice.
    box.addEventListener("focus", () => {
      if (suggested.length) [box.placeholder, box.value] = [box.value || box.placeholder, ""];
      else box.select();
    });
    box.addEventListener("blur", () => {
      box.value ||= box.placeholder;
    });
    return box;
  });
  const form = element(
    "form",
    {},
    element("p", {}, ...pieces),
    element(
      "button",
      { type: "submit", "aria-label": `Ask: ${parts.map(({ text }) => text).join("")}` },
      "Ask",
    ),
    ...lists.filter((list) => list.children.length),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    void ask(
      pieces
        .map((each) => (typeof each === "string" ? each : each.value.trim() || each.placeholder))
        .join(""),
    );
  });
  return form;
}

/** @param {Graph[]} graphs */
function oneOf(graphs) {
  const select = element(
    "select",
    { "aria-describedby": "about-graph" },
    ...graphs.map(({ id }) => element("option", { value: id }, inWords(id))),
  );
  const description = element("span", { id: "about-graph", class: "quiet" }, graphs[0]?.description);
  select.addEventListener("change", () => {
    description.textContent = graphs[select.selectedIndex].description;
  });
  const control = element(
    "div",
    { class: "architecture" },
    element("label", {}, "Architecture", select),
    description,
  );
  return { control, chosen: () => [select.value] };
}

/** @param {Graph[]} graphs */
function severalOf(graphs) {
  const boxes = graphs.map(({ id }, place) =>
    element("input", { type: "checkbox", value: id, checked: place < FEWEST }),
  );
  const labels = graphs.map(({ id, description }, place) =>
    element(
      "label",
      {},
      boxes[place],
      element(
        "span",
        {},
        element("strong", {}, inWords(id)),
        " ",
        element("span", { class: "quiet" }, description),
      ),
    ),
  );
  function chosen() {
    const ids = boxes.filter((box) => box.checked).map((box) => box.value);
    if (ids.length < FEWEST || ids.length > MOST)
      throw new Error(`Choose two or three architectures, not ${ids.length}.`);
    return ids;
  }
  return {
    control: element("fieldset", {}, element("legend", {}, "Choose two or three"), ...labels),
    chosen,
  };
}
