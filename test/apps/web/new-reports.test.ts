import { pathToFileURL } from "node:url";
import { afterAll, expect } from "vitest";
import { eventually } from "../../engine/operations/apply/scene.js";
import { checkout, fluxSource, helmRelease } from "../../gitops/support/checkout.js";
import { Shop } from "../../gitops/support/shop.js";
import { helm } from "../../helm/charts.js";
import { runPawl } from "../../support/pawl.js";
import { expectReadable, MARKUP, marksOn, saved, section, shown, test } from "./browser.js";

const shop = await Shop.open();
afterAll(() => shop.close());

test("a pull request's page has each installation's verdict, findings and diff", async ({
  emptyScene: scene,
  open,
}) => {
  const files = (version: string, ...others: object[]) => ({
    "apps/ledger.yaml": [
      fluxSource("HelmRepository", "shop", { url: shop.url }),
      helmRelease(version),
      helmRelease("1.0.0", {}, "still"),
      ...others,
    ],
  });
  const folder = checkout(
    shop,
    files("1.0.0"),
    files("2.0.0", helmRelease("1.4.0", { values: { mode: "needle" } }, "fresh")),
  );
  const { stdout } = await runPawl(["check", "--base=main", folder, "-o", "html"], shop.envWith());
  const page = await open(pathToFileURL(await scene.write("page.html", stdout)).href);
  await shown(section(page, "Verdicts")).toMatch(
    /finance\/ledger1\.0\.0 → 2\.0\.0✕ blocked: a selector changes.*finance\/fresh/,
  );
  await shown(section(page, "HelmRelease finance/ledger")).toMatch(
    /immutable-field.*spec\.selector\.matchLabels\.tier/s,
  );
  await expectReadable(page, "pull-request");
  await page.getByRole("searchbox").fill("needle");
  await shown(section(page, "HelmRelease finance/fresh")).toContain("--mode=needle");
  await page.getByRole("searchbox").fill("still");
  await shown(section(page, "Unchanged")).toContain("HelmRelease finance/still");
});

test("a scan's page puts what is blocked first", async ({ scene, open }) => {
  await helm(scene, "install", "current", shop.archive("main", "ledger-2.0.0"));
  await helm(scene, "install", "ledger", shop.archive("main", "ledger-1.0.0"));
  const { stdout } = await runPawl(
    ["scan", "-n", scene.home, "--kubeconfig", scene.proxy.kubeconfig, "-o", "html"],
    shop.envWith(shop.url),
  );
  const page = await open(pathToFileURL(await scene.write("page.html", stdout)).href);
  await shown(section(page, "Installations")).toMatch(
    /ledger.*blocked: a selector changes1\.4\.0.*current.*up to date/,
  );
  await expectReadable(page, "scan");
  await page.getByRole("searchbox").fill("immutable");
  await shown(section(page, "Installations")).toLack("current");
  await eventually(async () => expect(await marksOn(page)).toContain("immutable"));
});

// The rehearsal's own tests hold these fields against real containers.
test("a rehearsal's page has both operators' timeline, and a tree to what would change", async ({
  emptyScene: scene,
  open,
}) => {
  const ref = (kind: string, name: string) => ({ apiVersion: "v1", kind, name, namespace: "shop" });
  const [database, set] = [ref("Database", "orders"), ref("StatefulSet", "orders")];
  const run = { container: "manager", hasFailed: false };
  const rehearsal = {
    conclusive: true,
    seconds: 38,
    changes: [
      {
        object: set,
        effect: "restarted",
        owners: [database],
        path: "spec.template.spec.containers[db].args",
        cause: "containers[db].args gains --checksums",
      },
      { object: ref("PersistentVolumeClaim", "data-orders-0"), effect: "deleted", owners: [database, set] },
      { object: ref("ConfigMap", MARKUP), effect: "created" },
    ],
    timeline: {
      totalMs: 36_000,
      runs: [
        { ...run, version: "old", pod: "db-1", startMs: 0, endMs: 15_000, outcome: "stopped" },
        { ...run, version: "new", pod: "db-2", startMs: 13_000, outcome: "ready" },
      ],
      events: [{ atMs: 16_000, text: "denied: list jobs in shop", hasFailed: true }],
    },
  };
  const { text } = await saved(scene, "html", "check", "examples/demo/1.0.0.yaml", "examples/demo/1.1.1.yaml");
  const html = text.replace(
    '{"report":{',
    () => `{"report":{"rehearsal":${JSON.stringify(rehearsal).replaceAll("<", "\\u003c")},`,
  );
  const page = await open(pathToFileURL(await scene.write("rehearsal.html", html)).href);
  await shown(section(page, "Timeline")).toMatch(
    /old operator: db-1.*stopped.*new operator: db-2.*ready.*denied: list jobs/s,
  );
  await shown(section(page, "Changes").locator(".rows > li").first()).toMatch(
    /database\/orders.*restarted statefulset\/orders.*args gains --checksums.*deleted persistentvolumeclaim/s,
  );
  await expectReadable(page, "rehearsal");
  await page.getByRole("searchbox").fill("checksums");
  await shown(section(page, "Changes")).toLack("data-orders-0");
});
