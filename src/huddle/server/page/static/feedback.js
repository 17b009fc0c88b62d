// Marking an answer right or wrong, which sends that one turn for review.

import { post } from "./api.js";
import { button, element, errorNotice, fill } from "./dom.js";

/** @import {Answer} from "./types.d.ts" */

const WHAT_GOES =
  "This sends this one question, its answer and its lookups to whoever looks after this assistant. The rest of the conversation stays private.";

/**
 * @param {Answer} answer
 * @param {HTMLElement} holder Where the form opens.
 */
export function feedbackButtons(answer, holder) {
  /** @param {boolean} isRight */
  function open(isRight) {
    const remark = element("textarea", { rows: 2, maxlength: 2000 });
    const problem = element("div");
    /** @param {SubmitEvent} event */
    async function submit(event) {
      event.preventDefault();
      const path = `chat/threads/${answer.thread}/feedback?answer=${encodeURIComponent(answer.id)}`;
      try {
        await post(path, { is_right: isRight, remark: remark.value });
        const sent = `Marked ${isRight ? "right" : "wrong"}, and sent for review.`;
        fill(holder, element("p", { class: "quiet", role: "status" }, sent));
      } catch (error) {
        fill(problem, errorNotice(error));
      }
    }
    const form = element(
      "form",
      { class: "review", submit },
      element("label", {}, isRight ? "Anything to add?" : "What is wrong?", remark),
      element("p", { class: "quiet" }, WHAT_GOES),
      element(
        "div",
        { class: "choices" },
        element("button", { type: "submit", class: "primary" }, "Send for review"),
        button("Cancel", () => fill(holder)),
      ),
      problem,
    );
    fill(holder, form);
    remark.focus();
  }
  return [
    button("Right", () => open(true), { class: "plain" }),
    button("Wrong", () => open(false), { class: "plain" }),
  ];
}
