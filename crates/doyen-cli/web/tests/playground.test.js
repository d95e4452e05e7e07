import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import {
  assertClosedToOtherSites,
  assertInert,
  Bench,
  inspect,
  launch,
  MARKUP,
  press,
  region,
  shows,
} from "./harness.js";

const browser = await launch();
after(() => browser.close());

async function playground(t, lesson, options) {
  const bench = new Bench(t, browser);
  const { address } = await bench.serve("sim", "play", "--port", "0");
  const page = await bench.open(`${address}#lesson=${lesson}`, { reducedMotion: "reduce", ...options });
  await page.getByRole("slider").waitFor();
  return { bench, address, page };
}

const node = (page, number) => page.getByRole("button", { name: new RegExp(`^Node ${number}:`) });
const verdicts = (page) => page.locator(".verdict").allTextContents();
const story = (page) => page.locator(".story ol");
const toEnd = (page) => page.getByRole("slider").press("End");

/** Does something that makes the page run a scenario, and waits until it shows the result. */
async function rerun(page, action) {
  const before = page.url();
  await action();
  await page.waitForURL((url) => url.href !== before);
}

async function order(page, number, action) {
  await node(page, number).press("Enter");
  await rerun(page, () => press(page.getByRole("dialog"), action));
}

/** Steps through the whole run inside the page, and gives all that the selector ever showed. */
function stepThrough(page, selector) {
  return page.evaluate(async (selector) => {
    const [seen, slider] = [new Set(), document.querySelector("[type=range]")];
    do {
      document.querySelector("[aria-label=Step]").click();
      await Promise.resolve();
      for (const element of document.querySelectorAll(selector)) seen.add(element.textContent);
    } while (slider.valueAsNumber < 1);
    return [...seen];
  }, selector);
}

test("each lesson plays to the leaders and the counts that the terminal gives", async (t) => {
  const { bench, address, page } = await playground(t, "sandbox");
  const lessons = await (await fetch(`${address}lessons`)).json();
  assert(lessons.length > 10);
  for (const [index, { name, scenario }] of lessons.entries()) {
    await rerun(page, () => page.getByRole("navigation").getByRole("button").nth(index).click());
    const sentences = await stepThrough(page, ".story li p");
    assert(sentences.length > 0 || name === "sandbox", `${name} tells nothing`);
    const { leaders, sent, delivered } = JSON.parse(
      bench.run("sim", "run", bench.write("lesson.scenario", scenario), "--json"),
    );
    const total = (counts) => String(Object.values(counts).reduce((sum, count) => sum + count, 0));
    assert.deepEqual(await page.locator(".disc:has(.crown) .number").allTextContents(), leaders.map(String), name);
    const row = page.locator("tr", { hasText: "The algorithm in all" }).locator("td");
    assert.deepEqual((await row.allTextContents()).slice(1), [total(sent), total(delivered)], name);
    assert.equal(await page.locator(".notice").count(), 0, name);
  }
});

test("messages fly, with the token's list, the groups, the timers and the formulas", async (t) => {
  const { address, page } = await playground(t, "bully");
  await press(page, "Step");
  await press(page, "Step");
  await shows(story(page), "5 gets ELECTION from 4");
  await shows(region(page, "Nodes"), /5Waiting for OK\d+ ms/);
  await shows(region(page, "Messages"), "(N − k)² + N − 2 = 14");
  await inspect(page, "bully");
  await press(page, "Step back");
  assert.deepEqual(await page.locator(".message").allTextContents(), ["ELECTION", "ELECTION", "ELECTION"]);
  await page.getByRole("combobox", { name: "Speed" }).selectOption("8");
  await press(page, "Play");
  await shows(page.locator(".verdict"), "6 leads");

  await page.goto(`${address}#lesson=ring&at=70`);
  await shows(page.locator(".message"), "ELECTION [2,3,4,5]");
  await page.getByRole("checkbox", { name: "Heartbeats" }).check();
  await inspect(page, "ring");
  await page.goto(`${address}#lesson=invitation-split`);
  await shows(page.getByRole("heading", { level: 1 }), "split and merge");
  assert((await stepThrough(page, ".tag")).some((id) => id.startsWith("group 3.")));
});

test("the classic form sounds the alarm under all three algorithms, and the lease never does", async (t) => {
  const { page } = await playground(t, "split-brain");
  await rerun(page, () => press(page, "All three"));
  await page.getByRole("slider").fill("0.5");
  assert.deepEqual(await page.getByRole("alert").allTextContents(), Array(3).fill("Two leaders: 3 and 5"));
  await inspect(page, "compared");
  await rerun(page, () => press(page, "With the lease"));
  await press(page, "Rewind");
  const said = await stepThrough(page, ".verdict");
  assert.deepEqual(said.sort(), ["3 leads", "5 leads", "Nobody leads"]);
});

