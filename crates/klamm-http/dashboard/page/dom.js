// Building and updating the document. Every string becomes a text node or an attribute's value, never markup.

/** @typedef {Node | string | null | false | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...present(children));
  return element;
}

/** @param {Child[]} children */
function present(children) {
  return children.flatMap((child) => (child ? [typeof child === "string" ? new Text(visible(child)) : child] : []));
}

/**
 * Shows the characters that would hide in a name, or turn the direction of the text around it.
 * @param {string} text
 */
function visible(text) {
  const shown = (/** @type {string} */ found) =>
    "\n\t".includes(found) ? found : `\\u{${found.charCodeAt(0).toString(16)}}`;
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, shown);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * Gives `parent` these children. It keeps the nodes that it can, and with them focus, selection and scrolling.
 * A node with a `data-key` is kept only for the same key, so a focused button never comes to mean another row.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, ...children) {
  const key = (/** @type {Node} */ node) => `${node.nodeName} ${node instanceof HTMLElement && node.dataset.key}`;
  const spare = [...parent.childNodes];
  const pairs = present(children).map((wanted) => {
    const place = spare.findIndex((old) => key(old) === key(wanted));
    return { wanted, old: place < 0 ? undefined : spare.splice(place, 1)[0] };
  });
  for (const node of spare) node.remove();
  pairs.forEach(({ wanted, old }, place) => {
    if (old) assimilate(old, wanted);
    const [node, there] = [old ?? wanted, parent.childNodes[place] ?? null];
    if (node !== there) parent.insertBefore(node, there);
  });
}

/**
 * @param {Node} old
 * @param {Node} wanted
 */
function assimilate(old, wanted) {
  if (!(old instanceof Element && wanted instanceof Element)) {
    if (old.nodeValue !== wanted.nodeValue) old.nodeValue = wanted.nodeValue;
    return;
  }
  // Whether a <details> is open is the reader's choice.
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  update(old, ...wanted.childNodes);
}
