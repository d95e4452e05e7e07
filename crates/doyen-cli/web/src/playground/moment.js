// Looks one instant up in a run. It decides nothing: the simulator has.

import { countUntil } from "./time.js";

/** @import { NodeState, Run } from "./model.js" */
/** @typedef {NodeState & {node: number, timer: number | null}} Standing */
/** @typedef {ReturnType<typeof moment>} Moment */

/** @param {{at: number}} item */
const timeOf = (item) => item.at;

/** @param {Run} run @param {number} time */
export function moment(run, time) {
  const nodes = run.nodes.map((node, index) => standing(node, run.states[index], time));
  const { cuts } = run.networks[countUntil(run.networks, timeOf, time) - 1];
  const severed = new Set(cuts.map(String));
  const sent = run.messages.slice(
    0,
    countUntil(run.messages, (message) => message.sent, time),
  );
  return {
    run,
    time,
    nodes,
    sent,
    leaders: nodes.filter((node) => node.leads),
    hasCuts: cuts.length > 0,
    /** @param {number} from @param {number} to */
    isCut: (from, to) => severed.has(`${from},${to}`),
  };
}

/** @param {number} node @param {NodeState[]} states @param {number} time @returns {Standing} */
function standing(node, states, time) {
  let index = countUntil(states, timeOf, time) - 1;
  const state = states[index];
  const { until } = state;
  if (until === null || until <= time || state.life === "down") return { ...state, node, until: null, timer: null };
  while (states[index - 1]?.until === until) index--;
  return { ...state, node, timer: (until - time) / (until - states[index].at) };
}

/** @param {Standing} node */
export function activity({ life, leads, activity, follows }) {
  if (life === "down") return "down";
  if (life === "paused") return leads ? "paused, its job still running" : "paused";
  return activity ?? (follows === null ? "knows no leader" : `following ${follows}`);
}
