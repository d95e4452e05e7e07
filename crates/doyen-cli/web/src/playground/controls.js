// The lessons, the switches and the transport.

import { h, typed } from "../shared/dom.js";
import { capital } from "../shared/format.js";
import { button, choice, iconButton } from "../shared/parts.js";
import { BEFORE, stamp } from "./time.js";

/** @import { Player, Reel } from "./player.js" */

const SPEEDS = [0.25, 0.5, 1, 2, 4, 8];

/** A list where there is room, and a menu where there is not. @param {Player} player */
export function lessons(player) {
  const current = player.reel?.lesson ?? "";
  const topics = [...new Set(player.lessons.map(({ topic }) => topic))];
  /** @param {string} topic */
  const on = (topic) => player.lessons.filter((lesson) => lesson.topic === topic);
  const lists = topics.map((topic) => {
    const items = on(topic).map((lesson) =>
      h(
        "li",
        null,
        button(null, capital(lesson.title), {
          class: "quiet",
          "aria-current": lesson.name === current,
          onclick: () => player.teach(lesson),
        }),
      ),
    );
    return h("section", null, h("h2", null, topic), h("ul", null, items));
  });
  const options = topics.map((topic) =>
    h(
      "optgroup",
      { label: topic },
      on(topic).map(({ name, title }) => h("option", { value: name }, `${topic}: ${title}`)),
    ),
  );
  /** @param {Event} event */
  const onchange = (event) => {
    const lesson = player.lessons.find(({ name }) => name === typed(event));
    if (lesson) void player.teach(lesson);
  };
  const menu = h(
    "select",
    { "aria-label": "Lesson", value: current, onchange },
    h("option", { value: "", disabled: true }, "Choose a lesson"),
    options,
  );
  return h("nav.lessons", { "aria-label": "Lessons" }, menu, lists);
}

/** @param {Reel} reel @param {Player} player */
export function switches({ replay }, player) {
  const [{ algorithm, quorum }] = replay.runs;
  /** @param {string} chosen */
  const use = (chosen) => player.change(chosen === "all" ? { compare: true } : { compare: false, algorithm: chosen });
  return h(
    "div.row.switches",
    null,
    choice(
      "Algorithm",
      [
        ["bully", "Bully"],
        ["ring", "Ring"],
        ["invitation", "Invitation"],
        ["all", "All three"],
      ],
      player.isComparing ? "all" : algorithm,
      use,
    ),
    choice(
      "Form",
      [
        ["none", "Classic"],
        ["majority", "With the lease"],
      ],
      quorum,
      (chosen) => player.change({ quorum: chosen }),
    ),
    h(
      "span.soft.small",
      null,
      quorum === "none" ? "Whoever the algorithm picks leads at once." : "Its pick leads only while a majority agrees.",
    ),
  );
}

/** @param {Reel} reel @param {Player} player */
export function transport({ scale, replay }, player) {
  const slider = h("input", {
    type: "range",
    min: 0,
    max: 1,
    step: "any",
    value: scale.beat(player.time) / scale.length,
    "aria-label": "Time",
    "aria-valuetext": stamp(player.time),
    oninput: (/** @type {Event} */ event) => player.seek(scale.time(Number(typed(event)) * scale.length)),
  });
  const faults = replay.runs[0].story.filter(({ tone }) => tone === "fault" || tone === "act").slice(0, 100);
  const marks = faults.map(({ at, text }) =>
    h("i", { title: text, style: `left: ${(100 * scale.beat(at)) / scale.length}%` }),
  );
  /** @param {Event} event */
  const setSpeed = (event) => {
    player.speed = Number(typed(event));
    player.changed();
  };
  /** @param {Event} event */
  const setRoutine = (event) => player.showRoutine(/** @type {HTMLInputElement} */ (event.target).checked);
  return h(
    "div.transport.row",
    { role: "group", "aria-label": "Playback" },
    iconButton("first", "Rewind", { onclick: () => player.seek(BEFORE) }),
    iconButton("back", "Step back", { onclick: () => player.step(-1) }),
    button(player.playing ? "pause" : "play", player.playing ? "Pause" : "Play", {
      class: "primary",
      onclick: () => player.toggle(),
    }),
    iconButton("next", "Step", { onclick: () => player.step(1) }),
    h("div.slider", null, h("div.marks", null, marks), slider),
    h("time", null, stamp(player.time)),
    h(
      "select",
      { "aria-label": "Speed", value: player.speed, onchange: setSpeed },
      SPEEDS.map((speed) => h("option", { value: speed }, `${speed}×`)),
    ),
    h(
      "label.row.small",
      null,
      h("input", { type: "checkbox", checked: player.routine, onchange: setRoutine }),
      "Heartbeats",
    ),
  );
}

/** The space bar plays, and the arrows step, wherever they mean nothing else.
 * @param {KeyboardEvent} event @param {Player} player */
export function shortcut(event, player) {
  const target = /** @type {Element} */ (event.target);
  if (
    !player.reel ||
    event.defaultPrevented ||
    event.altKey ||
    event.ctrlKey ||
    event.metaKey ||
    target.closest("dialog, select")
  )
    return;
  if (event.key === "ArrowRight") player.step(1);
  else if (event.key === "ArrowLeft") player.step(-1);
  else if (event.key === " " && !target.closest("button, [type=checkbox]")) player.toggle();
  else return;
  event.preventDefault();
}
