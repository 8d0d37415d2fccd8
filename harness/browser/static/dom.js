// Building the page. Strings only ever become text nodes, so nobody's words are read as HTML.

/** An element, from "tag.class.class", its properties and its children. */
export function el(spec, properties = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = Object.assign(document.createElement(tag || "div"), properties);
  node.classList.add(...classes);
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

export const button = (label, onclick, spec = "") => el(`button${spec}`, { type: "button", onclick }, label);

export const paragraphs = (text) => text.split(/\n\s*\n/).map((part) => el("p.prose", { dir: "auto" }, part));

export const spaced = (name) => name.replaceAll("_", " ");

export function minutes(seconds) {
  const whole = Math.ceil(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}
