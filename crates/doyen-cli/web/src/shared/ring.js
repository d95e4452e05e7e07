// Draws a cluster as a circle of nodes, around the origin.

import { h } from "./dom.js";
import { ICONS } from "./parts.js";

/** @import { Child, Props } from "./dom.js" */
/** @import { Icon } from "./parts.js" */
/** @typedef {{x: number, y: number}} Point */

/**
 * Clockwise from the top.
 * @template T
 * @param {T[]} names
 * @param {number} radius
 * @returns {{at: (name: T) => Point, size: number}} each node's place, and a radius for its disc
 */
export function layout(names, radius) {
  const places = new Map(names.map((name, index) => [name, (2 * Math.PI * index) / names.length]));
  const reach = names.length > 1 ? radius : 0;
  /** @param {T} name */
  const at = (name) => {
    const angle = places.get(name) ?? 0;
    return { x: reach * Math.sin(angle), y: -reach * Math.cos(angle) };
  };
  return { at, size: Math.min(22, (2.3 * radius) / names.length) };
}

/** @param {Point} from @param {Point} to @param {number} share */
export const between = (from, to, share) => ({
  x: from.x + (to.x - from.x) * share,
  y: from.y + (to.y - from.y) * share,
});

/** @param {Point} from @param {Point} to */
export const distance = (from, to) => Math.hypot(to.x - from.x, to.y - from.y);

/** @param {Point} point */
export const place = ({ x, y }) => `translate(${x.toFixed(1)} ${y.toFixed(1)})`;

/** @param {Point} from @param {Point} to */
export const heading = (from, to) =>
  `rotate(${((Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI).toFixed(1)})`;

/** @param {string} classes @param {Point} from @param {Point} to */
export const line = (classes, from, to) => h("line", { class: classes, x1: from.x, y1: from.y, x2: to.x, y2: to.y });

/** @param {Icon} name @param {Point} at @param {number} scale */
export const glyph = (name, at, scale) =>
  h(`path.glyph.glyph-${name}`, { d: ICONS[name], transform: `${place(at)} scale(${scale}) translate(-8 -8)` });

/**
 * A link that carries nothing. If only one way is broken, a chevron points that way.
 * @param {Point} from @param {Point} to @param {boolean} bothWays
 */
export function brokenLink(from, to, bothWays) {
  const middle = between(from, to, 0.5);
  const way = `${place(between(from, to, 0.35))} ${heading(from, to)}`;
  return h(
    "g.broken",
    null,
    line("", from, to),
    glyph("cross", middle, 0.85),
    !bothWays && h("path.glyph", { d: "M-3-5L3 0-3 5", transform: way }),
  );
}

/**
 * A group, as one shape that joins its coordinator to each member.
 * @param {Point} coordinator @param {Point[]} members @param {number} size @param {number} hue
 */
export function groupShape(coordinator, members, size, hue) {
  const arms = members.map((member) => line("", coordinator, member));
  const pads = members.map(({ x, y }) => h("circle", { cx: x, cy: y, r: size + 10 }));
  return h(`g.group.hue-${hue % 4}`, { "stroke-width": size }, arms, pads);
}

/**
 * @typedef {object} Disc
 * @property {Point} at
 * @property {number} size
 * @property {"up" | "leader" | "down" | "paused" | "ailing" | "unknown"} look
 * @property {string} [text] inside it; without any, an icon for its look
 * @property {boolean} [crowned]
 * @property {number | null} [timer] the share of its timer that is left
 */

/** @type {Record<Disc["look"], Icon>} */
export const LOOKS = {
  up: "check",
  leader: "crown",
  down: "cross",
  paused: "pause",
  ailing: "warning",
  unknown: "question",
};

/** @param {Disc} node @param {Props} props @param {...Child} more */
export function disc({ at, size, look, text, crowned, timer }, props, ...more) {
  const [origin, corner] = [
    { x: 0, y: 0 },
    { x: size * 0.75, y: size * 0.75 },
  ];
  const marked = Boolean(text) && (look === "down" || look === "paused");
  return h(
    `g.disc.${look}`,
    { transform: place(at), ...props },
    h("circle.halo", { r: size + 8 }),
    h("circle.body", { r: size }),
    timer != null &&
      h("circle.timer", {
        r: size + 4,
        pathLength: 1,
        "stroke-dasharray": `${timer.toFixed(3)} 1`,
        transform: "rotate(-90)",
      }),
    text ? h("text.number", { "font-size": size * 0.82 }, text) : glyph(LOOKS[look], origin, size / 17),
    marked &&
      h(
        "g.mark",
        null,
        h("circle", { cx: corner.x, cy: corner.y, r: size * 0.42 }),
        glyph(LOOKS[look], corner, size / 30),
      ),
    crowned && h("g.crown", null, glyph("crown", { x: 0, y: -size - 5 }, size / 15)),
    ...more,
  );
}

/**
 * Lines of text beside a node, on the side away from the centre.
 * @param {Point} at @param {number} gap @param {{text: string, class?: string}[]} lines
 */
export function caption(at, gap, lines) {
  const reach = Math.hypot(at.x, at.y);
  const [dx, dy] = reach ? [at.x / reach, at.y / reach] : [0, 1];
  const beside = Math.abs(dx) > 0.3;
  const height = 15 * (lines.length - 1);
  const x = at.x + (beside ? Math.sign(dx) * gap : 0);
  const y = at.y + (beside ? dy * 12 - height / 2 : dy < 0 ? -gap - 6 - height : gap + 6);
  const anchor = beside ? (dx > 0 ? "start" : "end") : "middle";
  const spans = lines.map((each, row) => h("tspan", { x, y: y + 15 * row, class: each.class }, each.text));
  return h("text.caption", { "text-anchor": anchor }, spans);
}
