// Calls to the server that served this page.

const KEY = "huddle-key";
const UNREACHABLE = "The server cannot be reached. Check that it is still running, then try again.";

export class ApiError extends Error {
  /**
   * @param {number} status 0 if there was no answer.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

function storedKey() {
  return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
}

export function hasKey() {
  return storedKey() !== null;
}

/**
 * @param {string | null} key
 * @param {boolean} [outlastsTheTab]
 */
export function useKey(key, outlastsTheTab) {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(KEY);
  if (key !== null) (outlastsTheTab ? localStorage : sessionStorage).setItem(KEY, key);
}

// Another tab has signed in or out, so this one would go on as someone else.
addEventListener("storage", ({ key }) => key === KEY && !sessionStorage.getItem(KEY) && location.reload());

/**
 * @param {string} path Relative to the page.
 * @param {{method?: string, body?: unknown, headers?: Record<string, string>, signal?: AbortSignal}} options
 */
async function send(path, { method, body, headers = {}, signal }) {
  if (hasKey()) headers.Authorization = `Bearer ${storedKey()}`;
  if (body !== undefined) headers["Content-Type"] = "application/json";
  const response = await fetch(path, { method, headers, signal, body: JSON.stringify(body) }).catch(() => {
    throw new ApiError(0, UNREACHABLE);
  });
  if (response.ok) return response;
  if (response.status === 401 && path !== "chat/overview") dispatchEvent(new Event("huddle:refused"));
  const said = await response.json().catch(() => ({}));
  const reason = [said?.detail, said?.message].find((each) => typeof each === "string");
  throw new ApiError(
    response.status,
    reason ?? `The server answered ${response.status}. Its log has the cause.`,
  );
}

/**
 * @param {string} path
 * @returns {Promise<any>}
 */
export async function get(path) {
  return (await send(path, {})).json();
}

/**
 * @param {string} path
 * @param {unknown} body
 * @returns {Promise<any>}
 */
export async function post(path, body) {
  return JSON.parse((await (await send(path, { method: "POST", body })).text()) || "null");
}

/** @param {string} path */
export async function getFile(path) {
  return (await send(path, {})).blob();
}

/**
 * @param {string} address
 * @param {string} [form] A query that asks for it narrow or dark.
 */
export function pictureAt(address, form) {
  return form ? `${address}?${form}` : address;
}

/** @param {string} path */
export async function remove(path) {
  await send(path, { method: "DELETE" });
}

/**
 * A run's events from its first on. EventSource would do, but it cannot send a key.
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<{event: string, data: any}>}
 */
export async function* events(path, signal) {
  const { body } = await send(path, { headers: { "Last-Event-ID": "-1" }, signal });
  const reader = /** @type {ReadableStream<BufferSource>} */ (body)
    .pipeThrough(new TextDecoderStream())
    .getReader();
  let unread = "";
  let event = "";
  let data = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = (unread + part.value).split("\n");
    unread = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("event:")) event = line.slice(6).trim();
      else if (line.startsWith("data:")) data += line.slice(5);
      else if (!line.trim()) {
        if (data.trim()) yield { event, data: JSON.parse(data) };
        event = data = "";
      }
    }
  }
}

/** A random UUID. `crypto.randomUUID` is missing from a page that is served without TLS. */
export function newId() {
  const digits = [...crypto.getRandomValues(new Uint8Array(30))].map((byte) => (byte % 16).toString(16));
  return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => digits.pop() ?? "0");
}
