// The middle of the page: one conversation or several side by side, and the box for questions.

import { ApiError, newId, post } from "./api.js";
import { Conversation } from "./conversation.js";
import { button, byId, element, errorNotice, fill, inWords } from "./dom.js";
import { addressOf, listEarlier } from "./earlier.js";
import { isSending, MAX_QUESTION } from "./messages.js";
import { reportsView } from "./reports.js";
import { reviewsView } from "./reviews.js";
import { closeSource } from "./source.js";
import { Transcript } from "./transcript.js";
import { usageView } from "./usage.js";
import { welcome } from "./welcome.js";

/** @import {Overview} from "./types.d.ts" */

const NEAR_THE_END = 80;
const THREADS = /^#thread\/((?:[0-9a-f-]{36},?){1,3})$/;
const MISSING = "There is no such conversation. It may have been deleted, or be someone else's.";

/** @type {Record<string, () => Promise<HTMLElement>>} */
const LISTINGS = { "#usage": usageView, "#reviews": reviewsView, "#reports": reportsView };

const view = byId("view");
const input = /** @type {HTMLTextAreaElement} */ (byId("question"));

/** @type {Transcript[]} */
let transcripts = [];
/** The architectures for a conversation that has not begun. @type {(() => string[]) | null} */
let chosen = null;
/** @type {Overview} */
let overview;
let isFollowing = true;
let isDrawDue = false;
let wasBusy = false;
/** What was typed and not sent, by the address of its conversation. @type {Map<string, string>} */
const drafts = new Map();
let shownAddress = "";

byId("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  void ask(input.value.trim());
});
input.addEventListener("keydown", (event) => {
  if (!isSending(event)) return;
  event.preventDefault();
  void ask(input.value.trim());
});
byId("stop").addEventListener("click", (event) => {
  if (event.detail > 1) return; // a double click on Ask, whose place it has taken
  for (const { conversation } of transcripts) if (conversation.progress) void conversation.stop();
  input.focus();
});
addEventListener("huddle:chosen", (event) => void ask(/** @type {CustomEvent} */ (event).detail));
view.addEventListener("scroll", () => {
  isFollowing = view.scrollHeight - view.scrollTop - view.clientHeight < NEAR_THE_END;
});
view.addEventListener("click", () => {
  isFollowing = isBusy(); // or opening a receipt would move it from under the pointer
});
const growth = new ResizeObserver(() => isFollowing && view.scrollTo({ top: view.scrollHeight }));

/** As on signing out. */
export function forgetDrafts() {
  drafts.clear();
  input.value = "";
}

export function closeView() {
  for (const { conversation } of transcripts) conversation.leave();
  transcripts = [];
  chosen = null;
  growth.disconnect();
  closeSource();
  fill(view);
  fill(byId("question-problem"));
  byId("download").hidden = true;
  showControls();
}

/**
 * Show what the address names.
 * @param {Overview} current
 */
export async function openView(current) {
  overview = current;
  const isDeleted = transcripts.some(({ conversation }) => conversation.isDeleted);
  closeView();
  const address = location.hash;
  const ids = THREADS.exec(address)?.[1].split(",");
  // A question that a deleted conversation could not take goes along to the next.
  if (!isDeleted) {
    drafts.set(shownAddress, input.value);
    input.value = drafts.get(ids ? address : "") ?? "";
  }
  shownAddress = ids ? address : "";
  if (address in LISTINGS) {
    const listing = await LISTINGS[address]().catch(errorNotice);
    return location.hash === address ? fill(view, listing) : undefined;
  }
  if (!ids) {
    const start = welcome(overview, overview.is_admin && address === "#side-by-side", ask);
    chosen = start.chosen;
    fill(view, start.root);
    return showControls();
  }
  try {
    const conversations = await Promise.all(ids.map(Conversation.stored));
    if (location.hash === address) await show(conversations);
    else for (const each of conversations) each.leave();
  } catch (error) {
    const isMissing = error instanceof ApiError && [403, 404].includes(error.status);
    fill(view, errorNotice(isMissing ? MISSING : error, element("a", { href: "#new" }, "Start a new one")));
  }
}

