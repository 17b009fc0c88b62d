// What each user has spent, for an admin.

import { get } from "./api.js";
import { element } from "./dom.js";
import { dataTable } from "./table.js";

export async function usageView() {
  const table = await get("chat/usage");
  return element(
    "div",
    { class: "column listing" },
    element("h2", {}, "Usage"),
    element(
      "p",
      { class: "quiet" },
      "The last 30 days, in UTC. A failure is a turn that ended with no answer.",
    ),
    table.rows.length ? dataTable(table, { name: "usage" }) : element("p", {}, "Nothing is on record yet."),
  );
}
