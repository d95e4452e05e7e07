// A run leaves the page as an address or as a scenario file, and comes back the same ways.

import { h, typed } from "../shared/dom.js";
import { button, dialog, notice } from "../shared/parts.js";
import { BEFORE } from "./time.js";

/** @import { Player, Reel } from "./player.js" */

export class Sharing {
  /** @type {"link" | "scenario" | null} */
  #open = null;
  #text = "";
  #isCopied = false;

  /** @param {Player} player */
  constructor(player) {
    this.player = player;
  }

  /** @param {"link" | "scenario" | null} what @param {string} text */
  #show(what, text) {
    [this.#open, this.#text, this.#isCopied, this.player.error] = [what, text, false, ""];
    this.player.pause();
  }

  #close = () => this.#show(null, "");

  get isOpen() {
    return this.#open !== null;
  }

  /** @param {Reel} reel */
  buttons({ replay }) {
    const { player } = this;
    return h(
      "div.row.push",
      null,
      button("file", "Scenario", { onclick: () => this.#show("scenario", replay.scenario) }),
      player.isLive && button("link", "Share", { onclick: () => this.#show("link", player.address(player.time)) }),
    );
  }

  view() {
    const content = this.#open && (this.#open === "link" ? this.#link() : this.#scenario());
    return dialog({ class: "wide", "aria-labelledby": "sharing" }, content, this.#close);
  }

  #link() {
    const copy = async () => {
      this.#isCopied = await navigator.clipboard.writeText(this.#text).then(
        () => true,
        () => false,
      );
      this.player.changed();
    };
    return h(
      "section",
      null,
      h("h2", { id: "sharing" }, "Share this instant"),
      h(
        "p.soft",
        null,
        "The address holds the whole run. It opens for anyone who has started ",
        h("code", null, "doyen sim play"),
        ".",
      ),
      h("input", {
        readonly: true,
        "aria-label": "Address",
        value: this.#text,
        onfocus: (/** @type {any} */ event) => event.target.select(),
      }),
      h(
        "footer.row",
        null,
        button(null, "Close", { onclick: this.#close }),
        button(this.#isCopied ? "check" : "link", this.#isCopied ? "Copied" : "Copy", {
          class: "primary",
          onclick: copy,
        }),
      ),
    );
  }

  #scenario() {
    const { player } = this;
    const run = async () => {
      if (await player.load({ scenario: this.#text, compare: player.isComparing }, null, BEFORE)) this.#close();
    };
    /** @param {Event} event */
    const read = async (event) => {
      const field = /** @type {HTMLInputElement} */ (event.target);
      const text = await field.files?.[0]?.text();
      field.value = "";
      if (text !== undefined) this.#show("scenario", text);
    };
    const save = () => {
      const href = URL.createObjectURL(new Blob([this.#text], { type: "text/plain" }));
      Object.assign(document.createElement("a"), { href, download: "playground.scenario" }).click();
      URL.revokeObjectURL(href);
    };
    const oninput = (/** @type {Event} */ event) => (this.#text = typed(event));
    return h(
      "div",
      null,
      h("h2", { id: "sharing" }, "Scenario"),
      h(
        "p.soft",
        null,
        "This text is the whole run. ",
        h("code", null, "doyen sim run FILE"),
        " plays it in a terminal.",
      ),
      h("textarea", {
        rows: 14,
        spellcheck: "false",
        readonly: !player.isLive,
        "aria-labelledby": "sharing",
        value: this.#text,
        oninput,
      }),
      player.error && notice("bad", "warning", h("pre", null, player.error)),
      h(
        "footer.row",
        null,
        h("input", { type: "file", id: "file", hidden: true, onchange: read }),
        player.isLive && button(null, "Open…", { onclick: () => document.getElementById("file")?.click() }),
        button(null, "Save", { onclick: save }),
        button(null, "Close", { class: "push", onclick: this.#close }),
        player.isLive && button("play", "Run", { class: "primary", onclick: run }),
      ),
    );
  }
}
