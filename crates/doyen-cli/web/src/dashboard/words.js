// What the API's fixed words mean.

import { badge } from "../shared/parts.js";

/** @import { Change, LeaderChange, Member, Run } from "./model.js" */
/** @import { Icon, Tone } from "../shared/parts.js" */

/** @type {Record<string, string>} */
const REASONS = {
  silent: "fell silent",
  lost_majority: "lost its majority",
  node_died: "died, and its guard stopped the job",
  resigned: "resigned",
  shutdown: "shut down",
  job_exited: "saw its job exit",
  unhealthy: "was unhealthy",
  drained: "was drained",
  transferred: "handed over on an operator’s order",
  preempted: "yielded to a higher priority",
  outranked: "met a higher leader",
  removed: "was removed from the cluster",
};

/** Why a leadership ended. @param {string} reason @param {string | null | undefined} previous */
export function ending(reason, previous) {
  if (reason === "started") return "No earlier leader is known";
  return `${previous ?? "The last leader"} ${REASONS[reason] ?? reason}`;
}

/** @param {Change} change @returns {change is LeaderChange} */
export const isMove = (change) => change.kind === "leader";

/** @type {Record<Member["health"], [Tone, Icon, string]>} */
const HEALTH = {
  up: ["good", "check", "Up"],
  unreachable: ["bad", "cross", "Unreachable"],
  wrong_key: ["bad", "cross", "Wrong key"],
  unresolved: ["bad", "cross", "Unresolved"],
  unknown: ["plain", "question", "Not asked yet"],
};

/** @param {Member} member */
export const isDown = (member) => member.health !== "up" && member.health !== "unknown";

/** What holds back a member that answers, if anything does. @param {Member} member */
export function ailment(member) {
  if (member.health !== "up") return null;
  if (member.hindrance === "drained") return "Drained";
  if (member.note?.startsWith("unhealthy")) return "Unhealthy";
  return member.hindrance && member.hindrance !== "witness" ? "Cannot lead" : null;
}

/** @param {Member} member @returns {[Tone, Icon, string]} */
export function health(member) {
  const word = ailment(member);
  return word ? ["warn", "warning", word] : HEALTH[member.health];
}

/** @type {Record<Run["outcome"], [Tone, Icon, string]>} */
const OUTCOMES = {
  started: ["plain", "play", "Started"],
  succeeded: ["good", "check", "Succeeded"],
  failed: ["bad", "cross", "Failed"],
  interrupted: ["warn", "warning", "Interrupted"],
  missed: ["warn", "minus", "Missed"],
};

/** @param {Run["outcome"]} word */
export const outcome = (word) => badge(...OUTCOMES[word]);
