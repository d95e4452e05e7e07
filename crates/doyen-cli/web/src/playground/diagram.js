// The space-time diagram: a line for each node, and an arrow for each message.

import { h, widthOf } from "../shared/dom.js";
import { capital } from "../shared/format.js";
import { bar, floor, lanes, laneY } from "../shared/lanes.js";
import { card } from "../shared/parts.js";
import { between, glyph, heading, line, place } from "../shared/ring.js";
import { family, label } from "./stage.js";
import { isShown, stamp } from "./time.js";

/** @import { Frame } from "../shared/lanes.js" */
/** @import { Message, NodeState, Run } from "./model.js" */
/** @import { Player, Reel } from "./player.js" */

const LEFT = 30;
/** In pixels. A run that does not fit at this scale slides past. */
const NARROWEST_BEAT = 30;
const MOST_ARROWS = 600;

/** @param {Reel} reel @param {Player} player */
export function diagrams(reel, player) {
  const { runs } = reel.replay;
  /** @type {Map<string, Set<string>>} */
  const kinds = new Map();
  for (const message of runs.flatMap((run) => run.messages)) {
    if (!isShown(message, player.routine)) continue;
    const name =
      message.class === "algorithm" ? message.kind.toUpperCase() : message.class === "lease" ? "lease" : "heartbeat";
    kinds.set(family(message), (kinds.get(family(message)) ?? new Set()).add(name));
  }
  const legend = [...kinds].map(([look, names]) =>
    h(
      "li.row",
      null,
      h(`svg.arrow.${look}`, { width: 22, height: 8 }, line("", { x: 0, y: 4 }, { x: 22, y: 4 })),
      [...names].join(", "),
    ),
  );
  const looks = new Set(
    runs.flatMap((run) => run.states.flatMap((states) => bars(states, run.end).map(({ look }) => look))),
  );
  const spells = [...looks].map((look) => {
    const sample = h(
      `svg.bar.${look}`,
      { width: 22, height: 10 },
      h("rect", { x: 0.5, y: 0.5, width: 21, height: 9, rx: 3 }),
    );
    return h("li.row", null, sample, look);
  });
  const each = runs.map((run) =>
    h("div", null, runs.length > 1 && h("h3.small", null, capital(run.algorithm)), diagram(run, reel, player)),
  );
  return card(
    "Space and time",
    h("ul.row.legend", null, legend, spells),
    h("div.chart", { "data-measure": "diagram" }, each),
    h(
      "p.soft.small.footnote",
      null,
      "Time runs to the right, slowly while messages fly and fast while nothing happens.",
    ),
  );
}

/** @param {Run} run @param {Reel} reel @param {Player} player */
function diagram(run, { scale, replay }, player) {
  const width = widthOf("diagram");
  const frame = {
    names: run.nodes.map(String),
    left: LEFT,
    width,
    pitch: replay.runs.length > 1 || run.nodes.length > 10 ? 17 : 24,
  };
  const room = width - LEFT - 2;
  const zoom = Math.max(NARROWEST_BEAT, room / scale.length);
  const slide = Math.max(0, Math.min(scale.beat(player.time) * zoom - room * 0.65, scale.length * zoom - room));
  /** @param {number} time */
  const x = (time) => LEFT + scale.beat(time) * zoom - slide;
  /** @param {number} pixel */
  const timeAt = (pixel) => scale.time((pixel - LEFT + slide) / zoom);
  const [from, to] = [timeAt(LEFT), timeAt(width)];

  const ticks = [];
  for (let [index, last] = [1, -Infinity]; scale.times[index] <= to; index++) {
    const at = x(scale.times[index]);
    if (at - last < 76) continue;
    last = at;
    if (at > LEFT + 8 && at < width - 26) ticks.push({ x: at, text: stamp(scale.times[index]) });
  }
  const visible = run.messages.filter(
    (message) => message.ended >= from && message.sent <= to && isShown(message, player.routine),
  );
  const arrows = visible.slice(0, MOST_ARROWS).map((message) => arrow(message, run, frame, x));
  const cursor = x(player.time);
  /** @param {MouseEvent} event */
  const onclick = (event) =>
    player.seek(timeAt(event.clientX - /** @type {Element} */ (event.currentTarget).getBoundingClientRect().left));
  return lanes(
    frame,
    ticks,
    { "aria-label": `The messages of ${capital(run.algorithm)} over time. The story tells the same.`, onclick },
    h(
      "g",
      null,
      run.states.flatMap((states, lane) =>
        bars(states, run.end).map(({ look, start, stop }) => {
          const title = `${run.nodes[lane]} ${look === "leads" ? look : `is ${look}`}`;
          return (
            stop >= from &&
            start <= to &&
            bar(frame, lane, [x(start), x(stop)], { look, title, height: look === "leads" ? 8 : 12 })
          );
        }),
      ),
    ),
    h("g", null, arrows),
    h("rect.future", { x: cursor, width: Math.max(0, width - cursor), height: floor(frame) }),
    line("cursor", { x: cursor, y: 0 }, { x: cursor, y: floor(frame) + 4 }),
    arrows.length < visible.length &&
      h("text.overflow", { x: width - 4, y: 8 }, `${visible.length - arrows.length} more are not drawn`),
  );
}

/** The stretches in which a node is down, is paused or leads. @param {NodeState[]} states @param {number} end */
function bars(states, end) {
  return ["down", "paused", "leads"].flatMap((look) => {
    /** @param {NodeState | undefined} state */
    const holds = (state) => (look === "leads" ? Boolean(state?.leads) : state?.life === look);
    const turns = states.filter((state, index) => holds(state) !== holds(states[index - 1]));
    return turns.flatMap((turn, index) =>
      index % 2 ? [] : [{ look, start: turn.at, stop: turns[index + 1]?.at ?? end }],
    );
  });
}

/** @param {Message} message @param {Run} run @param {Frame} frame @param {(time: number) => number} x */
function arrow(message, { nodes }, frame, x) {
  const from = { x: x(message.sent), y: laneY(frame, nodes.indexOf(message.from)) };
  const goal = { x: x(message.ended), y: laneY(frame, nodes.indexOf(message.to)) };
  const to = message.fate === "lost" ? { x: goal.x, y: between(from, goal, 0.5).y } : goal;
  const hasFailed = message.fate === "lost" || message.fate === "unheard";
  return h(
    `g.arrow.${family(message)}`,
    null,
    h("title", null, `${label(message)} from ${message.from} to ${message.to}${hasFailed ? ", lost" : ""}`),
    line("", from, to),
    hasFailed
      ? glyph("cross", to, 0.75)
      : h("path.head", { d: "M0 0l-6-2.7v5.4z", transform: `${place(to)} ${heading(from, to)}` }),
  );
}
