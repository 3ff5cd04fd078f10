// Makes and updates elements. Strings only ever become text nodes and attribute values.

/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * An absent child keeps its place, so that `patch` still pairs up its siblings.
 * @param {Child} child
 */
function toNode(child) {
  return child instanceof Node ? child : document.createTextNode(child || '');
}

/**
 * @template {Element} Made
 * @param {Made} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === false) continue;
    element.setAttribute(name, value === true ? '' : String(value));
  }
  for (const child of children) element.append(toNode(child));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/** @param {string} id Of an element of index.html. */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Node} node */
export function holdsSelection(node) {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && selection.containsNode(node, true);
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? node.getAttribute('data-key') : null;
}

/**
 * Replaces only the part that differs, so that a selection in the rest stays.
 * @param {Text} node
 * @param {string} wanted
 */
function patchText(node, wanted) {
  const old = node.data;
  if (old === wanted) return;
  const shorter = Math.min(old.length, wanted.length);
  let head = 0;
  while (head < shorter && old[head] === wanted[head]) head++;
  let tail = 0;
  while (head + tail < shorter && old.at(-1 - tail) === wanted.at(-1 - tail)) tail++;
  node.replaceData(head, old.length - head - tail, wanted.slice(head, wanted.length - tail));
}

/**
 * @param {Element} element
 * @param {Element} wanted
 */
function patchElement(element, wanted) {
  for (const name of new Set([...element.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    // It is the reader who opens and closes a <details>.
    if (name === 'open' || value === element.getAttribute(name)) continue;
    if (value === null) {
      element.removeAttribute(name);
    } else {
      element.setAttribute(name, value);
    }
  }
  patch(element, ...wanted.childNodes);
}

/**
 * @param {Element} parent
 * @param {Node[]} nodes All of its children, and new ones, in the order wanted.
 */
function arrange(parent, nodes) {
  let place = parent.firstChild;
  for (const node of nodes) {
    const isInUse = () => node.contains(document.activeElement) || holdsSelection(node);
    // A node that is moved loses the focus and the selection, so those before it move instead.
    if (node !== place && node.parentNode === parent && isInUse()) {
      while (place && place !== node) {
        place = place.nextSibling;
        place?.previousSibling?.remove();
      }
    }
    if (node === place) {
      place = node.nextSibling;
    } else {
      parent.insertBefore(node, place);
    }
  }
}

/**
 * Makes `parent` look as if it held `children`, but keeps the nodes that it has, and with them the
 * focus, the selection and what is scrolled. Nodes are paired by `data-key`, or else by position.
 * Listeners are not carried over, so they belong on `parent` or above.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  /** @type {Map<string | number, ChildNode>} */
  const unused = new Map();
  let position = 0;
  for (const node of [...parent.childNodes]) {
    const key = keyOf(node) ?? position++;
    unused.get(key)?.remove();
    unused.set(key, node);
  }
  position = 0;
  const nodes = children.map(toNode).map((wanted) => {
    const key = keyOf(wanted) ?? position++;
    const node = unused.get(key);
    if (node?.nodeName !== wanted.nodeName) return wanted;
    unused.delete(key);
    if (node instanceof Text && wanted instanceof Text) patchText(node, wanted.data);
    if (node instanceof Element && wanted instanceof Element) patchElement(node, wanted);
    return node;
  });
  for (const node of unused.values()) node.remove();
  arrange(parent, nodes);
}
