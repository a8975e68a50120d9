import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { deployment, kilnCrd } from "./kilns.js";

const folder = mkdtempSync(join(tmpdir(), "pawl-check-"));
afterAll(() => rmSync(folder, { recursive: true }));

function file(name: string, ...documents: object[]): string {
  writeFileSync(join(folder, name), documents.map((document) => JSON.stringify(document)).join("\n---\n"));
  return join(folder, name);
}

function check(...args: string[]): Promise<{ status: unknown; output: string }> {
  return new Promise((resolve) => {
    execFile(process.execPath, ["--import", "tsx", "src/apps/cli/main.ts", "check", ...args], (error, stdout, stderr) =>
      resolve({ status: error?.code ?? 0, output: stdout + stderr }),
    );
  });
}

const from = file("from.yaml", kilnCrd(), deployment());
const warns = file("warns.yaml", deployment());
const blocks = file("blocks.yaml", kilnCrd(), deployment({ app: "oven" }));
const config = file("pawl.yaml", { version: 1, allow: [{ rule: "immutable-field", reason: "recreated on Friday" }] });

test.each([
  ["a warning", [from, warns], 0, "Passed with warnings"],
  ["--fail-on warning", [from, warns, "--fail-on", "warning", "-o", "markdown"], 1, "## Passed with warnings"],
  ["an error", [from, blocks, "-o", "sarif"], 1, '"ruleId": "immutable-field"'],
  ["--allow", [from, blocks, "--allow", "immutable-field:deployment/kiln", "-o", "json"], 0, '"waived": "error"'],
  ["--config", [from, blocks, "--config", config, "--fail-on", "warning"], 0, "Waived: recreated on Friday"],
  ["standard input twice", ["-", "-"], 2, "only once"],
])("%s", async (_, args, status, text) => {
  expect(await check(...args)).toEqual({ status, output: expect.stringContaining(text) });
});
