// Taking an answer away: to the clipboard, or as a file.

import { getFile } from "./api.js";
import { announce, button, download, element, errorNotice, fill } from "./dom.js";

/** @import {Answer} from "./types.d.ts" */

const WHAT_IT_HOLDS =
  "The file holds the questions, the answers, their charts, and every row of each result that they cite, with its call. Anyone who has it can read all of that. No other result goes in.";

/**
 * @param {Answer} answer
 * @param {string} text
 * @param {HTMLElement} holder Where the choices open.
 */
export function savingButtons(answer, text, holder) {
  const copier = button("Copy", copy, { class: "plain" });

  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      fill(copier, "Copied");
      announce("Copied");
      setTimeout(() => fill(copier, "Copy"), 2000);
    } catch {
      // A page that is served without TLS has no clipboard.
      const box = element("textarea", { rows: 6, readonly: true }, text);
      fill(holder, element("div", { class: "review" }, element("label", {}, "Copy this text", box)));
      box.select();
    }
  }

  function open() {
    const whole = element("input", { type: "checkbox" });
    const address = (/** @type {string} */ kind) =>
      `chat/threads/${answer.thread}/document.${kind}?answer=${encodeURIComponent(answer.id)}&whole=${whole.checked}`;
    const choices = fileButtons("answer", address, holder);
    fill(
      holder,
      element(
        "div",
        { class: "review" },
        element("p", { class: "quiet" }, WHAT_IT_HOLDS),
        element("label", { class: "tick" }, whole, "With the conversation before it"),
        element(
          "div",
          { class: "choices" },
          ...choices,
          button("Cancel", () => fill(holder), { class: "plain" }),
        ),
      ),
    );
    choices[0].focus();
  }

  return [copier, button("Save", open, { class: "plain" })];
}

/**
 * @param {string} name
 * @param {(kind: string) => string} address
 * @param {HTMLElement} holder Is emptied, or shows an error.
 */
export function fileButtons(name, address, holder) {
  const save = (/** @type {string} */ kind) =>
    getFile(address(kind)).then(
      (file) => {
        download(`${name}.${kind}`, "application/octet-stream", file);
        fill(holder);
      },
      (error) => fill(holder, errorNotice(error)),
    );
  return [button("Web page", () => save("html")), button("Excel", () => save("xlsx"))];
}
