// The cluster at a glance: a ring while the names fit, and tiles beyond that.

import { h } from "../shared/dom.js";
import { clip, count, figure } from "../shared/format.js";
import { badge, icon } from "../shared/parts.js";
import { brokenLink, caption, disc, groupShape, layout, line, LOOKS } from "../shared/ring.js";
import { ailment, health, isDown } from "./words.js";

/** @import { Member, Status } from "./model.js" */

const RING_HOLDS = 12;

/** @param {Status} status */
export function clusterMap(status) {
  const { members } = status;
  const up = members.filter((member) => member.health === "up").length;
  const down = members.filter(isDown).length;
  const summary = `${figure(up)} of ${count(members.length, "member")} up`;
  const picture = members.length <= RING_HOLDS ? ring(status, summary) : tiles(status, summary);
  const cut = members.length <= RING_HOLDS && silences(status).length > 0;
  const notes = [
    down ? badge("bad", "warning", summary) : badge("good", "check", summary),
    cut && badge("plain", "cross", "cannot hear"),
  ];
  return h("figure.map", null, picture, h("figcaption.row.small", null, notes));
}

/** @param {Member} member @param {Status} status */
function look(member, status) {
  if (isDown(member)) return "down";
  if (member.name === status.leader) return "leader";
  if (ailment(member)) return "ailing";
  return member.health === "up" ? "up" : "unknown";
}

/** Who cannot hear whom, among the members that are up. @param {Status} status */
function silences({ members }) {
  const up = new Set(members.filter((member) => member.health === "up").map((member) => member.name));
  return members.flatMap(({ name, cannot_reach }) =>
    cannot_reach.filter((other) => up.has(other)).map((other) => [name, other]),
  );
}

/** @param {Status} status @param {string} summary */
function ring(status, summary) {
  const { members, leader, group } = status;
  const { at } = layout(
    members.map((member) => member.name),
    92,
  );
  const size = members.length > 8 ? 13 : 17;
  const cuts = silences(status);
  /** @param {string} one @param {string} other */
  const isDeaf = (one, other) => cuts.some(([from, to]) => from === one && to === other);
  const spokes = members.map(({ name, health }) => {
    const isLinked = leader && health === "up" && !isDeaf(name, leader) && !isDeaf(leader, name);
    return isLinked && line("spoke", at(leader), at(name));
  });
  const nodes = members.map((member) => {
    const note =
      isDown(member) || ailment(member)
        ? health(member)[2].toLowerCase()
        : member.name === status.node
          ? "this node"
          : "";
    const lines = [{ text: clip(member.name, 11), class: "strong" }, ...(note ? [{ text: note }] : [])];
    const shape = disc({ at: at(member.name), size, look: look(member, status) }, {}, h("title", null, member.name));
    return h("g", null, shape, caption(at(member.name), size + 12, lines));
  });
  return h(
    "svg",
    { viewBox: "-205 -152 410 300", role: "img", "aria-label": summary },
    group && groupShape(at(group.coordinator), group.members.map(at), size - 3, 0),
    h("g", null, spokes),
    h(
      "g",
      null,
      cuts.map(([from, to]) => brokenLink(at(to), at(from), isDeaf(to, from))),
    ),
    nodes,
  );
}

/** @param {Status} status @param {string} summary */
function tiles(status, summary) {
  const each = status.members.map((member) => {
    const kind = look(member, status);
    return h(`span.${kind}`, { title: `${member.name}: ${health(member)[2]}` }, kind !== "up" && icon(LOOKS[kind]));
  });
  return h("div.tiles", { role: "img", "aria-label": summary }, each);
}
