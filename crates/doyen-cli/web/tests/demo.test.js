import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertClosedToOtherSites, Bench, inspect, launch, press, region, shows } from "./harness.js";

const browser = await launch();
after(() => browser.close());

test("the demo's buttons kill, freeze, cut off and revive its real nodes", async (t) => {
  const bench = new Bench(t, browser);
  const { address } = await bench.serve("demo", "--manual");
  // A node that is still starting, or has just been killed, cannot answer the page.
  bench.expectFailedRequests(/502|ERR_INCOMPLETE_CHUNKED_ENCODING/);
  const page = await bench.open(address);
  const [heading, faults] = [page.getByRole("heading", { level: 1 }), region(page, "Break something")];
  const nodes = async () => (await (await fetch(`${address}demo`)).json()).nodes;
  await assertClosedToOtherSites(`${address}nodes/node1/faults/kill`);
  assert((await nodes()).every(({ condition }) => condition === "up"));

  let victim;
  for (const fault of ["Kill", "Freeze", "Cut off"]) {
    await shows(faults, "Runs the job");
    if (victim) await press(page, `Revive ${victim}`);
    victim = (await nodes()).find(({ working }) => working).name;
    await shows(heading, `${victim} leads`);
    await press(page, `${fault} ${victim}`);
    await shows(faults.getByRole("status"), new RegExp(`moved from ${victim} to node\\d in .*no overlap`));
    await shows(heading, new RegExp(`^(?!${victim})node\\d leads`));
  }
  await inspect(page, "demo");

  await page.getByRole("combobox", { name: "Seen from" }).selectOption(victim);
  await shows(region(page, "Leader"), /Nobody leads.*reaches 1 of 5 voters/);
  await press(page, `Revive ${victim}`);
  await shows(heading, /node\d leads/);
  await press(page, "Transfer…");
  await press(page, "Transfer");
  await shows(region(page, "Leader"), "handed over on an operator’s order");
});
