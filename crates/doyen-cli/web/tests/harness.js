// Starts real `doyen` processes on loopback, and a browser to look at them.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

export const REPOSITORY = resolve(import.meta.dirname, "../../../..");
const BUILT = resolve(REPOSITORY, process.env.CARGO_TARGET_DIR ?? "target", "debug");
const [DOYEN, CROWD] = [join(BUILT, "doyen"), join(BUILT, "examples/crowd")];
export const TOKEN = "the-token-of-these-tests";
export const MARKUP = `<img src=x onerror="alert(1)"></script><b>bold</b>`;
const PATIENCE_MS = 30_000;
const DESKTOP = { width: 1280, height: 900 };
const PHONE = { width: 375, height: 740 };

export function launch() {
  const onPath = process.env.PATH.split(delimiter).map((directory) => join(directory, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  assert(executablePath, "install chromium, or name the browser in CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Owns the processes, files and pages of one test, and ends them with it. */
export class Bench {
  directory = mkdtempSync(join(tmpdir(), "doyen-web-"));
  #undo = [() => rmSync(this.directory, { recursive: true })];
  #complaints = [];
  #expected = [];

  constructor(test, browser) {
    this.browser = browser;
    test.after(async () => {
      for (const undo of this.#undo.reverse()) await undo();
      const unexpected = this.#complaints.filter((text) => !this.#expected.some((pattern) => pattern.test(text)));
      assert.deepEqual(unexpected, [], "the browser complained");
    });
  }

  /** The browser logs each request that fails, so a test that makes some fail says which. */
  expectFailedRequests(pattern) {
    this.#expected.push(new RegExp(`^Failed to load resource: .*(${pattern.source})`));
  }

  defer(undo) {
    this.#undo.push(undo);
  }

  write(name, text) {
    writeFileSync(join(this.directory, name), text, { mode: 0o600 });
    return join(this.directory, name);
  }

  run(...args) {
    return execFileSync(DOYEN, args, { cwd: this.directory, encoding: "utf8", stdio: "pipe" });
  }

  start(program, ...args) {
    const child = spawn(program, args, { cwd: this.directory, stdio: ["ignore", "pipe", "pipe"] });
    child.output = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (child.output += text));
    const exited = once(child, "exit");
    this.defer(async () => {
      child.kill("SIGCONT");
      child.kill("SIGTERM");
      const last = setTimeout(() => child.kill("SIGKILL"), 5000);
      await exited;
      clearTimeout(last);
    });
    return child;
  }

  /** Starts a command that prints the address of its page. */
  async serve(...args) {
    const child = this.start(DOYEN, ...args);
    const address = await until(child, () => child.output.match(/http:\/\/127\.0\.0\.1:\d+\//)?.[0]);
    return { child, address };
  }

  async open(address, options = {}) {
    const context = await this.browser.newContext({ viewport: DESKTOP, locale: "en-GB", ...options });
    this.defer(() => context.close());
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    page.on("console", (line) => ["error", "warning"].includes(line.type()) && this.#complaints.push(line.text()));
    page.on("pageerror", (error) => this.#complaints.push(error.stack));
    page.on("request", (request) => {
      const { protocol, hostname } = new URL(request.url());
      if (protocol.startsWith("http") && hostname !== "127.0.0.1")
        this.#complaints.push(`it asked for ${request.url()}`);
    });
    page.answer = await page.goto(address);
    return page;
  }

  /** A UDP address that swallows all that is sent to it. */
  async blackHole() {
    const socket = createSocket("udp4").bind(0, "127.0.0.1");
    await once(socket, "listening");
    this.defer(() => socket.close());
    return `127.0.0.1:${socket.address().port}`;
  }

  /**
   * Starts nodes that serve the dashboard. `file(name)` gives the end of one's doyen.toml, from
   * inside `[members]`; `moved(name)` gives the addresses that it has wrong.
   */
  async cluster(names, { flags = [], file = () => "", moved = () => ({}) } = {}) {
    this.write("doyen.key", this.run("keygen"));
    this.write("token", TOKEN);
    const ports = await freePorts(names.length);
    const addresses = Object.fromEntries(names.map((name, index) => [name, `127.0.0.1:${ports[index].udp}`]));
    const nodes = names.map(async (name, index) => {
      const members = Object.entries({ ...addresses, ...moved(name) }).map(([peer, at]) => `${peer} = "${at}"\n`);
      const config = this.write(`${name}.toml`, `[members]\n${members.join("")}${file(name)}`);
      const address = `http://127.0.0.1:${ports[index].tcp}/`;
      const own = ["--config", config, "--node", name, "--state-dir", name, "--http", String(ports[index].tcp)];
      const child = this.start(DOYEN, "serve", ...own, "--http-token-file", "token", "--log-level", "warn", ...flags);
      await until(child, () => fetch(`${address}healthz`).catch(() => null));
      const status = async (query = "") => (await fetch(`${address}v1/status?${query}`)).json();
      return [name, { child, address, status, peer: `${name}=${addresses[name]}` }];
    });
    return Object.fromEntries(await Promise.all(nodes));
  }

  /** One voter that serves the dashboard, among non-voters of which some run. host1 leads all. */
  async crowd({ running, silent, elections, note }) {
    const holes = await Promise.all(Array.from({ length: silent }, () => this.blackHole()));
    const open = (await freePorts(running)).map(({ udp }) => `127.0.0.1:${udp}`);
    const hosts = [...open, ...holes].map((at, index) => [`host${index + 1}`, at]);
    const file = () => hosts.map(([name, at]) => `${name} = { address = "${at}", role = "non-voter" }\n`).join("");
    const { voter } = await this.cluster(["voter"], {
      flags: ["--priority", "host1=1", "--algorithm", "invitation", "--lease", "8s"],
      file,
    });
    this.start(CROWD, elections, note, running, voter.peer, ...hosts.map((host) => host.join("=")));
    return voter;
  }
}

async function freePorts(count) {
  const held = Array.from({ length: count }, () => [
    createSocket("udp4").bind(0, "127.0.0.1"),
    createServer().listen(0, "127.0.0.1"),
  ]);
  await Promise.all(held.flat().map((socket) => once(socket, "listening")));
  const ports = held.map(([udp, tcp]) => ({ udp: udp.address().port, tcp: tcp.address().port }));
  await Promise.all(held.flat().map((socket) => once(socket.close(), "close")));
  return ports;
}

/** Waits for something that a running process should bring about. */
export async function until(child, probe) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline && child.exitCode === null; await sleep(50)) {
    const result = await probe();
    if (result) return result;
  }
  assert.fail(`${probe} never held. The process wrote:\n${child.output}`);
}

/** Waits until this part of a page shows some text. */
export async function shows(scope, text) {
  try {
    await scope.filter({ hasText: text }).first().waitFor();
  } catch (error) {
    assert.fail(`${error.message}\nThe page says:\n${await scope.page().locator("body").innerText()}`);
  }
}

export const region = (page, name) => page.getByRole("region", { name, exact: true });

export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();

/** Checks that a state fits a desktop and a phone. With SCREENSHOTS=DIRECTORY, it saves each look. */
export async function inspect(page, name) {
  for (const [device, size] of Object.entries({ phone: PHONE, desktop: DESKTOP })) {
    await page.setViewportSize(size);
    const excess = await page.evaluate(async () => {
      await new Promise(requestAnimationFrame);
      return document.documentElement.scrollWidth - innerWidth;
    });
    for (const colorScheme of process.env.SCREENSHOTS ? ["dark", "light"] : []) {
      await page.emulateMedia({ colorScheme });
      const path = join(process.env.SCREENSHOTS, `${name}-${device}-${colorScheme}.png`);
      await page.screenshot({ path, fullPage: !(await page.locator("dialog[open]").count()), caret: "initial" });
    }
    assert(excess <= 0, `${name} is ${excess} pixels too wide for a ${device}`);
  }
}

/** The policy must be one that the browser enforces, and MARKUP must have made no element. */
export async function assertInert(page) {
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await page.locator("b", { hasText: /^bold$/ }).count(), 0);
  const policy = (await page.answer.headerValue("content-security-policy")) ?? (await page.content());
  assert.match(policy, /default-src 'none';.*require-trusted-types-for 'script'/);
  assert.doesNotMatch(policy, /'unsafe-/);
}

/** Posts as a browser would for another site's page, and for one whose name leads to loopback. */
export async function assertClosedToOtherSites(address) {
  const rebound = `elsewhere.invalid:${new URL(address).port}`;
  const senders = [
    { origin: "http://127.0.0.1:1" },
    { origin: "null" },
    { host: rebound, origin: `http://${rebound}` },
  ];
  for (const headers of senders) {
    const [answer] = await once(request(address, { method: "POST", headers }).end(), "response");
    assert.equal(answer.resume().statusCode, 403);
  }
}
