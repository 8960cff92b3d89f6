// Describes elements as plain data, and brings the document in line with such a description.
// A text only ever becomes a text node. Elements are kept where they can be, and with them the focus.

import { printable } from "./text.js";

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked"]);

/** Describes an element, as in h("p.note", {id}, "text"). Children that are null or false are left out. */
export function h(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  const hasProps = rest[0]?.constructor === Object && !rest[0].isElement;
  const props = hasProps ? { ...rest.shift() } : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return { isElement: true, tag, props, children: flat(rest) };
}

function flat(children) {
  return children.flat(Infinity).map((child) => (child?.isElement ? child : String(child === 0 ? 0 : child || "")));
}

/** Makes an element's children what the descriptions say. One with a `key` stays while others come and go before it. */
export function render(parent, descriptions) {
  const wanted = flat([descriptions]);
  let node = parent.firstChild;
  for (const [at, description] of wanted.entries()) {
    const kept = hasKey(description) && laterFit(node, description);
    while (kept && node !== kept) {
      node = node.nextSibling;
      node.previousSibling.remove();
    }
    if (!node || !fits(node, description)) {
      const made = create(description);
      const comesLater = hasKey(node?.description) && wanted.slice(at + 1).some((each) => fits(node, each));
      node && !comesLater ? node.replaceWith(made) : parent.insertBefore(made, node);
      node = made;
    }
    update(node, description);
    node = node.nextSibling;
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

const hasKey = (description) => description?.props?.key !== undefined;

/** Returns the first node, from this one on, that fits a description. */
function laterFit(node, description) {
  while (node && !fits(node, description)) node = node.nextSibling;
  return node;
}

function fits(node, description) {
  if (!description.isElement) return node.nodeType === Node.TEXT_NODE;
  return node.description?.tag === description.tag && node.description.props.key === description.props.key;
}

function create(description) {
  if (!description.isElement) return document.createTextNode("");
  const isDrawing = description.tag === "svg" || description.tag === "path";
  return isDrawing ? document.createElementNS(SVG, description.tag) : document.createElement(description.tag);
}

function update(node, description) {
  const before = node.description;
  if (before === description) return;
  node.description = description;
  if (!description.isElement) {
    node.data = printable(description);
    return;
  }
  const { props } = description;
  render(node, description.children); // first, since a select's value needs its options
  for (const name of Object.keys({ ...before?.props, ...props })) {
    if (PROPERTIES.has(name)) {
      if (node[name] !== props[name]) node[name] = props[name] ?? "";
    } else if (props[name] !== before?.props[name]) {
      set(node, name, props[name]);
    }
  }
  if (!before) props.created?.(node);
}

function set(node, name, value) {
  if (name === "key" || name === "created") return;
  if (name.startsWith("on")) node[name] = value;
  else if (name === "style") Object.assign(node.style, value);
  else if (value == null || (value === false && !name.startsWith("aria-"))) node.removeAttribute(name);
  else node.setAttribute(name, value);
}