/** @param {string} question */
async function ask(question) {
  if (!question || isBusy()) return;
  try {
    if (question.length > MAX_QUESTION) {
      throw new Error(
        `That has ${question.length.toLocaleString("en")} characters. Shorten it to ${MAX_QUESTION.toLocaleString("en")}.`,
      );
    }
    if (overview.needs_download && (await waitsForYes(question))) return;
    if (chosen) void show(begin(chosen()));
  } catch (error) {
    return fill(byId("question-problem"), /** @type {Error} */ (error).message);
  }
  fill(byId("question-problem"));
  if (question === input.value.trim()) input.value = "";
  isFollowing = true;
  await Promise.all(transcripts.map(({ conversation }) => conversation.ask(question)));
  await listEarlier();
}

/**
 * If a question needs a model that is not on disk, say so and wait.
 * @param {string} question
 */
async function waitsForYes(question) {
  const { download } = await post("chat/download", { question });
  const notice = byId("download");
  notice.hidden = !download;
  if (!download) return isBusy();
  input.value ||= question;
  const words = `This question needs a model. To answer it on this computer, Huddle would download ${download}. To use a hosted model instead, put OPENAI_API_KEY in .env and start Huddle again. The example questions need neither.`;
  const agree = () => {
    [overview.needs_download, notice.hidden] = [false, true];
    void ask(input.value.trim() || question);
  };
  const decline = () => {
    notice.hidden = true;
    input.focus();
  };
  fill(
    notice,
    element("p", {}, words),
    button("Download and ask", agree, { class: "primary" }),
    button("Not now", decline),
  );
  return true;
}

/** @param {string[]} graphs */
function begin(graphs) {
  const ids = graphs.map(newId);
  const together = ids.length > 1 ? { side_by_side: ids } : {};
  drafts.delete(shownAddress);
  shownAddress = addressOf(ids);
  history.pushState(null, "", shownAddress);
  chosen = null;
  return graphs.map((graph, place) => new Conversation(ids[place], { graph_id: graph, ...together }, false));
}

/** @param {Conversation[]} conversations */
function show(conversations) {
  transcripts = conversations.map((each) => new Transcript(each));
  const columns = transcripts.map(({ root, conversation }) => {
    conversation.onChange = drawSoon;
    conversation.onReturned = (text) => {
      input.value ||= text;
    };
    const name = inWords(conversation.graph);
    const description = overview.graphs.find(({ id }) => id === conversation.graph)?.description;
    const heading = element(
      "div",
      { class: "graph" },
      element("h2", {}, name),
      element("span", { class: "quiet" }, description),
    );
    return element("section", { "aria-label": name }, overview.is_admin && heading, root);
  });
  const root = element("div", { class: columns.length > 1 ? "columns" : "column" }, ...columns);
  fill(view, root);
  isFollowing = true;
  growth.observe(root);
  return draw();
}

/** A stream brings many events for each frame. */
function drawSoon() {
  showControls();
  if (isDrawDue) return;
  isDrawDue = true;
  setTimeout(draw, 30);
}

async function draw() {
  isDrawDue = false;
  const hadFocus = view.contains(document.activeElement);
  await Promise.all(transcripts.map((each) => each.draw()));
  if (transcripts.length > 1) markCheapest();
  if (hadFocus && document.activeElement === document.body) view.focus({ preventScroll: true });
  showControls();
  if (wasBusy && !isBusy()) void listEarlier();
  wasBusy = isBusy();
}

/** Side by side, mark for each question the answer that took the fewest tokens. */
function markCheapest() {
  const columns = transcripts.map(({ root }) => [...root.querySelectorAll(".question")].reverse());
  for (const turn of columns[0].keys()) {
    const answers = columns.map((questions) => questions[turn]?.nextElementSibling);
    const tokens = answers.map((each) => Number(each?.getAttribute("data-tokens") ?? Infinity));
    const fewest = Math.min(...tokens);
    const isDecided = answers.every(Boolean) && tokens.some((each) => each > fewest);
    for (const [place, answer] of answers.entries())
      answer?.querySelector(".cheapest")?.toggleAttribute("hidden", !isDecided || tokens[place] > fewest);
  }
}

function isBusy() {
  return transcripts.some(({ conversation }) => conversation.progress);
}

function showControls() {
  byId("composer").hidden = !(chosen || transcripts.length);
  byId("send").hidden = isBusy();
  byId("stop").hidden = !isBusy();
}
