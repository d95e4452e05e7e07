// Keeps the page's picture of the cluster, and knows whether that is still current.

import { explain } from "../shared/format.js";
import { ask, Refusal, serverNow } from "../shared/http.js";

/** @import { Change, Demo, Status } from "./model.js" */

const POLL_MS = 1000;
/** A storm of changes makes the page ask no more often than this. */
const PACE_MS = 100;
/** An answer to a question older than this is not shown as current. */
const FRESH_MS = 3000;
/** A large cluster may be slow to report. That is shown as stale, and still awaited. */
const PATIENCE_MS = 10_000;
const HISTORY = 500;
export const LISTED = 12;

export class Feed {
  /** @type {Status | null} */
  status = null;
  /** The changes of the election in focus, oldest first. @type {Change[]} */
  history = [];
  /** @type {Demo | null} */
  demo = null;
  /** Why the last question got no answer. */
  trouble = "";
  /** When the status was asked for, by the node's clock. */
  asOf = 0;
  /** Whether the node knows of any election but the one in focus. */
  hasOthers = false;
  search = "";
  /** In the demo, the node whose view the user has picked. */
  viewpoint = "";

  #askedAt = 0;
  #wake = () => {};
  #due = false;
  #historyKey = "";
  #fallback = "default";
  #streamPath = "";
  /** @type {EventSource | null} */
  #stream = null;
  #question = new AbortController();

  /** @param {boolean} isDemo @param {() => void} changed */
  constructor(isDemo, changed) {
    this.isDemo = isDemo;
    this.changed = changed;
  }

  get isCurrent() {
    return !this.trouble && Math.abs(Date.now() - this.#askedAt) < FRESH_MS;
  }

  /** The instant that the page describes. It stands still while the node is lost. */
  get now() {
    return this.isCurrent ? serverNow() : this.asOf;
  }

  /** Where the node's API is. The demo's page shows a healthy node's view, unless told otherwise. */
  get api() {
    if (!this.demo) return "v1";
    const healthy = this.demo.nodes.filter((node) => node.condition === "up").map((node) => node.name);
    const current = this.status?.node ?? "";
    const automatic = healthy.includes(current) ? current : (healthy[0] ?? current);
    return `nodes/${this.viewpoint || automatic || this.demo.nodes[0].name}/v1`;
  }

  get #chosen() {
    return new URLSearchParams(location.hash.slice(1)).get("election");
  }

  /** Asks again as soon as it may. */
  refresh() {
    this.#due = true;
    this.#wake();
  }

  /** Asks again without waiting for an answer that is no longer wanted. */
  restart() {
    this.#question.abort();
    this.refresh();
  }

  async run() {
    addEventListener("hashchange", () => this.restart());
    document.addEventListener("visibilitychange", () => {
      this.changed();
      this.refresh();
    });
    setInterval(this.changed, POLL_MS / 2);
    if (this.isDemo) void this.#watchDemo();
    for (;;) {
      this.#due = false;
      const began = performance.now();
      if (document.hidden) this.#listen("");
      else if (this.demo || !this.isDemo) await this.#update();
      await new Promise((resolve) => setTimeout(resolve, PACE_MS));
      if (this.#due) continue;
      await new Promise((resolve) => {
        this.#wake = () => resolve(null);
        setTimeout(resolve, began + POLL_MS - performance.now());
      });
    }
  }

  /** The demo's buttons must work while the node in view is frozen, so it is asked apart. */
  async #watchDemo() {
    for (;;) {
      if (!document.hidden) await this.updateDemo();
      await new Promise((resolve) => setTimeout(resolve, POLL_MS / 2));
    }
  }

  async updateDemo() {
    const before = this.api;
    try {
      this.demo = await ask("demo", { signal: AbortSignal.timeout(FRESH_MS) });
    } catch {
      this.trouble = "the demo has ended";
    }
    if (this.api !== before) this.restart();
    this.changed();
  }

  async #update() {
    this.#question = new AbortController();
    const signal = AbortSignal.any([this.#question.signal, AbortSignal.timeout(PATIENCE_MS)]);
    const [api, search, askedAt] = [this.api, this.search.trim(), Date.now()];
    const election = this.#chosen ?? this.#fallback;
    try {
      const query = new URLSearchParams({ election, search, limit: String(LISTED) });
      /** @type {Status} */
      const status = await ask(`${api}/status?${query}`, { signal });
      if (!search && this.#fallBack(status)) return;
      const focus = new URLSearchParams({ election });
      const key = [api, election, status.leader, status.token].join();
      if (key !== this.#historyKey || !this.isCurrent) {
        this.#historyKey = key;
        this.history = await ask(`${api}/history?${focus}&limit=${HISTORY}`, { signal });
      }
      this.status = status;
      this.hasOthers = Boolean(search) || status.elections.some((each) => each.election !== election);
      [this.#askedAt, this.asOf, this.trouble] = [askedAt, serverNow() - (Date.now() - askedAt), ""];
      this.#listen(`${api}/events?${focus}`);
    } catch (error) {
      this.#historyKey = "";
      if (this.#question.signal.aborted) return;
      this.trouble = error instanceof Refusal ? explain(error) : "it does not answer";
      this.#listen("");
    }
    this.changed();
  }

  /** Where there is no election called `default`, the page opens on one that exists.
   * @param {Status} status */
  #fallBack(status) {
    const [first] = status.elections;
    if (this.#chosen || status.since_ms !== null || !first || first.election === this.#fallback) return false;
    this.#fallback = first.election;
    this.refresh();
    return true;
  }

  /** The stream only says when to ask again, so a lost event can leave nothing wrong for long.
   * @param {string} path */
  #listen(path) {
    if (path === this.#streamPath) return;
    this.#stream?.close();
    this.#streamPath = path;
    this.#stream = path ? new EventSource(path) : null;
    if (!this.#stream) return;
    this.#stream.onmessage = () => {
      this.#historyKey = "";
      this.refresh();
    };
    this.#stream.onerror = () => {
      this.#historyKey = "";
      this.#listen("");
    };
  }
}
