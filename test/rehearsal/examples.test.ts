import { expect, test } from "vitest";
import { RELEASES as FEATURES } from "../../examples/node-features/releases.js";
import { manifestsOf } from "../../examples/packaging/manifests.js";
import { RELEASES as WEBAPP } from "../../examples/webapp/releases.js";
import { RECIPES } from "../e2e/support/images/recipes.js";
import { RootFolder } from "../e2e/support/images/root-folder.js";
import { READY_FILE, variantOf } from "../e2e/support/variant/definition.js";
import { fileOf, newFolder, rehearsed } from "./support/rehearse.js";

async function imageFlags(...images: string[]): Promise<string[]> {
  return Promise.all(
    images.map(async (image) => {
      const root = new RootFolder(newFolder());
      await RECIPES[image]!(root);
      return `--image=${image}=${root.path}`;
    }),
  );
}

test.concurrent("webapp's new image under its old Role lacks the permission for its Job", async () => {
  const [old, next] = [WEBAPP["1.0.0"], WEBAPP["2.0.0"]];
  const sources = [old, { ...old, image: next.image }].map((release) => fileOf(manifestsOf(release, "shop")));
  const flags = await imageFlags(old.image, next.image);
  const { status, finding } = await rehearsed([
    ...sources,
    "--namespace=shop",
    `--objects=${fileOf(old.samples)}`,
    ...flags,
  ]);
  expect(status).toBe(1);
  expect(finding("permission-missing")).toMatchObject({
    message: expect.stringMatching(/^the operator was denied: .*create.* jobs\.batch in shop$/),
    remedy: expect.stringMatching(/^Add this rule to role\/webapp-operator in shop:\n- apiGroups: \["batch"\]/),
  });
  // Its migration needs the database, which is simulated.
  expect(finding("rehearsal-inconclusive").message).toContain("the new version needs something that the copy lacks");
  expect(finding("operand-refused")).toBeUndefined();
});

test.concurrent("node-features deadlocks on a leader's lock, and the handover resolves that", async () => {
  const sources = (["1.0.0", "2.0.0"] as const).map((version) => {
    const objects: any[] = manifestsOf({ ...FEATURES[version], operator: variantOf(version, {}) }, "features");
    const [container] = objects.find(({ kind }) => kind === "Deployment").spec.template.spec.containers;
    container.command = ["node", "/app/variant.mjs"];
    container.readinessProbe = { exec: { command: ["stat", READY_FILE] }, periodSeconds: 2 };
    delete container.livenessProbe;
    return fileOf(objects);
  });
  const flags = await imageFlags(FEATURES["1.0.0"].image, FEATURES["2.0.0"].image);
  const samples = `--objects=${fileOf(FEATURES["1.0.0"].samples)}`;
  const { briefs, finding, report } = await rehearsed([...sources, "--namespace=features", samples, ...flags]);
  expect(briefs).toEqual([
    "warning handover-deadlock Deployment/node-features-operator",
    expect.stringMatching(/^warning operand-restarted DaemonSet/),
  ]);
  expect(finding("handover-deadlock").message).toMatch(
    /deadlocked: .*configmap\/node-features-lock for life\. Pawl's handover resolved it/,
  );
  expect(report.rehearsal.conclusive).toBe(true);
});
