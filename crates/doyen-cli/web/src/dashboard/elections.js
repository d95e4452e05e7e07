// The other elections, found by search, and this node's schedules.

import { h } from "../shared/dom.js";
import { age, clip, clock, count, figure } from "../shared/format.js";
import { badge, card, table } from "../shared/parts.js";
import { searchBox } from "./members.js";
import { ending, outcome } from "./words.js";

/** @import { Feed } from "./feed.js" */
/** @import { Status } from "./model.js" */

/** @param {string} election @param {Status} status */
function link(election, status) {
  const href = `#${new URLSearchParams({ election })}`;
  return h("a", { href, "aria-current": election === status.election, onclick: () => scrollTo(0, 0) }, election);
}

/** @param {Status} status @param {Feed} feed */
export function elections(status, feed) {
  if (!feed.hasOthers) return null;
  const rows = status.elections.map(({ election, leader, since_ms: since, reason, token }) => [
    link(election, status),
    leader ? badge("lead", "crown", clip(leader, 28)) : badge("bad", "warning", "Nobody"),
    since !== null && age(feed.now - since),
    ending(reason, null),
    token,
  ]);
  const { election_count: total, leaderless_count: vacant } = status;
  const summary = `${count(total, "election")}${feed.search ? " found" : ""}, ${vacant ? figure(vacant) : "none"} without a leader.`;
  const rest =
    total > rows.length ? ` Those without come first; search for any that is not among these ${rows.length}.` : "";
  /** @param {string} text */
  const search = (text) => {
    feed.search = text;
    feed.refresh();
  };
  return card(
    "Elections",
    searchBox("Find an election", feed.search, search),
    rows.length > 0 && table("elections stacked", ["Election", "Leader", "For", "Why it last moved", "Token"], rows),
    h("p.soft.small.more", null, total ? summary + rest : "No election matches."),
  );
}

/** @param {Status} status @param {Feed} feed */
export function schedules(status, feed) {
  const rows = status.jobs.flatMap(({ election, health, schedule }) => {
    if (!schedule) return [];
    const { last, next_ms: next } = schedule;
    const lastRun = last ? [outcome(last.outcome), h("time.soft", null, clock(last.slot_ms))] : "Not run yet";
    const nextRun = next === null ? "Never" : `in ${age(next - feed.now)}, at ${clock(next)}`;
    return [[link(election, status), lastRun, nextRun, health]];
  });
  const note =
    status.election_count > status.elections.length && h("span.soft.small", null, "Of the elections listed above");
  return (
    rows.length > 0 &&
    card("Schedules", note, table("schedules stacked", ["Election", "Last run", "Next run", "Remarks"], rows))
  );
}
