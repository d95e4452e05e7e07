// The buttons that break the demo's real nodes, and what each failover cost.

import { h, typed } from "../shared/dom.js";
import { capital, explain, span } from "../shared/format.js";
import { ask } from "../shared/http.js";
import { badge, button, card, notice } from "../shared/parts.js";

/** @import { Feed } from "./feed.js" */
/** @import { Demo } from "./model.js" */
/** @import { Page } from "./main.js" */
/** @import { Icon, Tone } from "../shared/parts.js" */

/** @type {[string, Icon, string][]} */
const ACTIONS = [
  ["kill", "cross", "Kill"],
  ["freeze", "pause", "Freeze"],
  ["cut", "cut", "Cut off"],
  ["revive", "revive", "Revive"],
];

/** @type {Record<string, [Tone, Icon] | undefined>} */
const CONDITIONS = { up: ["plain", "check"], frozen: ["bad", "pause"], cut_off: ["bad", "cut"] };

/** @param {Demo} demo @param {Feed} feed @param {Page} page */
export function faults(demo, feed, page) {
  /** @param {string} name @param {string} action */
  const apply = async (name, action) => {
    const demoError = await ask(`nodes/${name}/faults/${action}`, { method: "POST" }).then(() => "", explain);
    page.set({ demoError });
    await feed.updateDemo();
    feed.refresh();
  };
  const nodes = demo.nodes.map(({ name, condition, working }) => {
    const [tone, symbol] = CONDITIONS[condition] ?? ["bad", "cross"];
    const isUp = condition === "up";
    const state =
      isUp && working
        ? badge("lead", "crown", "Runs the job")
        : badge(tone, symbol, isUp ? "Stands by" : capital(condition.replace("_", " ")));
    const buttons = ACTIONS.map(([action, icon, text]) =>
      button(icon, text, {
        "aria-label": `${text} ${name}`,
        disabled: isUp === (action === "revive"),
        onclick: () => apply(name, action),
      }),
    );
    return h(
      "li",
      { class: working && "working" },
      h("div.row.small", null, h("b", null, name), state),
      h("div.buttons", null, buttons),
    );
  });
  return card(
    "Break something",
    h("span.soft.small", { role: "status" }, measured(demo)),
    h("ul.faults", null, nodes),
    page.demoError && h("div.more", null, notice("bad", "warning", page.demoError)),
  );
}

/** @param {Demo} demo */
function measured({ failovers }) {
  const last = failovers.findLast(({ settled }) => settled);
  if (!last) return "These are real processes on this machine, and one of them runs a real job.";
  const overlap = last.overlap_ms > 0 ? `an overlap of ${span(last.overlap_ms)}` : "no overlap";
  return [
    `The job moved from ${last.from} to ${last.to} in `,
    h("b", null, span(last.takeover_ms)),
    ", with ",
    h("b", null, overlap),
    ".",
  ];
}

/** @param {Demo} demo @param {Feed} feed */
export function viewpoints(demo, feed) {
  /** @param {Event} event */
  const onchange = (event) => {
    feed.viewpoint = typed(event);
    feed.restart();
  };
  const options = demo.nodes.map(({ name }) => h("option", { value: name }, name));
  return h(
    "label.row.soft",
    null,
    "Seen from",
    h("select", { onchange }, h("option", { value: "" }, "a healthy node"), options),
  );
}
