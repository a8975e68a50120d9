import fc from "fast-check";
import { expect, test } from "vitest";
import { channelPicture } from "../../../src/apps/report/picture/channel-picture.js";
import { stagesOf } from "../../../src/apps/report/picture/plan-stages.js";
import { shownLocation } from "../../../src/apps/report/report-page.js";
import type { ReportedStep } from "../../../src/core/release/reports/plan-report.js";
import { checkOffline, openSource, upgradePath } from "../../../src/engine/index.js";
import { StepTimes } from "../../../src/engine/ledger/step-times.js";
import { EdgeChecker } from "../../../src/engine/operations/catalog/edge-checker.js";
import { upgradeGraphOf } from "../../../src/engine/operations/catalog/upgrade-graph.js";
import { crd, object, secret } from "../../engine/operations/apply/objects.js";
import { catalogOf, line, type Spec } from "../../inputs/repositories/olm/fixtures.js";
import { fileOf } from "../../inputs/sources/fixtures.js";

async function chartOf(specs: Spec[]) {
  const catalog = await catalogOf(specs);
  const pkg = catalog.packages.get("kiln")!;
  return { catalog, chart: await upgradeGraphOf(pkg, pkg.channels.get("stable")!, new EdgeChecker({})) };
}

test("a chart recommends from every version what catalog path does", async () => {
  const { catalog, chart } = await chartOf([
    { version: "1.0.0" },
    { version: "2.0.0", replaces: "1.0.0", deployment: "interim" },
    { version: "3.0.0", replaces: "2.0.0" },
    { version: "4.0.0", replaces: "3.0.0", skipRange: "<4.0.0", selector: "two" },
  ]);
  for (const [index, { name }] of chart.nodes.entries()) {
    const { hops } = await upgradePath(catalog, { packageName: "kiln", from: name });
    expect(chart.routes[index]?.map((node) => chart.nodes[node]?.name)).toEqual(hops.map(({ to }) => to));
  }
  expect(chart.routes[chart.oldest!]?.map((node) => chart.nodes[node]?.version)).toEqual(["2.0.0", "4.0.0"]);
});

test("edges that are too many to draw are counted on their versions", async () => {
  const versions = Array.from({ length: 12 }, (_, minor) => `1.${minor}.0`);
  const { chart } = await chartOf(line(versions).map((spec) => ({ ...spec, skipRange: `<${spec.version}` })));
  const { shapes, folded } = channelPicture(chart);
  const counts = shapes.map(({ children: [title] }) =>
    Number(/skips: (\d+)/.exec(JSON.stringify(title ?? ""))?.[1] ?? 0),
  );
  expect([chart.edges.length, folded, counts.reduce((a, b) => a + b)]).toEqual([66, 54, 54]);
});

test("a plan's stages hold each step once, and all that follows a point of no return is past it", () => {
  const shapes = fc.array(fc.tuple(fc.array(fc.nat(3), { maxLength: 2, minLength: 1 }), fc.nat(15)), {
    maxLength: 400,
    size: "max",
  });
  fc.assert(
    fc.property(shapes, (rows) => {
      const steps = rows.map(
        ([backs, roll], index): ReportedStep => ({
          id: `${index}`,
          action: roll === 1 ? "checkpoint" : "create",
          after: backs.filter((back) => back < index).map((back) => `${index - 1 - back}`),
          noReturn: roll === 7 ? "data has moved" : undefined,
        }),
      );
      const stages = stagesOf(steps);
      expect(stages.length).toBeLessThanOrEqual(60);
      const ids = (some: ReportedStep[]) => some.map(({ id }) => Number(id)).sort((a, b) => a - b);
      expect(ids(stages.flatMap((stage) => stage.steps))).toEqual(
        ids(steps.filter(({ action }) => action === "create")),
      );
      const past = new Set<string>();
      for (const { id, after, noReturn } of steps) if (noReturn ?? after.some((each) => past.has(each))) past.add(id);
      expect(stages.filter((stage) => !stage.isPastReturn && stage.steps.some(({ id }) => past.has(id)))).toEqual([]);
    }),
    { numRuns: 40 },
  );
});

test("the times of a large plan are few, and keep the step that took longest and the one that runs", () => {
  let now = 0;
  const times = new StepTimes(6680, [[1, 5]], () => now);
  times.begin(6000);
  for (let step = 100; step < 6000; step++) {
    const end = times.begin(step);
    now += step === 4321 ? 900 : 1;
    end();
  }
  const kept = times.longest();
  expect(kept.length).toBeLessThanOrEqual(250);
  expect(kept).toEqual(
    expect.arrayContaining([
      [4321, 4221, 5121],
      [6000, 0],
    ]),
  );
  expect(kept).not.toContainEqual([1, 5]);
});

test("details put an object under the field that it breaks, and hide a Secret's value", async () => {
  const fileWith = (...objects: object[]) => fileOf(objects.map((each) => JSON.stringify(each)).join("\n---\n"));
  const sourceWith = (port: object, key: object) => {
    const properties = {
      ports: { type: "object", additionalProperties: { type: "integer", ...port } },
      key: { type: "string", ...key },
    };
    return openSource(fileWith(crd("a.test", "Widget", properties), secret({ key: "hunter2-hunter2" })));
  };
  const widget = object("a.test/v1", "Widget", "first", { spec: { ports: { web: 8080 } } });
  const { details } = await checkOffline(
    await sourceWith({}, {}),
    await sourceWith({ maximum: 99 }, { default: "hunter2-hunter2" }),
    {
      details: true,
      objects: [{ object: widget, origin: { file: "live", line: 1 } }],
    },
  );
  expect(details?.schemas[0]?.versions[0]?.fields).toMatchObject([
    { path: "spec.ports[*]", affected: [{ object: { name: "first" }, severity: "error" }] },
    { path: "spec.key", changes: [{ description: expect.stringContaining("(hidden)") }], affected: [] },
  ]);
});

test("a page does not repeat the credentials in a source's URL", () => {
  expect(shownLocation("https://me:key@host.test/a.yaml?token=key")).toBe("https://host.test/a.yaml");
});
