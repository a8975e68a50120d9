import type { Page } from "playwright-core";
import { expect } from "vitest";
import { sandboxStatus } from "../../../src/io/sandbox/lifecycle.js";
import * as make from "../../engine/operations/apply/objects.js";
import { eventually } from "../../engine/operations/apply/scene.js";
import { runPawl } from "../../support/pawl.js";
import { section, shown } from "./browser.js";
import { pageOf, startUi, test } from "./ui.js";

const linkOf = (page: Page) => page.locator(".bar [aria-live]");
const expectLive = (page: Page) => shown(linkOf(page)).toBe("✓ live");

async function expectStale(page: Page): Promise<void> {
  await shown(linkOf(page)).toBe("! reconnecting");
  await shown(page.locator(".stale h1")).toMatch(/./);
}

/** The page's heading at the moment at which it says "live" again. */
async function headingOnceLive(page: Page): Promise<unknown> {
  const read = `/ live/.test(document.querySelector(".bar [aria-live]").textContent) && document.querySelector("h1").textContent`;
  return eventually(async () => (await page.evaluate(read)) || Promise.reject(new Error("not live")));
}

test.for(["pawl ui is suspended", "the tunnel to it is silent"])(
  "is not live while %s",
  async (fault, { scene, ui, open }) => {
    await scene.install([make.configMap()], { releaseVersion: "1.0.0" });
    const page = await open(pageOf(ui.url, scene));
    await expectLive(page);
    const toggle = (isOn: boolean) =>
      fault.startsWith("pawl") ? ui.child.kill(isOn ? "SIGSTOP" : "SIGCONT") : (ui.isSilent = isOn);
    toggle(true);
    try {
      await scene.apply([make.job("seed", { script: { outcome: "crash" } }), make.configMap()], {
        releaseVersion: "2.0.0",
      });
      await expectStale(page);
      await shown(page.getByRole("alert")).toContain("pawl ui does not answer");
    } finally {
      toggle(false);
    }
    expect(await headingOnceLive(page)).toBe("demo 2.0.0: upgrade failed");
  },
);

test("is not live while etcd is suspended", async ({ emptyScene: scene, open }) => {
  const directory = `${scene.folder}/sandbox`;
  const kubeconfig = (await runPawl(["sandbox", "up", `--dir=${directory}`])).stdout.trim();
  const { url, child } = await startUi(["--kubeconfig", kubeconfig]);
  const etcd = (sandboxStatus(directory) as any).processes.find(({ name }: any) => name === "etcd").pid;
  try {
    const page = await open(url.href);
    await expectLive(page);
    process.kill(etcd, "SIGSTOP");
    await expectStale(page).finally(() => process.kill(etcd, "SIGCONT"));
    await expectLive(page);
  } finally {
    child.kill();
    await runPawl(["sandbox", "down", `--dir=${directory}`]);
  }
});

test("notices a change that a dead watch keeps from it", async ({ scene, ui, open }) => {
  await scene.install([make.configMap()], { releaseVersion: "1.0.0" });
  const page = await open(pageOf(ui.url, scene));
  await expectLive(page);
  const confirmations = () => ui.heard.split("event: confirmed").length;
  scene.proxy.cutWatches("silence");
  await scene.install([make.configMap("settings", { level: "2" })], { releaseVersion: "2.0.0" });
  const before = confirmations();
  // The next confirmation may have begun before the change.
  await eventually(() => expect(confirmations()).toBeGreaterThan(before + 1));
  expect(
    ui.heard
      .split("event: confirmed")
      .slice(0, before + 1)
      .join(),
  ).toContain('"version":"2.0.0"');
  await shown(page.locator("h1")).toBe("demo 2.0.0: upgrade succeeded");
});

test("stops its timers when the link is cut during a rollout", async ({ scene, ui, open }) => {
  const waiting = make.deployment("web", { script: { outcome: "image-pull" } });
  const runner = scene.start(["apply", "demo", await scene.file([waiting])]);
  try {
    const page = await open(pageOf(ui.url, scene));
    const timeline = section(page, "Timeline");
    await shown(timeline).toMatch(/create deployment\/web\s*» running/);
    await expectLive(page);
    ui.isOpen = false;
    ui.cut();
    await expectStale(page);
    const frozen = await timeline.textContent();
    await page.waitForTimeout(1500);
    expect(await timeline.textContent()).toBe(frozen);
  } finally {
    runner.child.kill("SIGKILL");
  }
});
