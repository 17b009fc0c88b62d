// A saved document's start: its answers, drawn as the page draws them.

import * as api from "./api.js";
import { byId, element, fill } from "./dom.js";
import { proseNodes } from "./prose.js";

/** @import {Saved} from "./types.d.ts" */

const { title, problems, when, entries } = /** @type {{saved: Saved}} */ (/** @type {unknown} */ (api)).saved;
const isOneAnswer = entries.length === 1 && entries[0].question === title;
const areAtOneTime = entries.every((each) => [when, ""].includes(each.when));

fill(
  byId("document"),
  element("h1", {}, title),
  when &&
    element(
      "p",
      { class: "quiet" },
      `${when}.`,
      element("span", { class: "hint" }, " Choose an underlined figure to see where it came from."),
    ),
  ...problems.map((each) => element("p", { class: "notice error" }, each)),
  ...entries.map(({ question, marks, tree, when: own }, place) =>
    element(
      "section",
      { class: "answer" },
      !isOneAnswer && element("h2", {}, question),
      element("div", { class: "prose" }, ...proseNodes(tree, { thread: "saved", id: String(place), marks })),
      !areAtOneTime && own && element("p", { class: "quiet" }, `${own}.`),
    ),
  ),
);
