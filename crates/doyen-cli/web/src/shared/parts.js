// The icons and controls of both pages.

import { h } from "./dom.js";

/** @import { Child, Props } from "./dom.js" */

/** Strokes on a grid of 16. */
export const ICONS = {
  crown: "M2.5 12.5h11l1-8L10.7 7.5 8 3 5.3 7.5 1.5 4.5z",
  check: "M3 8.5l3.5 3.5L13 4.5",
  cross: "M4 4l8 8M12 4l-8 8",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  question: "M5.5 6a2.5 2.5 0 1 1 3.7 2.2C8.4 8.6 8 9 8 10M8 12.8v.1",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M5 3l8 5-8 5z",
  first: "M3.5 3.5v9M12.5 3.5L6.5 8l6 4.5z",
  back: "M10 3.5L5.5 8l4.5 4.5",
  next: "M6 3.5L10.5 8 6 12.5",
  cut: "M1.5 8h3.5M11 8h3.5M9.5 3.5l-3 9",
  split: "M8 1.5v2.5M8 6.8v2.4M8 12v2.5M4.5 5.5L2 8l2.5 2.5M11.5 5.5L14 8l-2.5 2.5",
  revive: "M13 8a5 5 0 1 1-1.7-3.75M12 1.5v3H9",
  undo: "M5.5 3L2.5 6l3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H7",
  arrow: "M2.5 8h11M9.5 4l4 4-4 4",
  minus: "M4 8h8",
  bell: "M3 11.5h10l-1.2-2V6.5a3.8 3.8 0 0 0-7.6 0v3zM7 14h2",
  link: "M6.5 9.5l3-3M7 4.5l1-1a3.2 3.2 0 0 1 4.5 4.5l-1 1M9 11.5l-1 1A3.2 3.2 0 0 1 3.5 8l1-1",
  file: "M3.5 2h6l3 3v9h-9zM6 8h4M6 11h4",
  branch: "M4.5 2v12M4.5 10c0-3 7-1.5 7-6M9.5 5.5l2-2 2 2",
};

/** @typedef {keyof typeof ICONS} Icon */
/** @typedef {"good" | "bad" | "warn" | "lead" | "plain"} Tone */

/** @param {Icon} name */
export const icon = (name) =>
  h(`svg.icon.icon-${name}`, { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: ICONS[name] }));

/** A state, told by its icon and its word as well as its colour.
 * @param {Tone} tone @param {Icon} name @param {string} text */
export const badge = (tone, name, text) => h(`span.badge.${tone}`, null, icon(name), text);

/** @param {Icon | null} name @param {string} text @param {Props} props */
export const button = (name, text, props) => h("button", { type: "button", ...props }, name && icon(name), text);

/** @param {Icon} name @param {string} label @param {Props} props */
export const iconButton = (name, label, props) =>
  button(name, "", { "aria-label": label, title: label, class: "square", ...props });

/** @param {string} page */
export const brand = (page) => h("div.brand", null, icon("crown"), h("b", null, "Doyen"), h("span", null, page));

/**
 * A row of buttons of which one is chosen.
 * @template T
 * @param {string} label
 * @param {[T, string][]} options
 * @param {T} chosen
 * @param {(value: T) => void} choose
 */
export function choice(label, options, chosen, choose) {
  const buttons = options.map(([value, text]) =>
    button(null, text, { "aria-pressed": value === chosen, onclick: () => choose(value) }),
  );
  return h("div.choice", { role: "group", "aria-label": label }, buttons);
}

/** @param {string} title @param {Child} aside @param {...(Child | Child[])} body */
export const card = (title, aside, ...body) =>
  h("section.card", { "aria-label": title }, h("header", null, h("h2", null, title), aside), ...body);

/** @param {Tone} tone @param {Icon} name @param {...Child} text */
export const notice = (tone, name, ...text) =>
  h(`div.notice.${tone}`, { role: tone === "bad" ? "alert" : "status" }, icon(name), h("div", null, ...text));

/**
 * A table. Each cell carries its heading, for phones, where rows are stacked.
 * @param {string} name its class
 * @param {string[]} headings
 * @param {(Child | Child[])[][]} rows
 */
export function table(name, headings, rows) {
  /** @param {(Child | Child[])[]} cells */
  const row = (cells) =>
    h(
      "tr",
      null,
      cells.map((cell, at) => h("td", { "data-heading": headings[at] }, cell)),
    );
  const head = h(
    "tr",
    null,
    headings.map((heading) => h("th", { scope: "col" }, heading)),
  );
  return h("table", { class: name }, h("thead", null, head), h("tbody", null, rows.map(row)));
}

/**
 * A modal dialog, open while it has content. A click beside it closes it.
 * @param {Props} props @param {Child} content @param {() => void} close
 */
export function dialog(props, content, close) {
  /** @param {Event} event */
  const onpointerdown = (event) => void (event.target === event.currentTarget && close());
  return h("dialog", { ...props, "data-open": Boolean(content), oncancel: close, onpointerdown }, content);
}
