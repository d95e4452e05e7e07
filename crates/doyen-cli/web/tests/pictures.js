// Makes the pictures in docs/images from real runs: `node tests/pictures.js`, after `./check`.
// It needs pngquant.

import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Bench, launch, press, region, REPOSITORY, shows } from "./harness.js";

const IMAGES = join(REPOSITORY, "docs/images");
const browser = await launch();
after(() => browser.close());

/** Saves the page from its top to the end of one card. */
async function save(page, name, lastCard) {
  await page.mouse.move(0, 0);
  const { y, height } = await region(page, lastCard).boundingBox();
  const clip = { x: 0, y: 0, width: page.viewportSize().width, height: y + height + 10 };
  const input = await page.screenshot({ clip, fullPage: true });
  mkdirSync(IMAGES, { recursive: true });
  execFileSync("pngquant", ["--force", "--strip", "--nofs", "--output", join(IMAGES, name), "-"], { input });
}

test("dashboard.png", async (t) => {
  const bench = new Bench(t, browser);
  bench.expectFailedRequests(/502/);
  const { address } = await bench.serve("demo", "--manual");
  const page = await bench.open(address, { viewport: { width: 1180, height: 1100 }, deviceScaleFactor: 1.5 });
  const heading = page.getByRole("heading", { level: 1 });
  await shows(heading, /node\d leads/);
  for (const fault of ["Cut off", "Kill"]) {
    await sleep(5000);
    const [leader] = (await heading.textContent()).split(" ");
    await press(page, `${fault} ${leader}`);
    await shows(heading, new RegExp(`^(?!${leader})node\\d leads`));
  }
  await sleep(6000);
  await save(page, "dashboard.png", "Timeline");
});

test("playground.png", async (t) => {
  const bench = new Bench(t, browser);
  const { address } = await bench.serve("sim", "play", "--port", "0");
  const page = await bench.open(`${address}#lesson=bully&at=28`, { deviceScaleFactor: 1.5 });
  await save(page, "playground.png", "Space and time");
});
