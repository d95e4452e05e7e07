// Numbers, times and lists, as people say them.

const figures = new Intl.NumberFormat("en");
const lists = new Intl.ListFormat("en-GB");
const times = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const days = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

/** @param {number} value */
export const figure = (value) => figures.format(value);

/** @param {number} value @param {string} noun */
export const count = (value, noun) => `${figure(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {(string | number)[]} items */
export const list = (items) => lists.format(items.map(String));

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} text @param {number} most */
export const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** A measured length of time, to three figures. @param {number} ms */
export function span(ms) {
  if (ms >= 60_000) return age(ms);
  const [value, unit] = ms < 999.5 ? [ms, "ms"] : [ms / 1000, "s"];
  return `${Number(value.toPrecision(value < 1 ? 2 : 3))} ${unit}`;
}

/** A length of time in whole units. @param {number} ms */
export function age(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (seconds < 60) return `${seconds} s`;
  if (minutes < 60) return `${minutes} min`;
  if (hours < 24) return `${hours} h ${minutes % 60} min`;
  return `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/** @param {number} at milliseconds since 1970 */
export const day = (at) => days.format(at);

/** The local time, with the day unless it is today. @param {number} at milliseconds since 1970 */
export function clock(at) {
  const today = new Date(at).toDateString() === new Date().toDateString();
  return today ? times.format(at) : `${day(at)}, ${times.format(at)}`;
}

/** @param {unknown} error */
export const explain = (error) => (error instanceof Error ? error.message : String(error));
