// A question, and an answer with its receipt.

import { isUnfinished } from "./conversation.js";
import { button, counted, definitions, download, element, errorNotice, fill } from "./dom.js";
import { feedbackButtons } from "./feedback.js";
import { textOf } from "./progress.js";
import { marksOf, proseNodes } from "./prose.js";
import { savingButtons } from "./saving.js";
import { showCall } from "./source.js";
import { about } from "./stored.js";
import { callText } from "./working.js";

/** @import {Conversation} from "./conversation.js" */
/** @import {Answer, Message, Prose, Receipt, ToolCall} from "./types.d.ts" */

export const MAX_QUESTION = 20_000;

/**
 * Enter sends a question, and Shift+Enter starts a new line.
 * @param {KeyboardEvent} event
 */
export function isSending(event) {
  return event.key === "Enter" && !event.shiftKey && !event.isComposing;
}

/**
 * @param {Message} question
 * @param {(text: string) => unknown} onEdit
 */
export function questionView(question, onEdit) {
  const text = textOf(question.content);
  const root = element("div", { class: "question" });
  const opener = button("Edit", edit, { class: "plain when-idle", "aria-label": "Edit this question" });

  function show() {
    fill(root, element("h2", { class: "unseen" }, "You asked"), opener, element("p", {}, text));
  }

  function edit() {
    const input = element(
      "textarea",
      { "aria-label": "Your question, edited", required: true, maxlength: MAX_QUESTION },
      text,
    );
    /** @param {SubmitEvent} event */
    function submit(event) {
      event.preventDefault();
      show();
      onEdit(input.value.trim() || text);
    }
    function cancel() {
      show();
      opener.focus();
    }
    input.addEventListener("keydown", (event) => {
      if (event.key === "Escape") cancel();
      if (!isSending(event) || root.closest(".busy")) return;
      event.preventDefault();
      input.form?.requestSubmit();
    });
    const choices = element(
      "div",
      { class: "choices" },
      element("button", { type: "submit", class: "primary when-idle" }, "Ask again"),
      button("Cancel", cancel),
      element("span", { class: "quiet" }, "This replaces all that follows."),
    );
    fill(root, element("form", { submit }, input, choices));
    input.focus();
  }

  show();
  return root;
}

/**
 * @param {Conversation} conversation
 * @param {Message} answer
 * @param {Prose[]} tree
 */
export function answerView(conversation, answer, tree) {
  const behind = { thread: conversation.id, id: answer.id, marks: marksOf(answer) };
  const receipt = answer.response_metadata?.receipt;
  const words = proseNodes(tree, behind);
  const problem = element("div");

  const lookup = receipt?.tool_calls.filter(({ tool, ok }) => ok && tool.startsWith("lookup-")).at(-1);
  /** @type {HTMLElement | undefined} */
  const sql =
    lookup && button("Show the SQL", () => sql && showCall(behind, lookup, sql), { class: "plain" });

  async function saveCase() {
    try {
      download("case.yaml", "application/yaml", (await about(behind, "case")).yaml);
      fill(problem);
    } catch (error) {
      fill(problem, errorNotice(error));
    }
  }

  return element(
    "div",
    {
      class: "answer",
      "data-tokens": receipt?.outcome === "answered" && receipt.input_tokens + receipt.output_tokens,
    },
    element("h2", { class: "unseen" }, "Huddle answered"),
    element("div", { class: "prose" }, ...words),
    element(
      "div",
      { class: "under" },
      receipt && receiptView(behind, receipt, button("Download as a test case", saveCase)),
      element("span", { class: "cheapest", hidden: true }, "Fewest tokens"),
      sql,
      ...(isUnfinished(answer) ? [] : savingButtons(behind, textOf(answer.content), problem)),
      ...(receipt ? feedbackButtons(behind, problem) : []),
      answer.response_metadata?.by_example &&
        button("Ask the model instead", () => conversation.askTheModel(), {
          class: "plain when-idle when-last",
        }),
      !isUnfinished(answer) &&
        button("Regenerate", () => conversation.regenerate(), { class: "plain when-idle when-last" }),
    ),
    problem,
  );
}

/**
 * @param {Answer} answer
 * @param {Receipt} receipt
 * @param {HTMLElement} saveCase
 */
function receiptView(answer, receipt, saveCase) {
  const {
    tool_calls: calls,
    input_tokens: read,
    output_tokens: written,
    cached_tokens: cached = 0,
  } = receipt;
  const totals = [
    counted(receipt.model_calls, "model call"),
    counted(calls.length, "tool call"),
    counted(read + written, "token"),
    `${receipt.seconds.toFixed(1)} s`,
  ];
  const [inTokens, cachedTokens, outTokens] = [read, cached, written].map((each) =>
    each.toLocaleString("en"),
  );
  const outcomes = { answered: "Answered", budget: "Cut short by its budget", failed: "Nothing was found" };

  /** @param {ToolCall} call */
  function callLine(call) {
    const code = element("code", {}, callText(call));
    /** @type {HTMLElement} */
    const control = element(
      "button",
      { type: "button", class: "link", click: () => showCall(answer, call, control) },
      code,
    );
    return element(
      "li",
      {},
      `${call.specialist}: `,
      call.ok ? control : code,
      !call.ok && element("span", { class: "failed" }, " failed"),
    );
  }

  return element(
    "details",
    { class: "receipt" },
    element("summary", {}, element("span", { class: "unseen" }, "Receipt: "), totals.join(" · ")),
    definitions([
      ["Outcome", [outcomes[receipt.outcome]]],
      ["Specialists", [receipt.specialists.join(", ") || "None"]],
      ["Calls", [calls.length ? element("ol", {}, ...calls.map(callLine)) : "None"]],
      ["Models", [receipt.models?.join(", ") || "None"]],
      ["Tokens", [`${inTokens} read (${cachedTokens} from a cache), ${outTokens} written`]],
    ]),
    saveCase,
  );
}
