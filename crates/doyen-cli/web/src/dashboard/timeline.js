// Who led when, as a chart and as a list.

import { h, widthOf } from "../shared/dom.js";
import { clip, clock, day, span } from "../shared/format.js";
import { bar, lanes } from "../shared/lanes.js";
import { badge, button, card, choice, table } from "../shared/parts.js";
import { ending, isMove, outcome } from "./words.js";

/** @import { Feed } from "./feed.js" */
/** @import { Change, LeaderChange } from "./model.js" */
/** @import { Page } from "./main.js" */
/** @typedef {{lane: string, from: number, to: number, look: string, title: string, text?: string}} Stretch */

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
/** @type {[number, string][]} */
const RANGES = [
  [5 * MINUTE, "5 min"],
  [HOUR, "1 h"],
  [DAY, "24 h"],
  [Infinity, "All"],
];
const TICKS = [5000, 10_000, 30_000, MINUTE, 2 * MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY];
/** Neither can be a node's name. */
const [NOBODY, OTHERS] = ["no leader", "other nodes"];
const MOST_LANES = 8;
const FEW_CHANGES = 5;

/** @param {Feed} feed @param {Page} page */
export function timeline({ history, now }, page) {
  const moves = history.filter(isMove);
  const ranges = choice("Time shown", RANGES, page.range, (range) => page.set({ range }));
  if (!history.length)
    return card("Timeline", null, h("p.soft", null, "This node has seen no leader of this election yet."));
  // The row of a new leader tells of the vacancy that it ended.
  const ended = new Set(moves.filter((move, index) => !move.leader && moves[index + 1]?.gap_ms != null));
  const changes = history.filter((change) => !(isMove(change) && ended.has(change)));
  const shown = changes.slice(page.allChanges ? 0 : -FEW_CHANGES).reverse();
  const more = page.allChanges ? "Show fewer" : `Show the last ${changes.length}`;
  return card(
    "Timeline",
    ranges,
    h("div.chart", { "data-measure": "timeline" }, moves.length > 0 && chart(moves, now, page.range)),
    table("changes stacked", ["When", "What", "Why", "Gap", "Token"], shown.map(row)),
    changes.length > FEW_CHANGES &&
      button(null, more, { class: "more", onclick: () => page.set({ allChanges: !page.allChanges }) }),
  );
}

/** @param {Change} change */
function row(change) {
  const when = h("time.soft", null, clock(change.at_ms));
  if (!isMove(change))
    return [
      when,
      outcome(change.outcome),
      `The run due at ${clock(change.slot_ms)}${change.detail && `: ${change.detail}`}`,
      null,
      null,
    ];
  const { leader, gap_ms: gap, token } = change;
  const what = leader ? badge("lead", "crown", `${clip(leader, 28)} leads`) : badge("plain", "minus", "Nobody leads");
  return [when, what, ending(change.reason, change.previous), leader && gap !== null && span(gap), token];
}

/** Each leadership, and each gap between two. @param {LeaderChange[]} moves @param {number} now */
function stretches(moves, now) {
  /** @type {Stretch[]} */
  const all = [];
  /** @type {number | null} */
  let vacantSince = null;
  /** @param {number} to */
  const endVacancy = (to) => {
    if (vacantSince !== null)
      all.push({
        lane: NOBODY,
        from: vacantSince,
        to,
        look: "vacant",
        title: `No leader for ${span(to - vacantSince)}`,
      });
    vacantSince = null;
  };
  moves.forEach(({ leader, token, at_ms: from, reason }, index) => {
    // The node has restarted, and did not see what happened while it was down.
    if (reason === "started") vacantSince = null;
    if (!leader) return;
    endVacancy(from);
    const next = moves.at(index + 1);
    const unsure = next?.reason === "started";
    // A silence is noticed late. Only the successor's gap tells when it began.
    const successor = next && !unsure && !next.leader ? moves.at(index + 2) : next;
    const gapBegan = successor ? successor.at_ms - (successor.gap_ms ?? 0) : now;
    const to = Math.max(from, Math.min(next?.at_ms ?? now, gapBegan));
    const until = unsure ? "some time before this node restarted" : next ? clock(to) : "now";
    const text = unsure ? "end not seen" : token === null ? undefined : `token ${token}`;
    all.push({
      lane: leader,
      from,
      to,
      look: unsure ? "unsure" : "leads",
      title: `${leader} led from ${clock(from)} until ${until}`,
      text,
    });
    if (next) vacantSince = to;
  });
  endVacancy(now);
  return all;
}

/** @param {LeaderChange[]} moves @param {number} now @param {number} range */
function chart(moves, now, range) {
  const end = Math.max(now, moves[moves.length - 1].at_ms);
  const length = range === Infinity ? Math.max(15_000, (end - moves[0].at_ms) * 1.02) : range;
  const visible = stretches(moves, end).filter((stretch) => stretch.to >= end - length);
  const recent = [...new Set(visible.map((stretch) => stretch.lane).reverse())].filter((lane) => lane !== NOBODY);
  const leaders = recent.slice(0, MOST_LANES).sort((one, other) => one.localeCompare(other, "en", { numeric: true }));
  const rows = [...leaders, ...(recent.length > MOST_LANES ? [OTHERS] : []), NOBODY];
  const names = rows.map((name) => clip(name, 14));
  const left = 16 + 7 * Math.max(...names.map((name) => name.length));
  const frame = { names, left, width: widthOf("timeline"), pitch: 28 };
  /** @param {number} time */
  const x = (time) => frame.width - ((end - time) / length) * (frame.width - left);
  const bars = visible.map((stretch) => {
    const lane = rows.indexOf(rows.includes(stretch.lane) ? stretch.lane : OTHERS);
    return bar(frame, lane, [x(stretch.from), x(stretch.to)], { ...stretch, height: 18 });
  });
  const ticks = tickTimes(end, length, (frame.width - left) / 90).map(({ time, text }) => ({ x: x(time), text }));
  const inside = ticks.filter((tick) => tick.x > left && tick.x < frame.width - 28);
  return lanes(frame, inside, { "aria-label": "Who led when. The table below has the same facts." }, ...bars);
}

/** Round local times, newest first. @param {number} end @param {number} length @param {number} most */
function tickTimes(end, length, most) {
  const step = TICKS.find((each) => length / each <= most) ?? Math.ceil(length / most / DAY) * DAY;
  const zone = new Date(end).getTimezoneOffset() * MINUTE;
  const last = Math.floor((end - zone) / step) * step + zone;
  return Array.from({ length: Math.ceil(length / step) }, (_, index) => {
    const time = last - index * step;
    const hours = new Date(time).toTimeString().slice(0, step < MINUTE ? 8 : 5);
    return { time, text: step >= DAY ? day(time) : hours };
  });
}
