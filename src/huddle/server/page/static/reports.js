// The reports that were made for this user.

import { get } from "./api.js";
import { element } from "./dom.js";
import { fileButtons } from "./saving.js";

/** @import {PastReport} from "./types.d.ts" */

export async function reportsView() {
  /** @type {PastReport[]} */
  const reports = await get("chat/reports");
  const none = !reports.length && element("p", { class: "quiet" }, "No report has been sent for you yet.");
  return element(
    "div",
    { class: "column listing" },
    element("h2", {}, "Reports"),
    none,
    ...reports.map(reportView),
  );
}

/** @param {PastReport} report */
function reportView({ id, name, due, problems, deliveries, has_files: hasFiles }) {
  const when = new Date(due).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const sent = Object.entries(deliveries).map(([to, state]) => `${to}: ${state}`);
  const problem = element("div");
  const files = fileButtons(`${name}-${due.slice(0, 10)}`, (kind) => `chat/reports/${id}.${kind}`, problem);
  return element(
    "section",
    { class: "review" },
    element("h3", {}, `${name}, ${when}`),
    sent.length > 0 && element("p", { class: "quiet" }, sent.join(" · ")),
    ...problems.map((each) => element("p", { class: "notice warning" }, each)),
    hasFiles && element("div", { class: "choices" }, ...files),
    problem,
  );
}
