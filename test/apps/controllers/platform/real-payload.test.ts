import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { openSource } from "../../../../src/inputs/sources/open.js";
import { ancestryOf, planFor } from "../../../inputs/sources/payload/planning.js";
import { runPawl } from "../../../support/pawl.js";

function payload(version: string): string {
  const { PAWL_PAYLOADS } = process.env;
  if (!PAWL_PAYLOADS)
    throw new Error("PAWL_PAYLOADS must name the folder with OpenShift's 4.17 and 4.18; see docs/dev/testing.md");
  return join(PAWL_PAYLOADS, version);
}

async function stepsWith(...flags: string[]): Promise<string[]> {
  const { status, stdout } = await runPawl(["plan", "os", payload("4.18"), "--offline", "-o", "json", ...flags]);
  expect(status).toBe(0);
  return JSON.parse(stdout).steps.map(({ id }: any) => id);
}

const operatorsIn = (ids: string[]) => ids.flatMap((id) => /clusteroperator\.[^/]+\/(.*)/.exec(id)?.[1] ?? []).sort();

test("capabilities and feature sets filter it", async () => {
  const [all, none, preview] = await Promise.all([
    stepsWith(),
    stepsWith("--capability=None"),
    stepsWith("--feature-set=TechPreviewNoUpgrade"),
  ]);
  expect(operatorsIn(all)).toEqual(["authentication", "cluster-autoscaler", "console", "dns", "machine-api"]);
  expect(operatorsIn(none)).toEqual(["authentication", "dns"]);
  expect(preview.filter((id) => !all.includes(id))).toEqual([expect.stringContaining("dnsnameresolvers")]);
});

test("the profile chooses between two files of one Deployment", async () => {
  const fileOf = async (profile?: string) => {
    const { objects } = await planFor(undefined, await openSource(payload("4.18"), { profile }));
    const found = objects.filter(
      ({ object }) => object.kind === "Deployment" && object.metadata.name === "dns-operator",
    );
    return found.map(({ origin }) => basename(origin.file));
  };
  expect(await fileOf()).toEqual(["0000_70_dns-operator_02-deployment.yaml"]);
  expect(await fileOf("ibm-cloud-managed")).toEqual(["0000_70_dns-operator_02-deployment-ibm-cloud-managed.yaml"]);
});

test("4.17 to 4.18 passes the check, and goes level by level", async () => {
  expect(await runPawl(["check", payload("4.17"), payload("4.18")])).toMatchObject({ status: 0 });
  const { objects, steps } = await planFor(await openSource(payload("4.17")), await openSource(payload("4.18")));
  const ancestry = ancestryOf(steps);
  const placed = steps.flatMap((step) => {
    if (!("index" in step) || step.action === "trim") return [];
    const file = basename(objects[step.index!]!.origin.file);
    return { id: step.id, file, level: Number(file.split("_")[1]), component: file.split("_")[2] };
  });
  expect([...new Set(placed.map(({ level }) => level))]).toEqual([0, 30, 50, 70, 90]);
  for (const step of placed) {
    const { ended, written } = ancestry.get(step.id)!;
    for (const other of placed) {
      if (other.level < step.level) expect(ended).toContain(other.id);
      else if (other.level > step.level || other.component !== step.component) expect(written).not.toContain(other.id);
      else if (other.file < step.file) expect(written).toContain(other.id);
    }
  }
});
