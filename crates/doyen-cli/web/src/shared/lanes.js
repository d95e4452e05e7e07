// Draws time from left to right, with one lane for each node.

import { h } from "./dom.js";
import { line } from "./ring.js";

/** @import { Child, Props } from "./dom.js" */
/** @typedef {{names: string[], left: number, width: number, pitch: number}} Frame */

const TOP = 6;
const AXIS = 24;

/** The height of a lane's middle. @param {Frame} frame @param {number} lane */
export const laneY = (frame, lane) => TOP + frame.pitch * (lane + 0.5);

/** The height at which the lanes end. @param {Frame} frame */
export const floor = (frame) => TOP + frame.pitch * frame.names.length;

/**
 * @param {Frame} frame
 * @param {{x: number, text: string}[]} ticks
 * @param {Props} props
 * @param {...Child} marks drawn over the lanes, and cut off at their ends
 */
export function lanes(frame, ticks, props, ...marks) {
  const { names, left, width } = frame;
  const height = floor(frame) + AXIS;
  const rules = names.map((name, lane) => {
    const y = laneY(frame, lane);
    return h("g", null, h("text.name", { x: left - 10, y }, name), line("rule", { x: left, y }, { x: width, y }));
  });
  const axis = ticks.map(({ x, text }) =>
    h("g", null, line("grid", { x, y: TOP }, { x, y: floor(frame) + 4 }), h("text.tick", { x, y: height - 6 }, text)),
  );
  const plot = { x: left, width: width - left, height, viewBox: `${left} 0 ${width - left} ${height}` };
  return h(
    "svg.lanes",
    { width, height, role: "img", ...props },
    h("g", null, axis),
    h("g", null, rules),
    h("svg", plot, ...marks),
  );
}

/**
 * A stretch of one lane. However short, it stays visible.
 * @param {Frame} frame @param {number} lane @param {[number, number]} ends
 * @param {{look: string, height: number, title: string, text?: string}} style
 */
export function bar(frame, lane, [from, to], { look, height, title, text }) {
  const x = Math.max(from, frame.left - 4);
  const width = Math.max(Math.min(to, frame.width + 4) - x, 3);
  const y = laneY(frame, lane);
  return h(
    `g.bar.${look}`,
    null,
    h("title", null, title),
    h("rect", { x, y: y - height / 2, width, height, rx: 3 }),
    text && width > text.length * 7 + 20 && h("text", { x: x + 10, y }, text),
  );
}
