// The ring: nodes, links, groups and the messages in flight.

import { h, widthOf } from "../shared/dom.js";
import { capital, list } from "../shared/format.js";
import { badge } from "../shared/parts.js";
import {
  between,
  brokenLink,
  caption,
  disc,
  distance,
  glyph,
  groupShape,
  heading,
  layout,
  line,
  place,
} from "../shared/ring.js";
import { activity } from "./moment.js";
import { isShown } from "./time.js";

/** @import { Point } from "../shared/ring.js" */
/** @import { Hands } from "./hands.js" */
/** @import { Message } from "./model.js" */
/** @import { Moment, Standing } from "./moment.js" */
/** @import { Player } from "./player.js" */
/** @typedef {{at: (node: number) => Point, size: number}} Layout */

const RADIUS = 158;
/** With more in flight than this, a message shows only its initial. */
const MOST_LABELS = 12;
const ANSWERS = ["ok", "decline", "accept", "confirmed"];
const ANNOUNCEMENTS = ["coordinator", "confirm", "move", "appoint"];

/** The look that messages with the same purpose share. @param {Pick<Message, "kind" | "class">} message */
export function family(message) {
  if (message.class !== "algorithm") return message.class;
  return ANSWERS.includes(message.kind) ? "answer" : ANNOUNCEMENTS.includes(message.kind) ? "announcement" : "question";
}

/** @param {Message} message */
export const label = ({ kind, detail }) => `${kind.toUpperCase()} ${detail}`.trim();

/** @param {Moment} now @param {Player} player @param {Hands} hands */
export function stage(now, player, hands) {
  const { run } = now;
  const ring = layout(run.nodes, RADIUS);
  const hasCaptions = widthOf(`stage-${run.algorithm}`) > 520 && run.nodes.length <= 12;
  const flying = now.sent.filter((message) => message.ended > now.time && isShown(message, player.routine));
  // Messages that travel together share one label.
  /** @type {Map<string, Message[]>} */
  const convoys = new Map();
  for (const message of flying) {
    const key = [
      message.from,
      message.to,
      message.sent,
      message.ended,
      message.fate,
      message.class === "routine",
    ].join();
    convoys.set(key, [...(convoys.get(key) ?? []), message]);
  }
  const isCrowded = flying.filter((message) => message.class !== "routine").length > MOST_LABELS;
  const stroke = hands.isDrawing && hands.stroke?.algorithm === run.algorithm && hands.stroke;
  const picture = h(
    "svg.ring",
    {
      viewBox: hasCaptions ? "-305 -234 610 446" : "-212 -202 424 400",
      class: [player.isLive && "live", hands.side && "splitting"].filter(Boolean).join(" "),
      ...(player.isLive && hands.drawing(now, ring.at)),
    },
    h("g", null, groups(now, ring)),
    h("g", null, links(now, ring, player.isLive ? hands : null)),
    h("g", null, hasCaptions && now.nodes.map((node) => caption(ring.at(node.node), ring.size + 17, describe(node)))),
    h(
      "g",
      null,
      now.nodes.map((node) => nodeDisc(node, now, ring, player.isLive ? hands : null)),
    ),
    h(
      "g.flights",
      null,
      [...convoys.values()].map((convoy) => flight(convoy, now.time, ring, isCrowded)),
    ),
    stroke && line("stroke", stroke.from, stroke.to),
  );
  return h(
    "section.stage",
    {
      "aria-label": capital(run.algorithm),
      "data-measure": `stage-${run.algorithm}`,
      class: now.leaders.length > 1 && "alarmed",
    },
    h("header.row", null, h("h2", null, capital(run.algorithm)), verdict(now)),
    picture,
  );
}

/** @param {Moment} now */
function verdict({ leaders }) {
  const [leader] = leaders;
  if (leaders.length > 1) {
    const text = `${leaders.length === 2 ? "Two" : leaders.length} leaders: ${leaders.length > 4 ? "a split brain" : list(leaders.map(({ node }) => node))}`;
    return h("div.verdict.alarm", { role: "alert" }, badge("bad", "warning", text));
  }
  const said = leader ? badge("lead", "crown", `${leader.node} leads`) : badge("plain", "minus", "Nobody leads");
  return h("div.verdict", { role: "status" }, said);
}

