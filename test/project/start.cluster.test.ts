import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";

const root = fileURLToPath(new URL("../..", import.meta.url));

/** Runs the script as npm does, in a process group of its own as a terminal would give it. */
async function start(args: string[], { standingIn = root, interruptAt = "" } = {}) {
  const temporary = mkdtempSync(join(tmpdir(), "pawl-start-"));
  onTestFinished(() => rmSync(temporary, { recursive: true, force: true }));
  const child = spawn(process.execPath, ["scripts/start.mjs", ...args], {
    cwd: root,
    env: { ...process.env, INIT_CWD: standingIn, TMPDIR: temporary, KUBECONFIG: join(temporary, "absent") },
    detached: true,
  });
  let output = "";
  const hear = (text: string) => {
    const hadIt = output.includes(interruptAt);
    output += text;
    if (!hadIt && output.includes(interruptAt)) process.kill(-child.pid!, "SIGINT");
  };
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", hear);
  const [status] = await once(child, "close");
  return {
    status,
    output,
    sandboxes: readdirSync(temporary).filter((name) => /^pawl-(sandbox|rehearsal)-/.test(name)),
  };
}

describe("npm start", () => {
  test("installs, is refused, upgrades, uninstalls, rehearses and cleans up", async () => {
    const { status, output, sandboxes } = await start([]);
    expect(output).toMatch(
      /Installed beekeeper.*immutable-field.*"Beatrix".*Refused, with nothing changed.*waiting on deployment\/beekeeper.*100% complete.*Uninstalled beekeeper.*operand-restarted.*That was the tour/s,
    );
    expect({ status, sandboxes }).toEqual({ status: 0, sandboxes: [] });
  });

  test("stops at Ctrl-C and cleans up", async () => {
    const { status, output, sandboxes } = await start([], { interruptAt: "Working towards" });
    expect(output).toContain("The sandbox is gone.");
    expect(output).not.toContain("That was the tour");
    expect({ status, sandboxes }).toEqual({ status: 130, sandboxes: [] });
  });

  test.each([
    ["1.1.1.yaml", 0],
    ["1.1.0-broken.yaml", 1],
    ["absent.yaml", 2],
  ])("runs the command line where the user stands: %s ends with %i", async (target, expected) => {
    const { status } = await start(["check", "1.0.0.yaml", target], { standingIn: join(root, "examples/demo") });
    expect(status).toBe(expected);
  });
});
