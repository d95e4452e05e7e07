// Transfer and drain: each is confirmed in a dialog, which asks for the token.

import { h, typed } from "../shared/dom.js";
import { capital } from "../shared/format.js";
import { ask, Refusal } from "../shared/http.js";
import { button, dialog, notice } from "../shared/parts.js";

/** @import { Feed } from "./feed.js" */
/** @import { Status } from "./model.js" */
/** @typedef {keyof typeof EFFECTS} Kind */
/** @typedef {{kind: Kind, subject: string, to: string, busy: boolean, error: string}} Order */

const EFFECTS = {
  transfer: "The leader stops its job once its successor is ready to start.",
  drain: "It hands over all that it leads, and leads nothing until it is undrained, even across restarts.",
  undrain: "It may lead again.",
};

export class Orders {
  /** @type {Order | null} */
  #order = null;
  /** Kept until the page closes, and never stored. */
  #token = "";

  /** @param {Feed} feed */
  constructor(feed) {
    this.feed = feed;
  }

  /** @param {Kind} kind @param {string} subject an election, or a member */
  open(kind, subject) {
    this.#order = { kind, subject, to: "", busy: false, error: "" };
    this.feed.changed();
  }

  #close = () => {
    this.#order = null;
    this.feed.changed();
  };

  /** @param {Order} order */
  async #send(order) {
    const { kind, subject, to } = order;
    const query = to ? `?${new URLSearchParams({ to })}` : "";
    const path = `${this.feed.api}/${kind === "transfer" ? "elections" : "members"}/${subject}/${kind}${query}`;
    [order.busy, order.error] = [true, ""];
    this.feed.changed();
    try {
      await ask(path, { method: "POST", headers: { authorization: `Bearer ${this.#token.trim()}` } });
      if (this.#order === order) this.#order = null;
    } catch (error) {
      if (!(error instanceof Refusal)) order.error = "No answer came. The order may or may not have been carried out.";
      else order.error = error.status === 401 ? "That is not this node’s token." : capital(error.message);
    }
    order.busy = false;
    this.feed.refresh();
    this.feed.changed();
  }

  /** @param {Status | null} status */
  view(status) {
    return dialog(
      { "aria-labelledby": "order" },
      this.#order && status && this.#form(this.#order, status),
      this.#close,
    );
  }

  /** @param {Order} order @param {Status} status */
  #form(order, status) {
    const { kind, subject, busy, error } = order;
    const able = status.members.filter(
      (member) => member.health === "up" && !member.hindrance && member.name !== status.leader,
    );
    // A successor that falls ill stays chosen, so that the order is refused and not redirected.
    const names = new Set([...able.map((member) => member.name), order.to].filter(Boolean));
    const options = ["", ...[...names].sort(new Intl.Collator("en", { numeric: true }).compare)].map((name) =>
      h("option", { value: name, selected: name === order.to }, name || "The best other candidate"),
    );
    const successor = h("select", { onchange: (/** @type {Event} */ event) => (order.to = typed(event)) }, options);
    const oninput = (/** @type {Event} */ event) => (this.#token = typed(event));
    const token = h("input", {
      type: "password",
      required: true,
      autocomplete: "off",
      pattern: "[ -~]+",
      value: this.#token,
      oninput,
    });
    /** @param {Event} event */
    const onsubmit = (event) => {
      event.preventDefault();
      void this.#send(order);
    };
    return h(
      "form",
      { onsubmit },
      h("h2", { id: "order" }, `${capital(kind)} ${kind === "transfer" ? "the election " : ""}${subject}?`),
      h("p.soft", null, EFFECTS[kind]),
      kind === "transfer" && h("label", null, "To", successor),
      !this.feed.isDemo &&
        h("label", null, "Access token", token, h("span.soft.small", null, "The text in this node’s http-token-file")),
      error && notice("bad", "warning", error),
      h(
        "footer.row",
        null,
        button(null, busy ? "Close" : "Cancel", { onclick: this.#close }),
        h(
          "button.primary",
          { disabled: busy || !this.feed.isCurrent },
          busy ? "Waiting for the cluster…" : capital(kind),
        ),
      ),
    );
  }
}
