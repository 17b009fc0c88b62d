// One thread: its messages, its run, and what a person can do with it.

import { ApiError, events, get, newId, post } from "./api.js";
import { Progress, textOf } from "./progress.js";

/** @import {Approval, Decision, Message, Run, RunRequest, Thread, ThreadState} from "./types.d.ts" */

const STREAM_MODES = ["messages-tuple", "custom", "tasks"];
const INTERIM = /^(interim|awaiting-approval)-/; // stands in for an answer until its turn has ended
const RETRY_MILLISECONDS = 1000;
const CHANGED = "This request has changed, so nothing was done. Here is the conversation as it is now.";
const MOVED = "This conversation has moved on elsewhere, so that was not sent. Here it is as it is now.";

export class Conversation {
  /** @type {Message[]} */
  messages = [];
  /** @type {Approval | null} */
  approval = null;
  /** The last ones sent, so that an edit which is turned down can be mended. @type {Decision[]} */
  decisions = [];
  /** Set while a run is under way. @type {Progress | null} */
  progress = null;
  error = "";
  /** Why the last thing that was tried here was not done. */
  refusal = "";
  isDeleted = false;
  /** Why a question had no answer when the next was asked, by its id. @type {Map<string, string>} */
  endings = new Map();
  onChange = () => {};
  /** Is given the text of a question that could not be sent. @type {(text: string) => void} */
  onReturned = () => {};

  #leaving = new AbortController();
  #checkpoint = "";
  /** The ids of the thread's messages. @type {Set<string>} */
  #saved = new Set();
  /** What the screen shows as sent, and the thread has not taken in. @type {RunRequest | null} */
  #unsent = null;
  /** @type {Promise<Run> | null} */
  #run = null;

  /**
   * @param {string} id
   * @param {Thread["metadata"]} metadata
   * @param {boolean} exists
   */
  constructor(id, metadata, exists) {
    this.id = id;
    this.metadata = metadata;
    this.exists = exists;
    this.graph = metadata.graph_id ?? "router";
  }

  /** @param {string} id */
  static async stored(id) {
    /** @type {Thread} */
    const thread = await get(`threads/${id}`);
    const conversation = new Conversation(id, thread.metadata, true);
    await conversation.#catchUp();
    return conversation;
  }

  /** Stop listening. The run goes on. */
  leave() {
    this.#leaving.abort();
  }

  /** @param {string} text */
  ask(text) {
    this.metadata.title ??= text.slice(0, 120);
    const dropped = this.approval?.action_requests.map(({ description }) => description).join(" ");
    const ending = dropped ? `Not carried out, because you asked something else: ${dropped}` : this.error;
    const last = this.messages.at(-1);
    if (last?.type === "human" && ending) this.endings.set(last.id, ending);
    const earlier = this.#unsent?.input ? this.#unsent : null;
    const messages = [...(earlier?.input?.messages ?? []), { id: newId(), type: "human", content: text }];
    return this.#start({ ...earlier, input: { messages } });
  }

  /**
   * Ask again in place of a question, and drop all that followed it.
   * @param {Message} question
   * @param {string} text
   * @param {RunRequest["context"]} [context]
   */
  edit(question, text, context) {
    const pending = this.#unsent?.input?.messages ?? [];
    const later = this.messages.slice(this.messages.findIndex(({ id }) => id === question.id) + 1);
    const content = text === textOf(question.content) ? question.content : text;
    // The server refuses to remove a message that it never had, so those that are unsent are just dropped.
    const gone = new Set([...later, question].map(({ id }) => id));
    const messages = [
      ...pending.filter(({ id }) => !gone.has(id)),
      ...later.filter(({ id }) => this.#saved.has(id)).map(({ id }) => ({ id, type: "remove", content: "" })),
      { id: question.id, type: "human", content },
    ];
    const own = context && { context: { ...context, read_only: Boolean(this.metadata.side_by_side) } };
    return this.#start({ input: { messages }, metadata: { made_at: this.#checkpoint }, ...own });
  }

  /** Have a model answer the last question, which an example or a checked question answered. */
  askTheModel() {
    const question = this.messages.findLast((each) => each.type === "human");
    return question && this.edit(question, textOf(question.content), { shortcut: false });
  }

  /** For the last question, whether or not it got an answer. */
  regenerate() {
    const last = this.messages.at(-1);
    const question = this.messages.findLast((each) => each.type === "human");
    // From this checkpoint the server keeps the answer until it has another, and repeats no write.
    const start = last?.response_metadata?.kept?.checkpoint;
    if (start)
      return this.#start({
        checkpoint_id: start,
        metadata: { made_at: this.#checkpoint, regenerates: true },
      });
    return question && this.edit(question, textOf(question.content));
  }

  tryAgain() {
    return this.#unsent ? this.#start(this.#unsent) : this.regenerate();
  }

  /** @param {Decision[]} decisions */
  decide(decisions) {
    this.decisions = decisions;
    const resume = { decisions, card: this.approval?.card };
    return this.#start({ command: { resume }, metadata: { made_at: this.#checkpoint } });
  }