test("nodes crash, pause, notice and recover, and a run branches from any instant", async (t) => {
  const { page } = await playground(t, "sandbox");
  await node(page, 5).click();
  await inspect(page, "menu");
  await rerun(page, () => press(page, "Crash"));
  await order(page, 2, "Notice a failure");
  await shows(story(page), /2 notices.*5 crashes/);
  await toEnd(page);
  assert.deepEqual(await verdicts(page), ["4 leads"]);
  await order(page, 5, "Recover");
  await toEnd(page);
  assert.deepEqual(await verdicts(page), ["5 leads"]);

  await press(page, "Rewind");
  await press(page, "Step");
  await order(page, 4, "Pause");
  await toEnd(page);
  assert.deepEqual(await verdicts(page), ["3 leads"]);
  assert.doesNotMatch(await story(page).textContent(), /recovers|2 notices/);
  await press(page, "Undo");
  await toEnd(page);
  await shows(story(page), "5 recovers");
});

test("a link is cut by a click, and a partition is drawn or picked", async (t) => {
  const { page } = await playground(t, "sandbox");
  const centre = async (number) => {
    const { x, y, width, height } = await node(page, number).locator(".body").boundingBox();
    return [x + width / 2, y + height / 2];
  };
  const midway = async (one, other) => {
    const [[x, y], [toX, toY]] = [await centre(one), await centre(other)];
    return [(x + toX) / 2, (y + toY) / 2];
  };
  await rerun(page, async () => page.mouse.click(...(await midway(1, 2))));
  await shows(story(page), "Nothing passes between 1 and 2");
  await order(page, 1, "Heal the link to 2");
  assert.equal(await page.locator(".broken").count(), 0);

  await page.mouse.move(...(await midway(5, 1)));
  await page.mouse.down();
  await page.mouse.move(...(await midway(3, 4)), { steps: 3 });
  await rerun(page, () => page.mouse.up());
  await toEnd(page);
  assert.deepEqual(await verdicts(page), ["Two leaders: 3 and 5"]);
  await rerun(page, () => press(page, "Heal"));
  await toEnd(page);
  assert.deepEqual(await verdicts(page), ["5 leads"]);

  await rerun(page, () => press(page, "Invitation"));
  await press(page, "Partition");
  await node(page, 1).press("Space");
  await node(page, 2).press("Space");
  await inspect(page, "picking");
  await rerun(page, () => press(page, "Split"));
  await toEnd(page);
  assert.deepEqual(await verdicts(page), ["Two leaders: 2 and 5"]);
  await inspect(page, "groups");
});

test("a run is shared as an address, a file and an offline replay, with markup as text", async (t) => {
  const { bench, page } = await playground(t, "sandbox");
  const title = `Café ${MARKUP} <!--`;
  const text = `\ufefftitle ${title}\r\nnodes 1..4\r\ndelay 20ms\r\nat 0s crash 4\r\n`;
  await press(page, "Scenario");
  await page.locator("[type=file]").setInputFiles(bench.write("opened.scenario", text));
  await page.waitForFunction(() => document.querySelector("textarea").value.includes("crash 4"));
  await rerun(page, () => press(page, "Run"));
  await toEnd(page);

  await press(page, "Share");
  await inspect(page, "share");
  const shared = await bench.open(await page.getByRole("textbox", { name: "Address" }).inputValue());
  await shows(shared.locator(".verdict"), "3 leads");
  await press(shared, "Scenario");
  const [download] = await Promise.all([shared.waitForEvent("download"), press(shared, "Save")]);
  bench.run("sim", "run", bench.write("saved.scenario", readFileSync(await download.path())), "--html", "replay.html");

  const replay = await bench.open(pathToFileURL(join(bench.directory, "replay.html")).href, { offline: true });
  await toEnd(replay);
  assert.equal(await story(replay).textContent(), await story(shared).textContent());
  await inspect(replay, "replay");
  for (const each of [shared, replay]) {
    assert.equal(await each.locator("h1").textContent(), title);
    await assertInert(each);
  }
});

test("mistakes, oversized runs and other sites are refused, and the run stays", async (t) => {
  const { bench, address, page } = await playground(t, "bully");
  await assertClosedToOtherSites(`${address}run`);
  bench.expectFailedRequests(/413|422/);
  await press(page, "Scenario");
  for (const [text, complaint] of [
    ["nodes 1..33", "at most 32 nodes"],
    ["nodes 1..9\nend 24h", "too large to draw"],
    [`nodes 1..3 #${"-".repeat(70_000)}`, "at most 64 KiB"],
    ["nodes 1..3\nat 1s crsh 2", "line 2"],
  ]) {
    await page.getByRole("textbox").fill(text);
    await press(page, "Run");
    await shows(page.getByRole("alert"), complaint);
  }
  await inspect(page, "mistake");
  await page.keyboard.press("Escape");
  assert.deepEqual(await verdicts(page), ["7 leads"]);
});
