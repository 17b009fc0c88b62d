// The page's start: the key, the state of the data, and which view to show.

import { ApiError, get, hasKey, post, useKey } from "./api.js";
import { button, byId, element, errorNotice, fill } from "./dom.js";
import { listEarlier } from "./earlier.js";
import { closeView, forgetDrafts, openView } from "./view.js";

/** @import {Overview} from "./types.d.ts" */

const POLL_MILLISECONDS = 2000;
const WRONG_KEY = "This server does not know that key.";

const keyInput = /** @type {HTMLInputElement} */ (byId("key"));

/** @type {Overview | null} */
let overview = null;
let shownNotices = "";
let nextLook = 0;

addEventListener("hashchange", () => {
  showMenu(false);
  if (overview) void Promise.all([openView(overview), listEarlier()]);
});
addEventListener("huddle:refused", () => signOut("Your key is no longer accepted."));
addEventListener("keydown", (event) => event.key === "Escape" && showMenu(false));
byId("menu").addEventListener("click", () => showMenu(byId("menu").ariaExpanded !== "true"));
byId("sidebar").addEventListener(
  "click",
  ({ target }) => target instanceof Element && target.closest("a") && showMenu(false),
);
byId("sign-out").addEventListener("click", () => {
  history.replaceState(null, "", "#new");
  signOut("");
});
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const key = keyInput.value.trim();
  if (!/^[ -~]+$/.test(key)) return signOut(WRONG_KEY); // a header could not carry it
  useKey(key, /** @type {HTMLInputElement} */ (byId("stay")).checked);
  keyInput.value = "";
  void start();
});
void start();

async function start() {
  try {
    /** @type {Overview} */
    const found = await get("chat/overview");
    /** @type {{graph_id: string}[]} */
    const served = await post("assistants/search", { limit: 100 });
    overview = {
      ...found,
      graphs: found.graphs.filter(({ id }) => served.some((each) => each.graph_id === id)),
    };
  } catch (error) {
    const wantsKey =
      error instanceof ApiError && error.status === 401 && !error.message.includes("HUDDLE_API_KEYS");
    if (wantsKey) return signOut(hasKey() ? WRONG_KEY : "");
    shownNotices = "";
    const leave = hasKey() && button("Use another key", () => signOut(""));
    return fill(
      byId("notices"),
      errorNotice(error, element("div", { class: "choices" }, button("Try again", start), leave)),
    );
  }
  showFrame(true);
  byId("user").textContent = overview.user;
  byId("account").hidden = !overview.user;
  byId("to-compare").hidden = !overview.is_admin;
  byId("to-reports").hidden = !overview.has_reports;
  byId("to-reviews").hidden = !overview.may_review;
  byId("to-usage").hidden = !(overview.is_admin && overview.has_roles);
  showNotices(overview);
  await Promise.all([openView(overview), listEarlier()]);
}

/** @param {string} problem */
function signOut(problem) {
  useKey(null);
  overview = null;
  shownNotices = "";
  clearTimeout(nextLook);
  closeView();
  forgetDrafts();
  for (const id of ["earlier", "notices", "spoken"]) fill(byId(id));
  showFrame(false);
  byId("key-problem").textContent = problem;
  keyInput.focus();
}

/** @param {boolean} isSignedIn */
function showFrame(isSignedIn) {
  byId("sign-in").hidden = isSignedIn;
  for (const id of ["menu", "sidebar", "account", "view"]) byId(id).hidden = !isSignedIn;
}

/** @param {boolean} isOpen */
function showMenu(isOpen) {
  byId("menu").setAttribute("aria-expanded", String(isOpen));
}

/**
 * Say what is not ready yet, and look again until it is.
 * @param {Overview} state
 */
function showNotices({ data }) {
  const about = JSON.stringify(data);
  if (about !== shownNotices) fill(byId("notices"), ...data.map(dataNotice));
  shownNotices = about;
  if (data.every(({ state }) => ["ready", "sample"].includes(state))) return;
  nextLook = setTimeout(async () => {
    const now = await get("chat/overview").catch(() => ({ data }));
    if (overview) showNotices(now);
  }, POLL_MILLISECONDS);
}

/** @param {Overview["data"][number]} dataset */
function dataNotice({ title, state, detail }) {
  if (state === "failed")
    return errorNotice(`The ${title} could not be loaded: ${detail} Then run “huddle load”.`);
  if (state === "unknown")
    return errorNotice("The database cannot be reached. “huddle doctor” gives the cause.");
  if (state === "empty" || state === "loading") {
    const words = `The ${title} is loading. This happens only once, and a question about it will wait.`;
    return element(
      "div",
      { class: "notice" },
      element("p", {}, words),
      element("progress", { "aria-label": "Loading" }),
    );
  }
  const warning =
    state === "sample"
      ? `The ${title} here is a made-up sample. ${detail ?? "“huddle load” fetches the real thing."}`
      : detail;
  return warning && element("p", { class: "notice warning" }, warning);
}
