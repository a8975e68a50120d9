import { expect } from "vitest";
import { JOB, POD } from "../../src/core/k8s/kinds.js";
import { startPawl } from "../support/pawl.js";
import { BUSYBOX_IMAGE } from "./support/images/recipes.js";
import { applied, apply, diagnose } from "./support/outcomes.js";
import { eventually, type Site, test } from "./support/site.js";

const PASSWORD = "correct-horse-battery";

function releaseWith(site: Site, script: string): string {
  const container = {
    name: "migrate",
    image: BUSYBOX_IMAGE,
    command: ["sh", "-c", script],
    envFrom: [{ secretRef: { name: "database" } }],
  };
  const job = {
    ...JOB,
    metadata: { name: "schema", annotations: { "pawl.dev/migration": "true" } },
    spec: { backoffLimit: 0, template: { spec: { restartPolicy: "Never", containers: [container] } } },
  };
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "database" }, stringData: { PASSWORD } };
  return site.write({ "release.yaml": [secret, job] });
}

test.concurrent("a migration outlives pawl, and is not started twice", async ({ site }) => {
  const source = releaseWith(site, "echo adding a column; sleep 20; echo column added");
  const killed = startPawl(["apply", "app", source, "-n", site.namespace], { env: { KUBECONFIG: site.kubeconfig } });
  const pod = await eventually(async () => {
    const [first] = await site.list(POD);
    expect(first?.status.phase).toBe("Running");
    return first;
  });
  killed.child.kill("SIGKILL");

  const { notices } = await applied(site, source);
  expect(notices).toContain("column added");
  expect((await site.list(POD)).map(({ metadata }) => metadata.uid)).toEqual([pod.metadata.uid]);
});

test.concurrent("a failed migration shows its log, keeps it, and reruns only when asked", async ({ site }) => {
  const source = releaseWith(site, "echo no table notes for $PASSWORD; exit 3");
  const uidOfJob = async () => (await site.get(JOB, "schema")).metadata.uid;
  const failed = await apply(site, source);
  expect(failed.status).toBe(1);
  expect(failed.notices).toContain("no table notes");
  expect(failed.notices + failed.message).not.toContain(PASSWORD);
  expect(await diagnose(site)).toContainEqual(expect.objectContaining({ rule: "job-failed" }));
  const first = await uidOfJob();

  await site.kubectl("delete", "pods", "--all");
  const { stdout } = await site.pawl("status", "app");
  expect(stdout).toContain("no table notes");
  expect(stdout).not.toContain(PASSWORD);

  expect((await apply(site, source)).message).toContain("--rerun-failed");
  expect(await uidOfJob()).toBe(first);
  await apply(site, source, "--rerun-failed");
  expect(await uidOfJob()).not.toBe(first);
});
