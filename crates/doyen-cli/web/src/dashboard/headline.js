// Who leads, or why nobody does.

import { h } from "../shared/dom.js";
import { age, capital, clock, span } from "../shared/format.js";
import { button, icon } from "../shared/parts.js";
import { clusterMap } from "./map.js";
import { ending, isMove } from "./words.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { Feed } from "./feed.js" */
/** @import { Status } from "./model.js" */
/** @import { Orders } from "./orders.js" */

/** @param {Status} status @param {Feed} feed @param {Orders} orders */
export function headline(status, feed, orders) {
  const state = !feed.isCurrent ? "lost" : status.leader ? "led" : "vacant";
  const words = { lost, led, vacant }[state](status, feed, orders);
  const eyebrow = h("p.soft", null, "Election ", h("b", null, status.election));
  return h(
    `section.card.headline.${state}`,
    { "aria-label": "Leader" },
    h("div.answer", null, eyebrow, words),
    clusterMap(status),
  );
}

/** @param {string} term @param {Child} value @param {Child} note @param {string} [classes] */
const fact = (term, value, note, classes) =>
  h("div", { class: classes }, h("dt", null, term), h("dd.value", null, value), h("dd.soft.small", null, note));

/** @param {...Child} words */
const title = (...words) => h("h1", { "aria-live": "polite" }, ...words);

/** @param {Status} status @param {Feed} feed @param {Orders} orders */
function led(status, feed, orders) {
  const last = feed.history.findLast(isMove);
  const move = last?.leader === status.leader && last.token === status.token ? last : null;
  const since = status.since_ms ?? feed.now;
  // A node that has just started cannot know for how long the leader has led.
  const sinceStart = status.reason === "started" && status.leader !== status.node;
  const token = status.token === null ? ["None", "there is no quorum"] : [status.token, "above every earlier one"];
  return [
    title(icon("crown"), h("span", null, status.leader, h("span.verb", null, " leads"))),
    h(
      "dl.facts",
      null,
      fact(sinceStart ? "For at least" : "For", age(feed.now - since), `since ${clock(since)}`),
      fact("Fencing token", token[0], token[1]),
      move?.gap_ms != null && fact("Gap", span(move.gap_ms), `after ${move.previous} let go or was last heard`),
      fact("Why it last moved", ending(status.reason, move?.previous), null, "wide"),
    ),
    h("div.row", null, button("arrow", "Transfer…", { onclick: () => orders.open("transfer", status.election) })),
  ];
}

/** @param {Status} status @param {Feed} feed */
function vacant(status, feed) {
  const last = feed.history.findLast(isMove);
  const ended = status.reason === "started" ? "" : ` ${ending(status.reason, last?.leader ?? last?.previous)}.`;
  const since = status.since_ms;
  return [
    title(icon("warning"), h("span", null, "Nobody leads")),
    h(
      "p",
      null,
      since === null ? "As" : `Since ${clock(since)} (${age(feed.now - since)} ago), as`,
      ` far as ${status.node} can tell.`,
      ended,
    ),
    h(
      "ul.why",
      { "aria-label": "Why nobody leads" },
      status.why.map((why) => h("li", null, sentence(why, status))),
    ),
  ];
}

/** @param {Status} status @param {Feed} feed */
function lost(status, feed) {
  const token = status.token === null ? "" : ` with token ${status.token}`;
  const then = status.leader ? `${status.leader} led${token}` : "nobody led";
  return [
    title(icon("question"), h("span", null, "Leader unknown")),
    h("p", null, `At ${clock(feed.asOf)}, ${then}. That may have changed. Another node’s dashboard can tell.`),
  ];
}

/** One of the node's own sentences. A name keeps its case, and `commands` are set apart.
 * @param {string} text @param {Status} status */
export function sentence(text, status) {
  const named = status.members.some((member) => text.startsWith(`${member.name} `));
  return (named ? text : capital(text))
    .split(/`(doyen [^`]*)`/)
    .map((part, at) => (at % 2 ? h("code", null, part) : part));
}
