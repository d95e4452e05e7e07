// The story, the counts of messages, and each node's state.

import { h } from "../shared/dom.js";
import { capital, figure, span } from "../shared/format.js";
import { card, icon, table } from "../shared/parts.js";
import { activity } from "./moment.js";
import { countUntil, stamp } from "./time.js";

/** @import { Message, Run } from "./model.js" */
/** @import { Moment } from "./moment.js" */
/** @import { Player } from "./player.js" */

/** The story shows this many sentences back from the present. */
const REMEMBERED = 80;
const MARKS = /** @type {const} */ ({ fault: "warning", act: "arrow", lead: "crown" });

/** The simulator spells nodes as a scenario does: `1..3,5`. @param {string} text */
const typeset = (text) => text.replace(/(?<=\d)\.\.(?=\d)/g, "–").replace(/(?<=(?:to |\{)[\d,–]+),(?=\d)/g, ", ");

/** The newest step is at the top, where it can always be read. @param {Run} run @param {Player} player */
export function story(run, player) {
  const told = countUntil(run.story, ({ at }) => at, player.time);
  const recent = run.story.slice(Math.max(0, told - REMEMBERED), told);
  const instants = [...new Set(recent.map(({ at }) => at))].reverse();
  const steps = instants.map((instant) => {
    const sentences = recent
      .filter(({ at }) => at === instant)
      .map(({ text, tone }) => h(`p.${tone}`, null, tone !== "plain" && icon(MARKS[tone]), typeset(text)));
    const back = h(
      "button.quiet",
      { type: "button", title: "Go back to this step", onclick: () => player.seek(instant) },
      stamp(instant),
    );
    return h("li", null, back, h("div", null, sentences));
  });
  const opening = run.story.length ? "Press Play, or take it step by step." : "All is calm. Break something.";
  return h(
    "section.story",
    { "aria-label": `The story of ${capital(run.algorithm)}`, tabindex: 0 },
    h("ol", null, steps.length ? steps : h("li.opening", null, opening)),
    // Read aloud only when stepping: at speed, it would never catch up.
    h(
      "p.unseen",
      { role: "status" },
      !player.playing &&
        recent
          .filter(({ at }) => at === instants[0])
          .map(({ text }) => text)
          .join(" "),
    ),
  );
}

/** @param {Moment} now @param {boolean} isComparing */
export function counts({ run, sent, time }, isComparing) {
  const since = run.recounts.findLast((at) => at <= time) ?? -Infinity;
  const counted = sent.filter((message) => message.sent >= since);
  /** @param {(message: Message) => boolean} belongs */
  const tally = (belongs) => {
    const some = counted.filter(belongs);
    return [
      figure(some.filter(({ copy }) => !copy).length),
      figure(some.filter(({ fate, ended }) => fate === "delivered" && ended <= time).length),
    ];
  };
  const kinds = new Set(run.messages.filter((message) => message.class === "algorithm").map(({ kind }) => kind));
  const rows = [
    ...[...kinds].map((kind) => [kind.toUpperCase(), ...tally((message) => message.kind === kind)]),
    ["The algorithm in all", ...tally((message) => message.class === "algorithm")].map((cell) => h("b", null, cell)),
    ...(run.quorum === "majority" ? [["The lease’s votes", ...tally((message) => message.class === "lease")]] : []),
    ["Heartbeats and the like", ...tally((message) => message.class === "routine")].map((cell) =>
      h("span.soft", null, cell),
    ),
  ];
  const formulas = run.formulas.map(({ when, formula, value }) =>
    h("div", null, h("dt.soft", null, when), h("dd", null, h("i", null, formula), " = ", h("b", null, figure(value)))),
  );
  return card(
    isComparing ? `Messages of ${capital(run.algorithm)}` : "Messages",
    h("span.soft.small", null, `N = ${run.nodes.length}`, since > 0 && `, since ${stamp(since)}`),
    table("counts", ["Kind", "Sent", "Delivered"], rows),
    formulas.length > 0 &&
      h("div.formulas", null, h("h3", null, "What theory says when the leader dies"), h("dl", null, formulas)),
  );
}

/** @param {Moment} now @param {boolean} isComparing */
export function states({ run, nodes, time }, isComparing) {
  const hasGroups = run.algorithm === "invitation";
  const rows = nodes.map((node) => [
    h("b", null, node.node),
    [capital(activity(node)), node.leads && node.token !== null && h("span.soft", null, `, token ${node.token}`)],
    ...(hasGroups ? [node.life !== "down" && node.group?.id] : []),
    node.until !== null && span(Math.ceil(node.until - Math.max(time, 0))),
  ]);
  const headings = ["Node", "State", ...(hasGroups ? ["Group"] : []), "Timer"];
  return card(isComparing ? `Nodes of ${capital(run.algorithm)}` : "Nodes", null, table("states", headings, rows));
}
