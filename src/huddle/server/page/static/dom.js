// Building elements. Text only ever goes in as a text node.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes A function is a listener, as in `{click: close}`.
 * @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function shape(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} Made
 * @param {Made} made
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function filled(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value !== false && value !== undefined)
      made.setAttribute(name, value === true ? "" : String(value));
  }
  fill(made, ...children);
  return made;
}

/**
 * Give an element these children. One that it has already stays in place, and so keeps the focus.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const wanted = children.flatMap((child) =>
    child ? [typeof child === "string" ? new Text(child) : child] : [],
  );
  const staying = new Set(wanted);
  for (const old of [...parent.childNodes]) if (!staying.has(old)) old.remove();
  let next = parent.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * @param {string} label
 * @param {(event: MouseEvent) => unknown} click
 * @param {Attributes} attributes
 */
export function button(label, click, attributes = {}) {
  return element("button", { type: "button", click, ...attributes }, label);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Tell a screen reader, and nobody else.
 * @param {string} words
 */
export function announce(words) {
  byId("spoken").textContent = words;
}

/**
 * @param {unknown} error
 * @param {Child[]} cures
 */
export function errorNotice(error, ...cures) {
  const words = error instanceof Error ? error.message : String(error);
  return element("div", { class: "notice error", role: "alert" }, element("p", {}, words), ...cures);
}

/**
 * @param {string} name
 * @param {string} type
 * @param {string | Blob} content
 */
export function download(name, type, content) {
  const href = URL.createObjectURL(new Blob([content], { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {string} name */
export function inWords(name) {
  return name.replaceAll("_", " ");
}

/** @param {string} words */
export function sentenceCase(words) {
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** @param {[string, Child[]][]} entries */
export function definitions(entries) {
  const pairs = entries.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, ...value)]);
  return element("dl", {}, ...pairs);
}

/** @param {unknown} value */
export function asText(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}
