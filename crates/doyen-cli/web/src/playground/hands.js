// How the user breaks things: a node's menu, a click on a link, and a line across the ring.

import { h } from "../shared/dom.js";
import { capital, list } from "../shared/format.js";
import { button, dialog } from "../shared/parts.js";
import { distance } from "../shared/ring.js";
import { activity } from "./moment.js";

/** @import { Point } from "../shared/ring.js" */
/** @import { Moment } from "./moment.js" */
/** @import { Player } from "./player.js" */

/** A shorter drag is a click. */
const SHORTEST_STROKE = 50;

export class Hands {
  /** @type {{node: number, now: Moment, at: Point, wasPlaying: boolean} | null} */
  menu = null;
  /** While a partition is being chosen, the nodes of one side. @type {Set<number> | null} */
  side = null;
  /** @type {{algorithm: string, from: Point, to: Point} | null} */
  stroke = null;

  /** @param {Player} player */
  constructor(player) {
    this.player = player;
  }

  /** @param {number} node @param {Moment} now @param {Event} event */
  touchNode(node, now, event) {
    if (this.side) {
      if (!this.side.delete(node)) this.side.add(node);
    } else {
      const { right, top } = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
      this.menu = { node, now, at: { x: right, y: top }, wasPlaying: this.player.playing };
    }
    this.player.pause();
  }

  /** @param {number} one @param {number} other @param {Moment} now */
  touchLink(one, other, now) {
    if (!this.side) void this.player.act(toggleLink(one, other, now));
  }

  /** @param {number[]} side @param {number[]} nodes */
  #split(side, nodes) {
    const rest = nodes.filter((node) => !side.includes(node));
    if (!side.length || !rest.length) return;
    this.side = null;
    void this.player.act(`partition ${side} | ${rest}`);
  }

  /**
   * What a ring needs so that a line can be drawn across it.
   * @param {Moment} now @param {(node: number) => Point} at
   */
  drawing({ run }, at) {
    /** @param {PointerEvent} event */
    const where = (event) => {
      const matrix = /** @type {SVGSVGElement} */ (event.currentTarget).getScreenCTM()?.inverse();
      return new DOMPoint(event.clientX, event.clientY).matrixTransform(matrix);
    };
    const drop = () => {
      this.stroke = null;
      this.player.changed();
    };
    return {
      onpointerdown: (/** @type {PointerEvent} */ event) => {
        if (event.button === 0) this.stroke = { algorithm: run.algorithm, from: where(event), to: where(event) };
      },
      onpointermove: (/** @type {PointerEvent} */ event) => {
        if (!event.buttons) this.stroke = null;
        if (this.stroke?.algorithm !== run.algorithm) return;
        this.stroke.to = where(event);
        if (this.isDrawing) /** @type {Element} */ (event.currentTarget).setPointerCapture(event.pointerId);
        this.player.changed();
      },
      onpointerup: () => {
        if (this.isDrawing)
          this.#split(
            run.nodes.filter((node) => this.isChosen(node, at(node))),
            run.nodes,
          );
        drop();
      },
      onpointercancel: drop,
    };
  }

  get isDrawing() {
    return this.stroke !== null && distance(this.stroke.from, this.stroke.to) > SHORTEST_STROKE;
  }

  /** Whether a node is on the chosen side of the partition to be. @param {number} node @param {Point} at */
  isChosen(node, at) {
    if (!this.stroke || !this.isDrawing) return this.side?.has(node) ?? false;
    const { from, to } = this.stroke;
    return (to.x - from.x) * (at.y - from.y) > (to.y - from.y) * (at.x - from.x);
  }

  /** @param {Moment[]} moments */
  tools(moments) {
    const { player, side } = this;
    const { nodes } = moments[0].run;
    /** @param {Set<number> | null} chosen */
    const choose = (chosen) => {
      this.side = chosen;
      player.pause();
    };
    const chosen = nodes.filter((node) => side?.has(node));
    const hint = !side
      ? "Click a node or a link, or drag a line across the ring."
      : chosen.length
        ? `On one side: ${list(chosen)}.`
        : "Draw a line across the ring, or pick the nodes of one side.";
    const buttons = side
      ? [
          button(null, "Cancel", { onclick: () => choose(null) }),
          button("split", "Split", {
            class: "primary",
            disabled: chosen.length % nodes.length === 0,
            onclick: () => this.#split(chosen, nodes),
          }),
        ]
      : [
          button("split", "Partition", { onclick: () => choose(new Set()) }),
          button("link", "Heal", { disabled: !moments.some((now) => now.hasCuts), onclick: () => player.act("heal") }),
          button("undo", "Undo", { disabled: !player.earlier.length, onclick: () => player.undo() }),
        ];
    return h("div.tools.row", null, h("span.soft.small", null, hint), h("div.row.push", null, buttons));
  }

  view() {
    const { menu, player } = this;
    const close = () => {
      this.menu = null;
      if (menu?.wasPlaying) player.play();
      player.changed();
    };
    const style = menu && `--x: ${menu.at.x}px; --y: ${menu.at.y}px`;
    return dialog({ class: "menu", "aria-label": `Node ${menu?.node ?? ""}`, style }, this.#choices(), close);
  }

  #choices() {
    if (!this.menu) return null;
    const { node, now, wasPlaying } = this.menu;
    const state = now.nodes[now.run.nodes.indexOf(node)];
    /** @param {string} action */
    const doing = (action) => () => {
      this.menu = null;
      void this.player.act(action, wasPlaying);
    };
    const [isUp, isDown] = [state.life === "up", state.life === "down"];
    const links = now.run.nodes
      .filter((other) => other !== node)
      .map((other) => {
        const action = toggleLink(node, other, now);
        const isCut = action.startsWith("heal");
        return button(isCut ? "cut" : null, String(other), {
          "aria-label": `${isCut ? "Heal" : "Cut"} the link to ${other}`,
          onclick: doing(action),
        });
      });
    return h(
      "div",
      null,
      h("div", null, h("h2", null, `Node ${node}`), h("p.soft.small", null, capital(activity(state)))),
      h(
        "div.actions",
        null,
        isDown
          ? button("revive", "Recover", { onclick: doing(`recover ${node}`) })
          : button("cross", "Crash", { onclick: doing(`crash ${node}`) }),
        isUp && button("pause", "Pause", { onclick: doing(`pause ${node}`) }),
        state.life === "paused" && button("play", "Resume", { onclick: doing(`resume ${node}`) }),
        isUp && !state.leads && button("bell", "Notice a failure", { onclick: doing(`notice ${node}`) }),
      ),
      links.length > 0 &&
        h("div", null, h("p.soft.small", null, "Cut or heal its link to"), h("div.row.links", null, links)),
    );
  }
}

/** @param {number} one @param {number} other @param {Moment} now */
const toggleLink = (one, other, now) =>
  `${now.isCut(one, other) || now.isCut(other, one) ? "heal" : "cut"} ${one} <-> ${other}`;
