import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { WAIVABLE_NAMES } from "../../../src/core/checks/rules.js";
import { parseWaiver } from "../../../src/core/checks/waivers.js";
import { readConfig } from "../../../src/engine/operations/config-file.js";
import { deployment } from "./kilns.js";
import { checkInline } from "./support.js";

const folder = mkdtempSync(join(tmpdir(), "pawl-config-"));
afterAll(() => rmSync(folder, { recursive: true }));

function configOf(text: string) {
  writeFileSync(join(folder, "pawl.yaml"), text);
  return readConfig(join(folder, "pawl.yaml"));
}

test.each([
  ["immutable-field", "pass"],
  ["immutable-field:kiln", "pass"],
  ["immutable-field:Deployment.apps/kiln", "pass"],
  ["immutable-field:deployment/default/kiln", "pass"],
  ["immutable-field:deployment/other/kiln", "block"],
  ["immutable-field:service/kiln", "block"],
  ["crd-removed:kiln", "block"],
  ["watch-scope-changed", "block"],
])("--allow %s gives %s", async (text, verdict) => {
  const waivers = [parseWaiver(text, WAIVABLE_NAMES)];
  const result = await checkInline([deployment()], [deployment({ app: "oven" })], { waivers });
  expect(result.verdict).toBe(verdict);
  expect(result.findings.map(({ waived }) => waived)).toEqual([verdict === "pass" ? "error" : undefined]);
});

test.each(["immutable", "immutable-field:", "immutable-field:deployment/*"])("--allow %s is refused", (text) => {
  expect(() => parseWaiver(text, WAIVABLE_NAMES)).toThrow(`--allow ${text}: `);
});

test("a config file holds waivers in either form, whatever its line ends", async () => {
  const text = "\ufeffversion: 1\r\nallow:\r\n- crd-removed:crd/a\r\n- rule: api-missing\r\n  reason: comes first\r\n";
  expect((await configOf(text)).waivers).toEqual([
    { rule: "crd-removed", object: "crd/a" },
    { rule: "api-missing", reason: "comes first" },
  ]);
});

test.each([
  ["", /is empty/],
  ["allow: []", /:1: a config file needs "version: 1"/],
  ["version: 2\nnew: true", /:1: this pawl reads only/],
  ["version: 1\nallow: crd-removed", /:2: allow must be a list/],
  ["version: 1\nallow:\n- rule: crd-removed\n  objects: a", /:4: "objects" has no meaning here/],
  ["version: 1\nallow:\n- rule: crd-removed\n  object:", /:3: name the object/],
  ["version: 1\nallow:\n- rule: crd-gone", /:3: there is no rule "crd-gone"/],
  ["version: 1\n---\nversion: 1", /:3: a config file holds one document/],
])("the config file %j is refused", async (text, message) => {
  await expect(configOf(text)).rejects.toThrow(message);
});
