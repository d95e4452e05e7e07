import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertInert, Bench, inspect, launch, MARKUP, press, region, shows, TOKEN, until } from "./harness.js";

const browser = await launch();
after(() => browser.close());

const NAMES = ["web1", "web2", "web3"];
const heading = (page) => page.getByRole("heading", { level: 1 });
const member = (page, name) =>
  region(page, "Members").locator("tbody tr", { has: page.locator(`b:text-is("${name}")`) });

test("a real failover shows its leader, token, reason and gap, and then why nobody leads", async (t) => {
  const bench = new Bench(t, browser);
  const flags = ["--priority", "web3=2,web2=1", "--preempt", "0s"];
  const { web1, web2, web3 } = await bench.cluster(NAMES, { flags, file: () => "[elections.default]" });
  const page = await bench.open(web1.address);
  await shows(heading(page), "web3 leads");
  const before = await web1.status();
  await shows(region(page, "Leader"), String(before.token));
  await inspect(page, "led");

  web3.child.kill("SIGKILL");
  await shows(heading(page), "web2 leads");
  const { token } = await web1.status();
  assert(token > before.token);
  await shows(region(page, "Leader"), new RegExp(`${token}.*Gap[\\d.]+ m?s.*web3 fell silent`));
  await shows(member(page, "web3"), /Unreachable.*Last heard/);
  await shows(region(page, "Timeline").locator(".bar"), /web3 led from .* until \d/);
  await shows(region(page, "Timeline").locator(".bar"), /No leader for/);
  await inspect(page, "failed-over");

  web2.child.kill("SIGKILL");
  await shows(heading(page), "Nobody leads");
  await shows(page.getByRole("list", { name: "Why nobody leads" }), "reaches 1 of 3 voters");
  await inspect(page, "vacant");
});

test("a page that loses its node says so, claims no leader, and recovers", async (t) => {
  const bench = new Bench(t, browser);
  const { solo } = await bench.cluster(["solo"], { file: () => "[elections.relay]" });
  const page = await bench.open(solo.address);
  await shows(heading(page), "solo leads");

  solo.child.kill("SIGSTOP");
  await shows(page.getByRole("alert"), "No contact with solo");
  assert.equal(await heading(page).textContent(), "Leader unknown");
  assert.equal(await page.title(), "No contact · Doyen");
  assert(await page.getByRole("button", { name: "Drain solo" }).isDisabled());
  await inspect(page, "lost");
  solo.child.kill("SIGCONT");
  await shows(heading(page), "solo leads");

  bench.expectFailedRequests(/ERR_/);
  solo.child.kill("SIGKILL");
  await shows(heading(page), "Leader unknown");
});

test("transfer and drain need the token, and work by keyboard", async (t) => {
  const bench = new Bench(t, browser);
  const flags = ["--priority", "web3=1", "--preempt", "0s"];
  const { web1 } = await bench.cluster(NAMES, { flags, file: () => "[elections.default]" });
  const page = await bench.open(web1.address);
  await shows(heading(page), "web3 leads");
  await until(web1.child, async () =>
    (await web1.status()).members.every((each) => each.standing === "ready" && !each.hindrance),
  );

  bench.expectFailedRequests(/401/);
  await page.getByRole("button", { name: "Transfer…" }).press("Enter");
  await page.getByRole("combobox").selectOption("web2");
  await page.keyboard.press("Tab");
  await page.keyboard.type("a guess\n");
  await shows(page.getByRole("alert"), "not this node’s token");
  assert.equal((await web1.status()).leader, "web3");
  await inspect(page, "refused");

  await page.locator("[type=password]").fill(TOKEN);
  await page.keyboard.press("Enter");
  await shows(region(page, "Leader"), /web2 leads.*web3 handed over/);
  await press(page, "Drain web2");
  await press(page, "Drain");
  await shows(region(page, "Leader"), "web2 was drained");
  await shows(member(page, "web2"), "it is drained");
  await press(page, "Undrain web2");
  await press(page, "Undrain");
  await page.getByRole("button", { name: "Drain web2", exact: true }).waitFor();
});

test("it shows groups, schedules and who cannot hear whom", async (t) => {
  const bench = new Bench(t, browser);
  const nowhere = await bench.blackHole();
  const check = (name) => JSON.stringify(name === "web1" ? ["false"] : ["true"]);
  const { web4 } = await bench.cluster([...NAMES, "web4"], {
    flags: ["--algorithm", "invitation", "--non-voter", "web1,web2", "--priority", "web4=1", "--preempt", "0s"],
    moved: (name) => ({ web1: { web2: nowhere }, web2: { web1: nowhere } })[name] ?? {},
    file: (name) => `[elections.default]
      check = { command = ${check(name)}, interval = "500ms", fall = 1 }
      [elections.backup]
      schedule = "* * * * * *"
      command = ["true"]`,
  });
  const page = await bench.open(web4.address);
  await shows(region(page, "Invitation group"), /group web\d\/\d+.*Insideweb1web2web3web4/);
  await shows(member(page, "web2"), "Cannot hear web1");
  await shows(member(page, "web1"), "Unhealthy for default");
  await shows(region(page, "Schedules"), /backup.*Succeeded/);
  await inspect(page, "troubled");
  await region(page, "Schedules").getByRole("link", { name: "backup" }).click();
  await shows(region(page, "Timeline"), "The run due at");
});

test("markup in any text from the node stays text", async (t) => {
  const bench = new Bench(t, browser);
  const { solo } = await bench.cluster(["solo"], { file: () => "[elections.default]" });
  const page = await bench.open(solo.address);
  // A real name cannot hold markup, so the real answers are altered on their way.
  await page.route(/v1\/(status|history)/, async (route) => {
    const text = await (await fetch(route.request().url())).text();
    const body = text.replace(/"(solo|started)"/g, JSON.stringify(MARKUP));
    await route.fulfill({ contentType: "application/json", body });
  });
  await shows(heading(page), `${MARKUP} leads`);
  await shows(region(page, "Leader").locator("dd"), MARKUP);
  await assertInert(page);
  await page.unrouteAll({ behavior: "wait" });
});

test("200 members and 10,000 elections make a small page that finds any of them", async (t) => {
  const bench = new Bench(t, browser);
  const voter = await bench.crowd({ running: 1, silent: 198, elections: 10_000, note: MARKUP });
  const page = await bench.open(voter.address);
  await shows(region(page, "Elections"), "10,000 elections, none without a leader");
  await shows(region(page, "Leader"), "2 of 200 members up");
  assert((await page.locator("*").count()) < 2000);
  await inspect(page, "large");

  await page.getByRole("searchbox", { name: "Find a member" }).fill("HOST177 ");
  await shows(member(page, "host177"), "Unreachable");
  await page.getByRole("searchbox", { name: "Find an election" }).fill("shard-9876");
  await page.getByRole("link", { name: "shard-9876" }).click();
  await shows(region(page, "Leader"), /Election shard-9876.*host1 leads/);
  await page.getByRole("searchbox", { name: "Find a member" }).fill("host1 ");
  await shows(member(page, "host1"), MARKUP);
  await assertInert(page);
});
