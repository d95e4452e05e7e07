// A message takes a thousandth of a lease, so no even speed shows both. The playground therefore
// counts in beats: a message's flight is one beat, and a quiet stretch only a few.

/** @import { Message, Run } from "./model.js" */

/** A time before anything has happened. */
export const BEFORE = -1;

/** How many of the items, which are in order, have happened by this time.
 * @template T @param {T[]} items @param {(item: T) => number} timeOf @param {number} time */
export function countUntil(items, timeOf, time) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (timeOf(items[middle]) <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {number[]} from @param {number[]} to @param {number} value */
function convert(from, to, value) {
  const index = countUntil(from, Number, value) - 1;
  if (index < 0) return to[0];
  if (index === from.length - 1) return to[index];
  return to[index] + ((to[index + 1] - to[index]) * (value - from[index])) / (from[index + 1] - from[index]);
}

/** @param {number[]} times */
const inOrder = (times) => [...new Set(times)].sort((one, other) => one - other);

/** @param {Message} message @param {boolean} routine whether heartbeats and the like are shown */
export const isShown = (message, routine) => routine || message.class !== "routine";

/** One scale for all the runs that are shown together. */
export class Scale {
  /** @param {Run[]} runs @param {boolean} routine */
  constructor(runs, routine) {
    const messages = runs.flatMap((run) => run.messages).filter((message) => isShown(message, routine));
    const flights = messages.filter(({ fate }) => fate === "delivered").map(({ sent, ended }) => ended - sent);
    const flight = flights.sort((one, other) => one - other)[flights.length >> 1] || runs[0].lease / 100;
    this.end = Math.max(...runs.map((run) => run.end));
    /** The instants that have something to tell, and the two ends. */
    this.steps = inOrder([BEFORE, this.end, ...runs.flatMap((run) => run.story.map(({ at }) => at))]);
    this.times = inOrder([
      0,
      ...this.steps,
      ...messages.flatMap(({ sent, ended }) => [sent, Math.min(ended, this.end)]),
    ]);
    let beat = 0;
    this.beats = this.times.map((time, index) => {
      const wait = index ? time - this.times[index - 1] : 0;
      return (beat += time === 0 ? 1 : Math.min(wait / flight, 1) + 2 * Math.log1p((2 * wait) / runs[0].lease));
    });
    this.length = beat;
  }

  /** @param {number} time */
  beat(time) {
    return convert(this.times, this.beats, time);
  }

  /** @param {number} beat */
  time(beat) {
    return convert(this.beats, this.times, beat);
  }

  /** @param {number} time */
  stepAfter(time) {
    return this.steps[countUntil(this.steps, Number, time)] ?? this.end;
  }

  /** @param {number} time */
  stepBefore(time) {
    return this.steps.findLast((step) => step < time) ?? BEFORE;
  }
}

const tenths = new Intl.NumberFormat("en", { minimumFractionDigits: 1, maximumFractionDigits: 1 });

/** A time of the run. @param {number} time */
export const stamp = (time) => (time < 0 ? "Start" : `${tenths.format(time)} ms`);
