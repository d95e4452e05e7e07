// The dashboard: one node's view of its cluster.

import { h, mount } from "../shared/dom.js";
import { age, capital, clock, span } from "../shared/format.js";
import { serverNow } from "../shared/http.js";
import { badge, brand, notice } from "../shared/parts.js";
import { faults, viewpoints } from "./demo.js";
import { elections, schedules } from "./elections.js";
import { Feed, LISTED } from "./feed.js";
import { headline, sentence } from "./headline.js";
import { group, members } from "./members.js";
import { Orders } from "./orders.js";
import { timeline } from "./timeline.js";

/** @import { Status } from "./model.js" */

/** What the user has chosen to see. */
export class Page {
  range = Infinity;
  allChanges = false;
  memberSearch = "";
  membersShown = LISTED;
  demoError = "";

  /** @param {Partial<Page>} choices */
  set(choices) {
    Object.assign(this, choices);
    redraw();
  }
}

const redraw = mount(view);
const page = new Page();
const feed = new Feed("demo" in document.documentElement.dataset, redraw);
const orders = new Orders(feed);
redraw();
void feed.run();

function view() {
  const { status, demo, isCurrent } = feed;
  const leads = status?.leader ? `${status.leader} leads` : "Nobody leads";
  // A hidden tab asks nothing, so its title must claim nothing.
  document.title = !status || document.hidden ? "Doyen" : `${isCurrent ? leads : "No contact"} · Doyen`;
  return [
    top(status),
    h(
      "main",
      null,
      contact(status),
      status && headline(status, feed, orders),
      demo && faults(demo, feed, page),
      status && h("div.details", { class: !isCurrent && "stale" }, details(status)),
    ),
    orders.view(status),
  ];
}

/** @param {Status | null} status */
function top(status) {
  const link = feed.isCurrent
    ? badge("good", "check", "Live")
    : status || feed.trouble
      ? badge("bad", "cut", "No contact")
      : badge("plain", "question", "Connecting");
  return h(
    "header.top",
    null,
    brand(feed.isDemo ? "Demo" : "Dashboard"),
    status && h("p.soft.settings", null, `${capital(status.algorithm)} · lease ${span(status.lease_ms)}`),
    h(
      "div.row.push.link",
      null,
      feed.demo ? viewpoints(feed.demo, feed) : status && h("span.soft", null, "Seen from ", h("b", null, status.node)),
      link,
    ),
  );
}

/** @param {Status | null} status */
function contact(status) {
  if (feed.isCurrent || !(status || feed.trouble)) return null;
  const node = feed.viewpoint || (status?.node ?? "the node");
  const cause = h("b", null, `No contact with ${node}: ${feed.trouble || "it has not answered lately"}.`);
  const since = status && ` All below is from ${clock(feed.asOf)}, ${age(serverNow() - feed.asOf)} ago.`;
  return h(
    "div.contact",
    null,
    notice("bad", "cut", cause, h("span", { "aria-live": "off" }, since), " This page keeps trying."),
  );
}

/** @param {Status} status */
function details(status) {
  const warnings = status.warnings.map((warning) => h("li", null, sentence(warning, status)));
  return [
    warnings.length > 0 && notice("warn", "warning", h("ul", { "aria-label": "Warnings" }, warnings)),
    timeline(feed, page),
    members(status, page, orders, feed.isCurrent),
    group(status),
    elections(status, feed),
    schedules(status, feed),
  ];
}