/** @param {Standing} node */
function describe(node) {
  const lines = activity(node).match(/\S.{0,16}(?=\s|$)|\S+/g) ?? [];
  return lines.slice(0, 2).map((text, row) => ({ text: row ? lines.slice(1).join(" ") : text }));
}

/** @param {Standing} node @param {Moment} now @param {Layout} ring @param {Hands | null} hands */
function nodeDisc(node, now, { at, size }, hands) {
  const look = node.life !== "up" ? node.life : node.leads ? "leader" : "up";
  /** @param {Event} event */
  const touch = (event) => hands?.touchNode(node.node, now, event);
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    touch(event);
  };
  const isChosen = hands?.isChosen(node.node, at(node.node));
  const name = { "aria-label": `Node ${node.node}: ${activity(node)}`, class: isChosen && "chosen" };
  const control = hands
    ? { role: "button", tabindex: 0, onclick: touch, onkeydown, "aria-pressed": hands.side && isChosen }
    : { role: "img" };
  return disc(
    { at: at(node.node), size, look, text: String(node.node), crowned: node.leads, timer: node.timer },
    { ...name, ...control },
  );
}

/** @param {Moment} now @param {Layout} ring @param {Hands | null} hands */
function links(now, { at }, hands) {
  const { nodes, algorithm } = now.run;
  return nodes.flatMap((one, index) =>
    nodes.slice(index + 1).map((other, further) => {
      const [out, back] = [now.isCut(one, other), now.isCut(other, one)];
      const [from, to] = out || !back ? [at(one), at(other)] : [at(other), at(one)];
      const isRim = algorithm === "ring" && (further === 0 || further === nodes.length - 2);
      return h(
        "g.link",
        { "data-link": `${one}-${other}`, onclick: hands && (() => hands.touchLink(one, other, now)) },
        out || back ? brokenLink(from, to, out && back) : line(isRim ? "wire rim" : "wire", from, to),
        hands && line("target", from, to),
      );
    }),
  );
}

/** @param {Moment} now @param {Layout} ring */
function groups({ nodes, run }, { at, size }) {
  const living = nodes.filter((node) => node.life !== "down");
  const known = new Map(living.flatMap(({ group }) => (group ? [[group.id, group.coordinator]] : [])));
  return [...known].map(([id, coordinator]) => {
    const members = living.filter((node) => node.group?.id === id).map(({ node }) => node);
    const hub = at(members.includes(coordinator) ? coordinator : members[0]);
    const hue = run.nodes.indexOf(coordinator);
    const tag = between(hub, { x: 0, y: 0 }, (size + 46) / RADIUS);
    return h("g", null, groupShape(hub, members.map(at), size, hue), h(`text.tag.hue-${hue % 4}`, tag, `group ${id}`));
  });
}

/** @param {Message[]} convoy @param {number} time @param {Layout} ring @param {boolean} isCrowded */
function flight(convoy, time, { at, size }, isCrowded) {
  const [message] = convoy;
  const [from, to] = [at(message.from), at(message.to)];
  const progress = (time - message.sent) / (message.ended - message.sent);
  const edge = (size + 4) / distance(from, to);
  const [first, last] = [0.36, message.fate === "lost" ? 0.5 : 1 - Math.min(edge * 1.7, 0.42)];
  const spot = place(between(from, to, first + (last - first) * progress));
  if (message.class === "routine") return h("g.message.routine", null, h("circle", { r: 3.5, transform: spot }));
  const text = convoy.map((each) => (isCrowded ? label(each).charAt(0) : label(each))).join(" + ");
  const width = Math.max(18, text.length * 6.6 + 12);
  const tip = between(from, to, 1 - edge);
  const isDoomed = (message.fate === "lost" || message.fate === "unheard") && progress > 0.7;
  return h(
    `g.message.${family(message)}`,
    null,
    line("path", between(from, to, edge), tip),
    h("path.head", { d: "M0 0l-8-4v8z", transform: `${place(tip)} ${heading(from, to)}` }),
    h(
      "g.pill",
      { transform: spot, class: isDoomed && "doomed" },
      h("rect", { x: -width / 2, y: -9, width, height: 18, rx: 9 }),
      h("text", null, text),
      isDoomed && glyph("cross", { x: width / 2, y: -9 }, 1),
    ),
  );
}
