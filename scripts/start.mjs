// `npm start` gives a tour in a throwaway sandbox. `npm start -- ARGS` runs the command line.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const REFUSED = 1;

const TOUR = [
  { title: "Install an operator", command: "apply beekeeper examples/demo/1.0.0.yaml --settle 0" },
  { title: "Give it something to manage", command: "apply orchard examples/demo/hive.yaml" },
  {
    title: "Try a broken upgrade: it is refused before the first write",
    command: "apply beekeeper examples/demo/1.1.0-broken.yaml",
    expected: REFUSED,
  },
  { title: "Upgrade to the corrected version", command: "apply beekeeper examples/demo/1.1.1.yaml --settle 2s" },
  { title: "Look back", command: "history beekeeper" },
  { title: "Remove the data", command: "uninstall orchard" },
  { title: "Remove the operator, and confirm that it is gone", command: "uninstall beekeeper" },
];

const statusAfter = (signal) => 128 + constants.signals[signal];

function startPawl(args, options) {
  return spawn(process.execPath, [join(root, "dist/cli/pawl.js"), ...args], { stdio: "inherit", ...options });
}

async function statusOf(child) {
  const [status, signal] = await once(child, "exit");
  return status ?? statusAfter(signal);
}

function runCommandLine(args) {
  // npm runs a script in the package's folder, and keeps the user's in INIT_CWD.
  const child = startPawl(args, { cwd: process.env.INIT_CWD });
  // The terminal sends these to pawl too, and a second one would end it before it has freed its lock.
  for (const name of ["SIGINT", "SIGHUP"]) process.on(name, () => {});
  process.on("SIGTERM", () => child.kill("SIGTERM"));
  return statusOf(child);
}

async function runStep(args, signal) {
  signal.throwIfAborted();
  const child = startPawl(args, { cwd: root });
  const stop = () => child.kill("SIGTERM");
  signal.addEventListener("abort", stop);
  return statusOf(child).finally(() => signal.removeEventListener("abort", stop));
}

/** The operator's two images are put together from this machine's Node. */
async function showRehearsal(tsImport, folder, signal) {
  const [{ RECIPES }, { RootFolder }] = await Promise.all(
    ["recipes", "root-folder"].map((name) => tsImport(`../test/e2e/support/images/${name}.ts`, import.meta.url)),
  );
  const releases = "examples/node-features/releases";
  const args = ["rehearse", `${releases}/1.0.0/manifests.yaml`, `${releases}/2.0.0/manifests.yaml`];
  args.push("--objects", `${releases}/1.0.0/sample.yaml`, "-n", "node-features-system");
  for (const version of ["1.0.0", "2.0.0"]) {
    const [image, path] = [`localhost/node-features:${version}`, join(folder, version)];
    await RECIPES[image](new RootFolder(path, { isBare: true }));
    args.push("--image", `${image}=${path}`);
  }
  console.log(
    `\n== And last: run a real operator's upgrade on a copy, to see what its new code does\n$ pawl ${args.join(" ")}\n`,
  );
  const status = await runStep(args, signal);
  signal.throwIfAborted();
  if (status !== 0) console.log("The rehearsal could not be shown on this machine.");
}

async function walkThrough(kubeconfig, signal) {
  for (const [index, { title, command, expected = 0 }] of TOUR.entries()) {
    signal.throwIfAborted();
    const args = [...command.split(" "), "-n", "apiary"];
    console.log(`\n== ${index + 1} of ${TOUR.length}: ${title}\n$ pawl ${args.join(" ")}\n`);
    const status = await runStep([...args, "--kubeconfig", kubeconfig], signal);
    if (status !== expected) throw new Error(`pawl ${command} ended with status ${status} instead of ${expected}`);
  }
}

async function giveTour() {
  const interruption = new AbortController();
  const { signal } = interruption;
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => interruption.abort(name));
  console.log("Starting a sandbox: a real Kubernetes control plane on loopback. No container runs in it.");
  let sandbox;
  try {
    // Unlike `pawl sandbox up`, a sandbox that this process holds ends with it, even after `kill -9`.
    const { tsImport } = await import("tsx/esm/api");
    const { startSandbox } = await tsImport("../src/io/sandbox/sandbox.ts", import.meta.url);
    sandbox = await startSandbox({ signal });
    await walkThrough(sandbox.kubeconfig, signal);
    if (process.platform === "linux") await showRehearsal(tsImport, join(sandbox.directory, "images"), signal);
    console.log("\nThat was the tour. For the commands, run: npm start -- --help");
    return 0;
  } catch (error) {
    if (signal.aborted) return statusAfter(signal.reason);
    console.error(`The tour has stopped: ${error.message}`);
    return 1;
  } finally {
    await sandbox?.stop();
    if (sandbox) console.log("The sandbox is gone.");
  }
}

const args = process.argv.slice(2);
process.exitCode = await (args.length > 0 ? runCommandLine(args) : giveTour());
