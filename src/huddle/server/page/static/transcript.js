// One conversation on the screen, kept in step with its thread.

import { approvalCards } from "./approval.js";
import { isUnfinished } from "./conversation.js";
import { announce, button, element, errorNotice, fill } from "./dom.js";
import { answerView, questionView } from "./messages.js";
import { textOf } from "./progress.js";
import { treesOf } from "./prose.js";
import { Working } from "./working.js";

/** @import {Conversation} from "./conversation.js" */
/** @import {Message} from "./types.d.ts" */

const MESSAGES_AT_ONCE = 20;
const NO_ANSWER = "This question got no answer.";
const DELETED = "This conversation has been deleted.";

export class Transcript {
  root = element("div", { class: "transcript" });
  #messages = element("div", { class: "messages" });
  #earlier = button("Show earlier messages", () => this.#showEarlier(), { class: "earlier" });
  #refusal = element("p", { class: "notice warning", role: "alert" });
  #shown = MESSAGES_AT_ONCE;
  /** Kept, so that a sorted table or an open receipt stays as it is. @type {Map<string, HTMLElement>} */
  #views = new Map();
  /** @type {Working | null} */
  #working = null;
  /** @type {{about: string, view: HTMLElement | null}} */
  #ending = { about: "", view: null };

  /** @param {Conversation} conversation */
  constructor(conversation) {
    this.conversation = conversation;
  }

  async draw() {
    const { conversation } = this;
    await this.#prepare();
    const { messages, progress, graph } = conversation;
    const wasWorking = Boolean(this.#working);
    this.#working = progress && (this.#working ?? new Working(graph, progress));
    if (progress) this.#working?.update(progress);
    // A stream that is joined late repeats an answer that the thread already has.
    const isReplaced = (/** @type {Message} */ each) =>
      each.id === progress?.reply.id ||
      (progress?.regenerates && each === messages.at(-1) && each.type === "ai");
    const settled = messages.filter((each) => !isReplaced(each)).slice(-this.#shown);
    const views = settled.flatMap((each, place) => [
      this.#views.get(keyOf(each)),
      ...(each.type === "human" && settled[place + 1]?.type === "human" ? [this.#noAnswer(each)] : []),
    ]);
    fill(this.#messages, ...views);
    this.#refusal.textContent = conversation.isDeleted ? "" : conversation.refusal;
    fill(
      this.root,
      messages.length > this.#shown && this.#earlier,
      this.#messages,
      this.#refusal.textContent && this.#refusal,
      this.#working?.root,
      this.#end(),
    );
    this.root.classList.toggle("busy", Boolean(progress));
    if (wasWorking && !progress)
      announce(this.#ending.view?.textContent ?? views.at(-1)?.querySelector(".prose")?.textContent ?? "");
  }

  /** Make a view of each message that has none yet. */
  async #prepare() {
    const { conversation } = this;
    const unmade = conversation.messages.slice(-this.#shown).filter((each) => !this.#views.has(keyOf(each)));
    const answers = unmade.filter((each) => each.type === "ai");
    const trees = await treesOf(answers).catch(() => answers.map((each) => [textOf(each.content)]));
    for (const message of unmade) {
      const view =
        message.type === "ai"
          ? answerView(conversation, message, trees[answers.indexOf(message)])
          : questionView(message, (text) => conversation.edit(message, text));
      this.#views.set(keyOf(message), view);
    }
  }

  /** @param {Message} question */
  #noAnswer({ id }) {
    const words = this.conversation.endings.get(id) ?? NO_ANSWER;
    const view = this.#views.get(`${id} ending`) ?? element("p", { class: "notice" }, words);
    this.#views.set(`${id} ending`, view);
    return view;
  }

  /** What follows the last message: a card, an error, or word that there is no answer. */
  #end() {
    const { conversation } = this;
    const { approval, error, isDeleted, messages, progress } = conversation;
    const last = messages.at(-1);
    const isUnanswered = !progress && last && (last.type === "human" || isUnfinished(last));
    const about = JSON.stringify([approval, error, isUnanswered, Boolean(progress)]);
    if (about === this.#ending.about) return this.#ending.view;
    const retry = !progress && button("Try again", () => conversation.tryAgain());
    const failure = error && errorNotice(error, !approval && retry);
    let view = null;
    if (isDeleted) view = errorNotice(DELETED, element("a", { href: "#new" }, "Start a new one"));
    else if (approval) {
      const cards = approvalCards(approval, conversation.decisions, (chosen) => conversation.decide(chosen));
      view = element("div", {}, failure, cards);
    } else if (failure) view = failure;
    else if (isUnanswered)
      view = element("div", { class: "notice" }, element("p", {}, "Stopped before it had an answer."), retry);
    this.#ending = { about, view };
    return view;
  }

  async #showEarlier() {
    const first = this.#messages.firstElementChild;
    this.#shown += MESSAGES_AT_ONCE;
    await this.draw();
    first?.scrollIntoView({ block: "center" });
  }
}

/** @param {Message} message */
function keyOf({ id, content }) {
  return `${id} ${textOf(content)}`;
}
