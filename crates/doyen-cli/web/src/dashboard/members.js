// The members, with the troubled ones first, and this node's Invitation group.

import { h, typed } from "../shared/dom.js";
import { age, capital, count, figure, list, span } from "../shared/format.js";
import { badge, button, card, table } from "../shared/parts.js";
import { LISTED } from "./feed.js";
import { health, isDown } from "./words.js";

/** @import { Member, Status } from "./model.js" */
/** @import { Orders } from "./orders.js" */
/** @import { Page } from "./main.js" */

/** @type {Record<string, string | undefined>} */
const STANDINGS = {
  founding: "Waits to found the cluster",
  joining: "Has no stored state, and is joining",
  quiet: "Has just started, and cannot vote yet",
};

/** @param {Member} member @param {Set<string>} down those whom nobody need be said to miss */
function remarks(member, down) {
  if (isDown(member)) {
    const heard = member.last_heard_ms === null ? "Never heard from" : `Last heard ${age(member.last_heard_ms)} ago`;
    return member.problem ? [capital(member.problem), heard] : [heard];
  }
  const unheard = member.cannot_reach.filter((name) => !down.has(name));
  const all = [
    member.note && capital(member.note),
    STANDINGS[member.standing ?? ""],
    member.cannot_lead && member.hindrance !== "witness" && `Cannot lead: ${member.cannot_lead}`,
    unheard.length > 0 && `Cannot hear ${list(unheard)}`,
    ...member.mismatches.map(capital),
  ];
  return all.filter((remark) => typeof remark === "string");
}

/** @param {string} label @param {string} value @param {(text: string) => void} search */
export const searchBox = (label, value, search) =>
  h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    value,
    oninput: (/** @type {Event} */ event) => search(typed(event)),
  });

/** @param {Status} status @param {Page} page @param {Orders} orders @param {boolean} isCurrent */
export function members(status, page, orders, isCurrent) {
  const down = new Set(status.members.filter(isDown).map(({ name }) => name));
  const isLarge = status.members.length > LISTED;
  const wanted = page.memberSearch.trim().toLowerCase();
  const found = status.members.filter(({ name, address }) => `${name} ${address}`.toLowerCase().includes(wanted));
  /** @param {Member} member */
  const urgency = (member) =>
    isDown(member) ? 0 : member.name === status.leader ? 1 : remarks(member, down).length ? 2 : 3;
  // A short list keeps its order, so that a row never moves from under the pointer.
  if (isLarge) found.sort((one, other) => urgency(one) - urgency(other));
  found.sort((one, other) => Number(other.name.toLowerCase() === wanted) - Number(one.name.toLowerCase() === wanted));
  const rows = found
    .slice(0, page.membersShown)
    .map((member) => row(member, remarks(member, down), status, orders, isCurrent));
  const votes =
    status.quorum === "none"
      ? "No quorum: each partition has a leader"
      : `A lease needs ${status.majority} of ${count(status.voters, "voter")}`;
  const onclick = () => page.set({ membersShown: page.membersShown + 4 * LISTED });
  return card(
    "Members",
    isLarge
      ? searchBox("Find a member", page.memberSearch, (memberSearch) => page.set({ memberSearch }))
      : h("span.soft.small", null, votes),
    rows.length
      ? table("members stacked", ["Name", "Health", "Remarks", "Role", "Address", "Round trip", "Order"], rows)
      : h("p.soft", null, "No member matches."),
    rows.length < found.length &&
      h(
        "div.row.more",
        null,
        button(null, "Show more", { onclick }),
        h("span.soft.small", null, `${rows.length} of ${figure(found.length)}, the troubled first. ${votes}.`),
      ),
  );
}

/** @param {Member} member @param {string[]} notes @param {Status} status @param {Orders} orders @param {boolean} isCurrent */
function row(member, notes, status, orders, isCurrent) {
  const { name, role, priority, round_trip_ms: roundTrip } = member;
  const order = member.hindrance === "drained" ? "undrain" : "drain";
  const props = { class: "quiet", "aria-label": `${capital(order)} ${name}`, disabled: !isCurrent || isDown(member) };
  return [
    [
      h("b", { title: member.version && `Doyen ${member.version}` }, name),
      name === status.leader && badge("lead", "crown", isCurrent ? "leads" : "led"),
    ],
    badge(...health(member)),
    notes.map((remark) => h("div", null, remark)),
    capital(role.replace("_", "-")) + (priority ? `, priority ${priority}` : ""),
    member.address,
    name === status.node ? "this node" : roundTrip !== null && span(roundTrip),
    role !== "witness" && button(null, `${capital(order)}…`, { ...props, onclick: () => orders.open(order, name) }),
  ];
}

/** @param {Status} status */
export function group({ group, members, node }) {
  if (!group) return null;
  const inside = new Set(group.members);
  const outside = members.map((member) => member.name).filter((name) => !inside.has(name));
  /** @param {string} label @param {string[]} names */
  const chips = (label, names) => {
    const shown = names.slice(0, 2 * LISTED).map((name) => h("li", null, name));
    const rest = names.length > shown.length && h("li", null, `and ${figure(names.length - shown.length)} more`);
    return (
      names.length > 0 &&
      h("div.row", null, h("span.soft", null, label), h("ul.row.chips", { "aria-label": label }, shown, rest))
    );
  };
  return card(
    "Invitation group",
    h("span.soft.small", null, "A node knows only its own group"),
    h(
      "div.stack",
      null,
      h(
        "p",
        null,
        `${node} is in group `,
        h("b", null, group.id),
        ", which ",
        h("b", null, group.coordinator),
        " coordinates.",
      ),
      chips("Inside", group.members),
      chips("Outside", outside),
    ),
  );
}
