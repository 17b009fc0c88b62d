// Stands in for api.js in a saved document, which carries all that its scripts would fetch.

/** @import {Saved} from "./types.d.ts" */

/** @type {Saved} */
export const saved = JSON.parse(document.getElementById("saved")?.textContent ?? "");

/** @param {string} path */
export async function get(path) {
  if (!(path in saved.files)) throw new Error("That was not saved with this document.");
  return saved.files[path];
}

/**
 * The only request that is left is for a figure's place in a text, which is here found by its digits.
 * @param {string} _
 * @param {{text: string, figure: string}} sought
 */
export async function post(_, { text, figure }) {
  const digits = /\d[\d,]*(\.\d+)?/.exec(figure)?.[0].replaceAll(",", "") ?? "";
  const number = [...digits].map((each) => (each === "." ? "\\." : each)).join(",?");
  return digits ? text.split(new RegExp(`(?<![\\d.])(${number})(?!\\d)`)) : [text];
}

/**
 * A document has each picture in one form.
 * @param {string} address
 * @param {string} [form]
 */
export function pictureAt(address, form) {
  return form ? "" : String(saved.files[address] ?? "");
}
