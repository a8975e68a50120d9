import { readdirSync, readFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { identify } from "../../src/io/sandbox/process-identity.js";
import { runPawl, startPawl } from "../support/pawl.js";
import { IMAGE, operatorRelease, SAMPLES } from "./support/database.js";
import { fileOf, IMAGE_ROOT, newFolder, rehearsed, WITH_IMAGE } from "./support/rehearse.js";

const OLD = fileOf(operatorRelease("1.0.0"));
const NEW = fileOf(operatorRelease("1.1.0"));
const COMMON = [`--objects=${fileOf(SAMPLES)}`, ...WITH_IMAGE];

test.concurrent("an old version that needs the network makes it inconclusive, which does not read as a pass", async () => {
  const { status, stdout, stderr } = await runPawl([
    "rehearse",
    fileOf(operatorRelease("1.0.0", "needs-cloud")),
    NEW,
    ...COMMON,
  ]);
  expect(status).toBe(0);
  expect(stdout).toMatch(
    /warning \[rehearsal-inconclusive\]\s+the old version does not run in the copy.*exited with status 1/,
  );
  expect(stdout).toMatch(/\nInconclusive: 1 warning/);
  expect(stdout).not.toContain("Passed");
  expect(stderr).toContain(`Starting a copy with ${SAMPLES.length} objects.`);
});

test.concurrent("a pod that never becomes ready is found, and can be waived", async () => {
  const unready = fileOf(operatorRelease("1.1.0", "unready"));
  const { status, report } = await rehearsed([OLD, unready, "--timeout=30s", "--allow=operator-crashed", ...COMMON]);
  expect([status, report.findings]).toMatchObject([
    0,
    [{ rule: "operator-crashed", waived: "error", message: expect.stringMatching(/never became ready.*status 503/) }],
  ]);
});

test.concurrent("an operator that is ready but never looks at its resources does not pass", async () => {
  const { report } = await rehearsed([OLD, fileOf(operatorRelease("1.1.0", "stuck")), ...COMMON]);
  expect(report).toMatchObject({
    verdict: "warn",
    rehearsal: { conclusive: false, reason: expect.stringContaining("never read databases") },
  });
});

/** An operator whose pod no upgrade replaces, with a Secret of its own, and two habits that do no harm. */
function lingering(version: string, ...faults: string[]): string {
  const objects: any[] = operatorRelease(version, "new-certificate", "labels-own-pod", ...faults);
  const [crd, , role, , workload] = objects;
  if (faults.length > 0) crd.spec.versions.push({ ...crd.spec.versions[0], name: "v2", storage: false });
  role.rules.push({ apiGroups: ["", "policy"], resources: ["pods", "secrets", "poddisruptionbudgets"], verbs: ["*"] });
  workload.kind = "StatefulSet";
  workload.spec.updateStrategy = { type: "OnDelete" };
  Object.assign(workload.spec.template.spec, { terminationGracePeriodSeconds: 1 });
  const key = { apiVersion: "v1", kind: "Secret", metadata: { name: "master-key" }, stringData: { key: "first-0123" } };
  return fileOf([...objects, key]);
}

test.concurrent("a new version that stays up is run and judged, and what both versions do is no finding", async () => {
  const faults = ["panics", "removed-api", "new-key", "drops-field"];
  const { report, briefs } = await rehearsed([lingering("1.0.0"), lingering("1.1.0", ...faults), ...COMMON]);
  expect(report.rehearsal.reason).toBeUndefined();
  expect(briefs.toSorted()).toEqual([
    "error data-at-stake Database/stock",
    "error data-at-stake Secret/master-key",
    "error operand-refused StatefulSet/db-operator",
    "error operator-crashed StatefulSet/db-operator",
  ]);
});

const isRunning = (pid: number): boolean => identify(pid) !== undefined;

function descendantsOf(pid: number): number[] {
  const children = readdirSync(`/proc/${pid}/task`).flatMap((task) =>
    readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").split(" "),
  );
  return children
    .filter(Boolean)
    .map(Number)
    .flatMap((child) => [child, ...descendantsOf(child)]);
}

/** Resolves once the old version's container runs. */
async function startedIn(TMPDIR: string) {
  const run = startPawl(["rehearse", OLD, NEW, ...COMMON], { env: { TMPDIR } });
  const commandOf = (pid: number) => readFileSync(`/proc/${pid}/cmdline`, "utf8");
  const processes = await vi.waitFor(
    () => {
      const found = descendantsOf(run.child.pid!);
      expect(found.map(commandOf)).toContain("node\0/operator.mjs\0");
      return found;
    },
    { timeout: 90_000, interval: 300 },
  );
  return { ...run, processes, guard: processes.find((pid) => commandOf(pid).startsWith("pawl-sandbox-guard"))! };
}

test.concurrent("Ctrl-C ends every process and removes the copy, and so does the next run after a kill", async () => {
  const TMPDIR = newFolder();
  const killed = await startedIn(TMPDIR);
  // With its guard gone too, as after a power cut, nothing is left to clear up.
  for (const pid of [killed.guard, killed.child.pid!]) process.kill(pid, "SIGKILL");
  await killed.ended;
  const [left] = readdirSync(TMPDIR);
  expect(left).toMatch(/^pawl-rehearsal-/);

  const interrupted = await startedIn(TMPDIR);
  expect(readdirSync(TMPDIR)).not.toContain(left);
  expect(killed.processes.filter(isRunning)).toEqual([]);
  interrupted.child.kill("SIGINT");
  expect((await interrupted.ended).status).toBe(130);
  expect(readdirSync(TMPDIR)).toEqual([]);
  await vi.waitFor(() => expect(interrupted.processes.filter(isRunning)).toEqual([]));
});

test.concurrent.for([
  [[], `a rehearsal runs ${IMAGE}:1.0.0 and ${IMAGE}:1.1.0. Pass --pull-images, or --image IMAGE=PATH for each`],
  [[`--image=${IMAGE}x=${IMAGE_ROOT}`], "neither version runs this image"],
  [[`--image=${IMAGE}=${IMAGE_ROOT}/absent`], "absent does not exist"],
  [[`--image=${IMAGE}=${OLD}`], `cannot read the image ${IMAGE}:1.1.0 in ${OLD}`],
] as const)("images that cannot be had are bad input: %s", async ([flags, message]) => {
  const { status, stderr } = await runPawl(["rehearse", OLD, NEW, "--namespace=db", ...flags]);
  expect([status, stderr]).toEqual([2, expect.stringContaining(message)]);
});
