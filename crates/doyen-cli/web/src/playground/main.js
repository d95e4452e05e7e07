// The playground. It only draws: every run comes from the simulator, or is embedded in the page.

import { h, mount } from "../shared/dom.js";
import { ask } from "../shared/http.js";
import { brand, notice } from "../shared/parts.js";
import { lessons, shortcut, switches, transport } from "./controls.js";
import { diagrams } from "./diagram.js";
import { Hands } from "./hands.js";
import { moment } from "./moment.js";
import { counts, states, story } from "./panels.js";
import { Player } from "./player.js";
import { Sharing } from "./sharing.js";
import { stage } from "./stage.js";
import { BEFORE } from "./time.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { Reel } from "./player.js" */

const OWN_RUN = "Go to any instant and break something: the run branches there. Undo goes back, and Share keeps it.";

const embedded = document.getElementById("replay")?.textContent;
const player = new Player(!embedded, mount(view));
const hands = new Hands(player);
const sharing = new Sharing(player);
addEventListener("keydown", (event) => shortcut(event, player));

if (embedded) {
  player.show(JSON.parse(embedded), null, BEFORE);
} else {
  player.lessons = await ask("lessons");
  addEventListener("hashchange", () => player.follow());
  await player.follow();
}

/** @returns {Child[]} */
function view() {
  const { reel, isLive } = player;
  document.title = `${reel?.replay.title || "Playground"} · Doyen`;
  return [
    h("header.top", null, brand(isLive ? "Playground" : "Replay"), reel && sharing.buttons(reel)),
    h(
      "div.columns",
      null,
      isLive && lessons(player),
      h(
        "main",
        { class: player.isComparing && "comparing" },
        player.error && !sharing.isOpen && notice("bad", "warning", h("pre", null, player.error)),
        reel && run(reel),
      ),
    ),
    hands.view(),
    sharing.view(),
  ];
}

/** @param {Reel} reel */
function run(reel) {
  const { title, about, runs } = reel.replay;
  const { isLive, isComparing } = player;
  const moments = runs.map((each) => moment(each, player.time));
  const failures = runs.flatMap((each) => each.failures);
  return [
    h("div.intro", null, h("h1", null, title || "Your own run"), h("p", null, about.join(" ") || (isLive && OWN_RUN))),
    failures.length > 0 &&
      notice(
        "bad",
        "warning",
        h("b", null, "This run fails."),
        h(
          "ul",
          null,
          failures.map((failure) => h("li", null, failure)),
        ),
      ),
    isLive && switches(reel, player),
    h(
      "div.card.theatre",
      null,
      h(
        "div.stages",
        null,
        moments.map((now) => stage(now, player, hands)),
      ),
      isLive && hands.tools(moments),
      transport(reel, player),
      h(
        "div.stories",
        null,
        runs.map((each) => story(each, player)),
      ),
    ),
    diagrams(reel, player),
    h(
      "div.tables",
      null,
      moments.map((now) => counts(now, isComparing)),
      moments.map((now) => states(now, isComparing)),
    ),
  ];
}
