// Elements are built from nodes and text, never from markup, so labels and file names stay text.

const SVG = "http://www.w3.org/2000/svg";

/** h("a.big", {href: "#"}, "text"). Keys that the element has are set as properties, and others as attributes. */
export function h(name, settings = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(settings)) {
    if (key in element) element[key] = value;
    else element.setAttribute(key, value);
  }
  return fill(element, ...children);
}

/**
 * Set the children, leaving out false ones. One that is there already is not moved, which would end typing or dragging
 * in it. If the focused control goes, the one with the same `data-key` takes over.
 */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  const wanted = children.flat(Infinity).filter(Boolean);
  for (const child of [...element.childNodes]) if (!wanted.includes(child)) child.remove();
  let next = element.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else if (next) next.before(child);
    else element.append(child);
  }
  if (focused && !focused.isConnected) {
    const twin = [...element.querySelectorAll("[data-key]")].find((each) => each.dataset.key === focused.dataset.key);
    (twin ?? element.closest("[tabindex]"))?.focus({ preventScroll: true });
  }
  return element;
}

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "use")).setAttribute("href", `static/icons.svg#${name}`);
  return svg;
}

/** It ignores presses while `action` is at work. */
export function button(classes, symbol, text, action, settings = {}) {
  async function onclick() {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } finally {
      element.ariaBusy = null;
    }
  }
  const all = { type: "button", onclick, "data-key": symbol || text, ...settings };
  const element = h(`button${classes}`, all, symbol && icon(symbol), text && h("span", {}, text));
  return element;
}

/** One of a few choices, given as {value: text}. */
export function switcher(name, choices, chosen, choose) {
  const choice = ([value, text]) => button("", null, text, () => choose(value), { "aria-pressed": value === chosen });
  return h(".switcher", { role: "group", "aria-label": name }, Object.entries(choices).map(choice));
}

export function meter(share) {
  const bar = h("span");
  bar.style.width = `${100 * Math.min(Math.max(share, 0), 1)}%`;
  return h("span.meter", { "aria-hidden": true }, bar);
}

export const notice = (title, ...rest) => h(".notice", {}, h("h2", {}, title), ...rest);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => (share >= 0.995 ? ">99%" : share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
export const basename = (path) => path.split(/[/\\]/).pop();
export const matching = (text, typed) => fold(text).includes(fold(typed.trim()));
const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

/** A button that opens the file chooser or, with `capture`, a phone's camera. */
export function chooser(classes, symbol, text, take, settings = {}) {
  const input = h("input", { type: "file", accept: "image/*,.heic,.heif,.jxl,.tif,.tiff,.dng,.cr2,.cr3,.nef,.arw,.raf,.orf,.rw2,.pef", hidden: true, ...settings });
  input.onchange = () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) take(files);
  };
  return [button(classes, symbol, text, () => input.click()), input];
}