  async stop() {
    try {
      const run = await this.#run?.catch(() => null);
      if (run) await post(`threads/${this.id}/runs/${run.run_id}/cancel?wait=1&action=interrupt`, undefined);
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 404)) this.#fail(error); // 404: it has just ended
    }
  }

  /**
   * Show a run's input before the server has taken it in. Word of a write stays, since the write does.
   * @param {Message[]} sent
   */
  #apply(sent) {
    const byId = new Map(this.messages.map((each) => [each.id, each]));
    for (const message of sent) {
      if (message.type !== "remove") message.id && byId.set(message.id, message);
      else if (!byId.get(message.id)?.response_metadata?.writes) byId.delete(message.id);
    }
    this.messages = [...byId.values()];
  }

  /** @param {RunRequest} request */
  async #start(request) {
    if (this.progress) return; // the second click of a double one
    this.#apply(request.input?.messages ?? []);
    this.#unsent = request;
    this.error = this.refusal = "";
    this.approval = null;
    this.progress = new Progress(Date.now(), Boolean(request.metadata?.regenerates));
    this.onChange();
    this.#run = this.#create(request);
    try {
      void this.#follow(await this.#run);
    } catch (error) {
      this.progress = null;
      if (!(error instanceof ApiError && [404, 409].includes(error.status))) return this.#fail(error);
      this.#unsent = null;
      this.refusal = request.command ? CHANGED : MOVED;
      this.onReturned(textOf(request.input?.messages.at(-1)?.content ?? ""));
      await this.#catchUp().then(this.onChange, (cause) => this.#fail(cause));
    }
  }

  /**
   * @param {RunRequest} request
   * @returns {Promise<Run>}
   */
  async #create(request) {
    if (!this.exists)
      await post("threads", { thread_id: this.id, metadata: this.metadata, if_exists: "do_nothing" });
    this.exists = true;
    return post(`threads/${this.id}/runs`, {
      assistant_id: this.graph,
      stream_mode: STREAM_MODES,
      stream_resumable: true,
      multitask_strategy: "reject",
      if_not_exists: "reject",
      ...(this.metadata.side_by_side ? { context: { read_only: true } } : {}),
      ...request,
    });
  }

  /** @param {Run} run */
  async #follow(run) {
    const { signal } = this.#leaving;
    const progress = new Progress(
      this.progress?.began ?? Date.parse(run.created_at),
      Boolean(run.metadata?.regenerates),
    );
    this.progress = progress;
    try {
      for await (const { event, data } of events(`threads/${this.id}/runs/${run.run_id}/stream`, signal)) {
        progress.take(event, data);
        this.onChange();
      }
    } catch {
      // A broken stream is joined again below, if the run is still under way.
    }
    while (!signal.aborted) {
      try {
        await this.#catchUp(run);
        this.error = progress.error || this.error;
        return this.onChange();
      } catch (error) {
        if (error instanceof ApiError && error.status >= 400 && error.status < 500) {
          this.progress = null;
          return this.#fail(error);
        }
        this.#fail(error);
        await pause();
      }
    }
  }

  /**
   * Read the thread, and join its run if it has one.
   * @param {Run} [followed] The run whose stream has just ended.
   */
  async #catchUp(followed) {
    // The run first: if it ends between the two reads, the state has its answer.
    /** @type {Run[]} */
    const [run] = await get(`threads/${this.id}/runs?limit=1`);
    const isActive = run && ["pending", "running"].includes(run.status);
    if (isActive && run.run_id === followed?.run_id) await pause();
    /** @type {ThreadState} */
    const state = await get(`threads/${this.id}/state`);
    const saved = state.values?.messages ?? [];
    this.#saved = new Set(saved.map(({ id }) => id));
    this.messages = saved.filter(isShown);
    this.#checkpoint = state.checkpoint?.checkpoint_id ?? "";
    const asked = state.tasks
      .flatMap((task) => task.interrupts ?? [])
      .find((each) => each.value?.action_requests);
    this.#unsent = run ? this.#notTakenIn(run, state) : null;
    this.#apply(this.#unsent?.input?.messages ?? []);
    this.approval = isActive || this.#unsent ? null : /** @type {Approval | null} */ (asked?.value ?? null);
    this.error = run?.status === "error" ? causeOf(state, run) : "";
    if (!isActive) {
      this.progress = null;
      return;
    }
    this.#run = Promise.resolve(run);
    void this.#follow(run);
  }

  /**
   * A run's input, if the run is queued, or was stopped before the thread had taken that in.
   * @param {Run} run
   * @param {ThreadState} state
   * @returns {RunRequest | null}
   */
  #notTakenIn(run, state) {
    const messages = (run.kwargs?.input ?? run.input)?.messages;
    const madeAt = run.metadata?.made_at;
    const isItsOwn = state.metadata?.run_id === run.run_id;
    const isAhead = isItsOwn ? state.next.includes("__start__") : !madeAt || madeAt === this.#checkpoint;
    if (run.status === "success" || !isAhead || !Array.isArray(messages)) return null;
    if (!messages.every((each) => each.id) || (!madeAt && this.#saved.has(messages.at(-1)?.id ?? "")))
      return null;
    return { input: { messages }, ...(madeAt ? { metadata: { made_at: this.#checkpoint } } : {}) };
  }

  /** @param {unknown} error */
  #fail(error) {
    this.isDeleted = error instanceof ApiError && error.status === 404;
    this.error = error instanceof Error ? error.message : String(error);
    this.onChange();
  }
}

/**
 * Whether it is only word of a write, from a turn that has no answer.
 * @param {Message} message
 */
export function isUnfinished(message) {
  return INTERIM.test(message.id) && !message.response_metadata?.receipt;
}

/** @param {Message} message */
function isShown(message) {
  const onlyWaits = isUnfinished(message) && !message.response_metadata?.writes; // the card says that
  return ["human", "ai"].includes(message.type) && Boolean(textOf(message.content)) && !onlyWaits;
}

/**
 * A checkpoint keeps an error as Python prints it: `Name('words')`.
 * @param {ThreadState} state
 * @param {Run} run
 */
function causeOf(state, run) {
  const stored = state.tasks.find((task) => task.error)?.error ?? "";
  const words = /^\w+\((['"])(.*)\1\)$/s.exec(stored)?.[2]?.replace(/\\(['"\\])/g, "$1");
  return run.error_message || words || stored || "The run failed. The server's log has the cause.";
}

function pause() {
  return new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
}
