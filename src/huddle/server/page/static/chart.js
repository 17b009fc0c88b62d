// A chart that suits the screen and the theme, opens larger, and has a table of its values.

import { get, pictureAt } from "./api.js";
import { button, element, errorNotice, fill } from "./dom.js";
import { dataTable } from "./table.js";

/** @import {Table} from "./types.d.ts" */

const NARROW = "(max-width: 36rem)";
const DARK = "(prefers-color-scheme: dark)";
const NO_VALUES = "This chart is from an earlier release of Huddle, which kept only its picture.";

/**
 * @param {string} address Of its PNG.
 * @param {string} title
 */
export function chartView(address, title) {
  const values = element("div", { hidden: true });
  const toggle = button("Values", showValues, { class: "plain", "aria-expanded": "false" });

  async function showValues() {
    toggle.ariaExpanded = String(!values.toggleAttribute("hidden"));
    if (values.hidden || values.querySelector("table")) return;
    try {
      /** @type {Table | null} */
      const table = await get(`chat/${address.replace(/\.png$/, "")}`);
      fill(values, table ? dataTable(table, { name: title }) : element("p", { class: "notice" }, NO_VALUES));
    } catch (error) {
      fill(values, errorNotice(error));
    }
  }

  function enlarge() {
    const close = button("Close", () => dialog.close());
    /** @type {HTMLDialogElement} */
    const dialog = element(
      "dialog",
      { class: "enlarged", "aria-label": title, close: () => dialog.remove() },
      element("div", { class: "top" }, close),
      element("div", { class: "scrolls", tabindex: 0 }, picture(address, title, [[DARK, "dark=1"]])),
    );
    root.append(dialog);
    dialog.showModal();
  }

  const shown = picture(address, title, [
    [`${NARROW} and ${DARK}`, "narrow=1&dark=1"],
    [NARROW, "narrow=1"],
    [DARK, "dark=1"],
  ]);
  shown.addEventListener("click", enlarge);
  const controls = element("div", { class: "under" }, button("Enlarge", enlarge, { class: "plain" }), toggle);
  const root = element("div", { class: "chart" }, shown, controls, values);
  return root;
}

/**
 * @param {string} address
 * @param {string} title
 * @param {[string, string][]} forms A media query, and the form that suits it.
 */
function picture(address, title, forms) {
  const sources = forms.map(([media, form]) => {
    const srcset = pictureAt(address, form);
    return srcset && element("source", { media, srcset });
  });
  return element(
    "picture",
    {},
    ...sources,
    element("img", { src: pictureAt(address), alt: `Chart: ${title}` }),
  );
}
