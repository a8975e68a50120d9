import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { CONFIG_MAP } from "../../../src/core/k8s/kinds.js";
import { SANDBOX_MARKER } from "../../../src/core/k8s/sandbox-marker.js";
import { type RunningStatus, sandboxDown, sandboxStatus } from "../../../src/io/sandbox/lifecycle.js";
import { identify, isRunning } from "../../../src/io/sandbox/process-identity.js";
import { startSandbox } from "../../../src/io/sandbox/sandbox.js";
import { eventually, open, scratch } from "../kube/fixtures.js";

const MAIN = fileURLToPath(new URL("../../../src/apps/cli/main.ts", import.meta.url));
const LIBRARY = new URL("../../../src/io/sandbox/sandbox.ts", import.meta.url).href;

function node(args: string[], env = {}) {
  const child = spawn(process.execPath, ["--import", "tsx", ...args], { env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

/** The `sandbox` command on a directory of its own. A command returns only once all have let go of its streams. */
function aSandbox(env = {}) {
  const directory = scratch()("my sandbox");
  onTestFinished(async () => {
    await sandboxDown(directory);
  });
  const start = (...args: string[]) => node([MAIN, "sandbox", ...args, "--dir", directory], env);
  return { directory, start, pawl: (...args: string[]) => outcomeOf(start(...args)) };
}

async function outcomeOf(child: ReturnType<typeof node>) {
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { stdout, stderr, status };
}

function processesIn(directory: string) {
  const status = sandboxStatus(directory) as RunningStatus;
  expect(status.processes.map(({ name }) => name)).toEqual([
    "supervisor",
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
  ]);
  return status.processes.map(({ pid }) => identify(pid)!);
}

const allEnd = (processes: ReturnType<typeof processesIn>) =>
  eventually(() => expect(processes.filter(isRunning)).toEqual([]));

test("`up` prints the path alone, however often it is run, and `down` leaves nothing", async () => {
  const { directory, pawl } = aSandbox();
  const kubeconfig = join(directory, "kubeconfig");
  const both = await Promise.all([pawl("up", "--audit"), pawl("up", "--audit")]);
  const answer = { status: 0, stdout: `${kubeconfig}\n`, stderr: expect.stringContaining("No container runs") };
  expect(both).toEqual([answer, answer]);
  expect(both.filter(({ stderr }) => stderr.includes("already up"))).toHaveLength(1);
  const processes = processesIn(directory);
  expect(await pawl("up")).toEqual(answer);
  expect(processesIn(directory)).toEqual(processes);
  expect([directory, kubeconfig].map((path) => statSync(path).mode & 0o077)).toEqual([0, 0]);

  const stranger = await open(kubeconfig, { as: "stranger" });
  expect(await stranger.get(SANDBOX_MARKER)).toBeDefined();
  await expect(stranger.get({ ...CONFIG_MAP, name: "any" })).rejects.toMatchObject({ status: 403 });
  const status = JSON.parse((await pawl("status", "-o", "json")).stdout);
  expect(status).toMatchObject({
    state: "running",
    kubeconfig,
    server: expect.stringMatching(/^https:\/\/127\.0\.0\.1:/),
  });
  await eventually(() => expect(readFileSync(status.auditLog, "utf8")).toContain("stranger"));

  expect(await pawl("down")).toEqual({ status: 0, stdout: "", stderr: "The sandbox is down.\n" });
  expect(processes.filter(isRunning)).toEqual([]);
  expect(existsSync(directory)).toBe(false);
  expect(await pawl("down")).toMatchObject({ status: 0, stderr: expect.stringContaining("There is no sandbox") });
  expect((await pawl("status")).stdout).toMatch(/^State +stopped$/m);
});

test("a crash of the supervisor or of a program ends the rest, and `up` starts afresh", async () => {
  const { directory, pawl } = aSandbox();
  for (const victim of [0, 1]) {
    expect((await pawl("up")).status).toBe(0);
    const cluster = await open(join(directory, "kubeconfig"));
    await cluster.create({ ...CONFIG_MAP, metadata: { name: "only-once" } });
    const processes = processesIn(directory);
    process.kill(processes[victim]!.pid, "SIGKILL");
    await allEnd(processes);
    expect(sandboxStatus(directory).state).toBe("stopped");
  }
  expect(readFileSync(join(directory, "logs", "sandbox.log"), "utf8")).toContain("etcd was ended by SIGKILL");
});

test("an `up` that is killed halfway leaves nothing running", async () => {
  const path = scratch();
  // This etcd never gets ready.
  writeFileSync(path("etcd"), `#!/bin/sh\necho $$ > "${path("pid")}"\nexec /bin/sleep 600\n`, { mode: 0o755 });
  const { directory, start } = aSandbox({
    PAWL_K8S_BIN: path(),
    PATH: `${process.env.PAWL_K8S_BIN ?? ""}:${process.env.PATH}`,
  });
  const up = start("up");
  const etcd = await eventually(() => identify(Number(/\d+(?=\n)/.exec(readFileSync(path("pid"), "utf8"))![0]))!);
  expect(sandboxStatus(directory).state).toBe("starting");
  up.kill("SIGKILL");
  await allEnd([etcd]);
  await eventually(() => expect(sandboxStatus(directory).state).toBe("stopped"));
});

test("a program that cannot start is named, with the end of its log", async () => {
  const path = scratch();
  for (const name of ["etcd", "kube-apiserver", "kube-controller-manager"]) {
    writeFileSync(path(name), "#!/bin/sh\necho no space left\nexit 4\n", { mode: 0o755 });
  }
  const { status, stdout, stderr } = await aSandbox({ PAWL_K8S_BIN: path() }).pawl("up");
  expect({ status, stdout }).toEqual({ status: 1, stdout: "" });
  expect(stderr).toMatch(/etcd exited with status 4\. Its log ends:\n +no space left\n$/);
});

test.for(["up", "down"])("`%s` refuses a folder that holds other files", async (command) => {
  const path = scratch({ kubeconfig: "precious" });
  const { status, stderr } = await outcomeOf(node([MAIN, "sandbox", command], { PAWL_SANDBOX_DIR: path() }));
  expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining("is not a sandbox's directory") });
  expect(readdirSync(path())).toEqual(["kubeconfig"]);
});

test("a sandbox of the library ends with its process, and `down` leaves that process alone", async () => {
  const script = `console.log((await (await import("${LIBRARY}")).startSandbox()).kubeconfig)`;
  const parent = node(["--input-type=module", "-e", script]);
  const directory = dirname(String(await once(parent.stdout, "data")));
  const processes = processesIn(directory);
  await expect(sandboxDown(directory)).rejects.toThrow(`belongs to process ${parent.pid}`);
  await expect(startSandbox({ directory })).rejects.toThrow(/already runs/);
  parent.kill("SIGKILL");
  await allEnd(processes);
  await eventually(() => expect(existsSync(directory)).toBe(false));
});
