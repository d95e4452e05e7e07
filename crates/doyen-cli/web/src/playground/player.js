// The run that is shown, the instant within it, and the ways to get another.

import { explain } from "../shared/format.js";
import { ask, Refusal } from "../shared/http.js";
import { BEFORE, Scale } from "./time.js";

/** @import { Lesson, Replay, Request } from "./model.js" */
/** @typedef {{replay: Replay, scale: Scale, lesson: string | null}} Reel */

const BEAT_MS = 900;

const mayAutoplay = () => !matchMedia("(prefers-reduced-motion)").matches;

export class Player {
  /** @type {Reel | null} */
  reel = null;
  /** @type {Lesson[]} */
  lessons = [];
  /** What to go back to, and to which instant. @type {[Reel, number][]} */
  earlier = [];
  time = BEFORE;
  playing = false;
  speed = 1;
  /** Whether heartbeats, greetings and acknowledgements are drawn. */
  routine = false;
  error = "";

  #requests = 0;
  #frame = 0;

  /** @param {boolean} isLive whether a simulator is there to ask @param {() => void} changed */
  constructor(isLive, changed) {
    this.isLive = isLive;
    this.changed = changed;
  }

  get isComparing() {
    return (this.reel?.replay.runs.length ?? 0) > 1;
  }

  get isAtEnd() {
    return this.time === this.reel?.scale.end;
  }

  /** @param {Replay} replay @param {string | null} lesson the lesson that it is, unchanged @param {number} time */
  show(replay, lesson, time) {
    this.reel = { replay, lesson, scale: new Scale(replay.runs, this.routine) };
    this.error = "";
    if (this.isLive) history.replaceState(null, "", this.address());
    this.seek(time);
  }

  /** An address that opens this run. @param {number} [time] */
  address(time = BEFORE) {
    const { lesson, replay } = /** @type {Reel} */ (this.reel);
    const parts = new URLSearchParams(lesson ? { lesson } : { scenario: replay.scenario });
    if (this.isComparing) parts.set("compare", "yes");
    if (time >= 0) parts.set("at", String(time));
    return new URL(`#${parts}`, location.href).href;
  }

  /** Opens what the page's address names, or else the first lesson. */
  async follow() {
    const parts = new URLSearchParams(location.hash.slice(1));
    const [scenario, compare, name] = [parts.get("scenario"), parts.has("compare"), parts.get("lesson")];
    const lesson = this.lessons.find((each) => each.name === name);
    const time = Number(parts.get("at") ?? BEFORE) || (parts.has("at") ? 0 : BEFORE);
    if (lesson && (await this.load({ scenario: lesson.scenario, compare }, lesson.name, time))) return;
    if (scenario && (await this.load({ scenario, compare }, null, time))) return;
    const error = name && !lesson ? `There is no lesson called ${name}.` : this.error;
    const [first] = this.lessons;
    if (!this.reel && first) await this.load({ scenario: first.scenario, compare: false }, first.name, BEFORE);
    this.error = error;
    this.changed();
  }

  /**
   * Has the simulator run a scenario. If it refuses, what is shown stays.
   * @param {Request} request @param {string | null} lesson @param {number} time
   */
  async load(request, lesson, time) {
    const number = ++this.#requests;
    this.pause();
    try {
      const headers = { "content-type": "application/json" };
      /** @type {Replay} */
      const replay = await ask("run", { method: "POST", headers, body: JSON.stringify(request) });
      if (number !== this.#requests) return false;
      if (this.reel) this.earlier = [...this.earlier.slice(-19), [this.reel, this.time]];
      this.show(replay, lesson, replay.branched_at ?? time);
      return true;
    } catch (error) {
      if (number !== this.#requests) return false;
      this.error =
        error instanceof Refusal ? explain(error) : "The simulator does not answer. Is doyen sim play still running?";
      this.changed();
      return false;
    }
  }

  /** @param {Lesson} lesson */
  async teach({ name, scenario }) {
    const loaded = await this.load({ scenario, compare: this.isComparing }, name, BEFORE);
    if (loaded && mayAutoplay()) this.play();
  }

  /** Runs the scenario again with a difference, and plays on if it was playing.
   * @param {Partial<Request>} change */
  async change(change, playOn = this.playing) {
    const { replay, lesson } = /** @type {Reel} */ (this.reel);
    const [{ algorithm, quorum }] = replay.runs;
    const isSame =
      !change.branch && (change.quorum ?? quorum) === quorum && (change.algorithm ?? algorithm) === algorithm;
    const request = { scenario: replay.scenario, compare: this.isComparing, ...change };
    const loaded = await this.load(
      request,
      isSame && !(this.isComparing && change.algorithm) ? lesson : null,
      this.time,
    );
    if (loaded && playOn && !this.isAtEnd) this.play();
  }

  /** Branches: this happens now, in place of all that the scenario had still in store.
   * @param {string} action a line of a scenario @param {boolean} [playOn] */
  act(action, playOn = this.playing) {
    const isIdle = this.isAtEnd || this.time === BEFORE;
    return this.change({ branch: { at: this.time, action } }, playOn || (isIdle && mayAutoplay()));
  }

  undo() {
    const [reel, time] = /** @type {[Reel, number]} */ (this.earlier.pop());
    this.#requests++;
    this.show(reel.replay, reel.lesson, time);
  }

  /** @param {boolean} routine */
  showRoutine(routine) {
    const reel = /** @type {Reel} */ (this.reel);
    this.routine = routine;
    reel.scale = new Scale(reel.replay.runs, routine);
    this.changed();
  }

  /** @param {number} time */
  seek(time) {
    this.time = Math.max(BEFORE, Math.min(time, this.reel?.scale.end ?? 0));
    this.pause();
  }

  /** @param {1 | -1} direction */
  step(direction) {
    const { scale } = /** @type {Reel} */ (this.reel);
    this.seek(direction > 0 ? scale.stepAfter(this.time) : scale.stepBefore(this.time));
  }

  pause() {
    cancelAnimationFrame(this.#frame);
    this.playing = false;
    this.changed();
  }

  toggle() {
    if (this.playing) this.pause();
    else this.play();
  }

  play() {
    this.seek(this.isAtEnd ? BEFORE : this.time);
    this.playing = true;
    let last = performance.now();
    const advance = () => {
      const { scale } = /** @type {Reel} */ (this.reel);
      // A tab that was hidden goes on from where it was.
      const elapsed = Math.min(performance.now() - last, 250);
      last = performance.now();
      this.time = scale.time(scale.beat(this.time) + (elapsed * this.speed) / BEAT_MS);
      this.playing = !this.isAtEnd;
      if (this.playing) this.#frame = requestAnimationFrame(advance);
      this.changed();
    };
    this.#frame = requestAnimationFrame(advance);
  }
}
