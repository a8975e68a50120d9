import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { writeCorpus } from "./small-corpus.js";

const root = fileURLToPath(new URL("../..", import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "pawl-corpus-"));
const OLD_ROLE = { apiVersion: "rbac.authorization.k8s.io/v1beta1", kind: "ClusterRole", metadata: { name: "old" } };

async function corpus(...args: string[]) {
  const child = spawn(process.execPath, ["--import", "tsx", "scripts/corpus/main.ts", ...args], { cwd: root });
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { status, stdout, stderr };
}

beforeAll(() => {
  writeCorpus(folder, [
    { name: "needy", label: "accepted", from: { hasPrerequisites: true }, to: { hasPrerequisites: true } },
    { name: "mislabelled", label: "accepted", to: { selector: "other" } },
    { name: "relabelled", label: "selector-immutable", to: { selector: "other" } },
    { name: "moved", label: "stored-version-dropped", to: { crdVersion: "v2" } },
    { name: "lossy", label: "stored-version-dropped", to: { crdVersion: "v2", field: "width" } },
    { name: "faulty", label: "accepted", from: { extra: OLD_ROLE } },
  ]);
});
afterAll(() => rmSync(folder, { recursive: true, force: true }));

describe("npm run corpus", () => {
  test("counts each course, leaves a faulty bundle out, and fails for the one miss", async () => {
    const { status, stdout } = await corpus(folder);
    expect(stdout).toMatch(/^Left out: faulty\/.*rbac.authorization.k8s.io\/v1beta1$/m);
    expect(new Set(stdout.match(/^MISS: [^:]*: \w+/gm))).toEqual(
      new Set(["MISS: mislabelled/1.0.0 -> 1.1.0: upgrade"]),
    );
    const counts = [
      "5 of 5 old sides install",
      "5 of 5 old sides uninstall",
      "5 of 5 checks",
      "1 of 2 accepted",
      "1 of 1 changed selectors",
      "2 of 2 dropped",
      "1 upgraded",
      "1 refused",
      "5 of 5 releases uninstall",
      "1 of 1 clusters",
      "Edges with stand-ins: 1.",
      "Examples created: 5.",
    ];
    for (const count of counts) expect(stdout).toContain(count);
    expect(status).toBe(1);
  }, 400_000);

  test.each([
    [[join(folder, "absent")], "cannot read"],
    [[folder, "--package", "nonesuch"], "no edge of the package nonesuch"],
    [[folder, "--subset", "0"], "a whole number above 0"],
  ])("refuses bad input (%#)", async (args, message) => {
    expect(await corpus(...args)).toEqual({ status: 2, stdout: "", stderr: expect.stringContaining(message) });
  });
});
