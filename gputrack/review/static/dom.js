// Small helpers for the page's elements. Text only ever goes in as text, never as markup.

export const find = (selector) => document.querySelector(selector);

/** A new element with these properties. Its children are elements or strings. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const picture = document.createElementNS(namespace, "svg");
  const use = document.createElementNS(namespace, "use");
  use.setAttribute("href", `icons.svg#${name}`);
  picture.append(use);
  return picture;
}

/** Leaves unchanged text alone, so that a screen reader does not repeat it. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** The context of a canvas that has a pixel for each of the screen's, cleared, and in CSS pixels. */
export function clearedContext(canvas) {
  const width = Math.round(canvas.clientWidth * devicePixelRatio);
  const height = Math.round(canvas.clientHeight * devicePixelRatio);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

let toastTimer;

export function toast(text, { isError = false } = {}) {
  const box = find("#toast");
  Object.assign(box, { textContent: sentence(text), className: isError ? "error" : "", hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), isError ? 12000 : 4000);
}
