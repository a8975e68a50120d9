import { expect, test } from "vitest";
import { auditCatalog } from "../../../../src/engine/index.js";
import { runPawl } from "../../../support/pawl.js";
import { bundleFolder, catalogFolder, line, type Spec } from "./fixtures.js";

const run = (...args: string[]) => runPawl(["catalog", ...args]);

/** Only 0.9.0 has another selector. */
const SPECS: Spec[] = [
  ...line(["1.0.0", "1.1.0"], { owns: "Kiln" }),
  { version: "1.2.0", replaces: "1.1.0", skipRange: "<1.2.0", owns: "Kiln" },
  { version: "0.9.0", selector: "old", channels: "old", owns: "Kiln" },
  ...line(["1.0.0", "1.1.0"], { package: "wheel" }),
];

test("list shows heads and deprecations, and validate fails on an error", async () => {
  const entries = [{ reference: { schema: "olm.channel", name: "old" }, message: "Use stable." }];
  const folder = catalogFolder(
    [...SPECS, { package: "glaze", version: "1.0.0", skipRange: "~1" }],
    [{ schema: "olm.deprecations", package: "kiln", entries }],
  );
  const [all, one, validation] = await Promise.all([
    run("list", folder),
    run("list", folder, "kiln"),
    run("validate", folder, "-o", "json"),
  ]);
  expect(all).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^kiln +stable +1\.2\.0 +2 +4$/m),
    stderr: expect.stringContaining("package glaze"),
  });
  expect(one).toMatchObject({ stdout: expect.stringContaining("old is deprecated: Use stable."), stderr: "" });
  expect([validation.status, JSON.parse(validation.stdout)]).toMatchObject([
    1,
    { valid: false, problems: [{ kind: "bad-range" }] },
  ]);
});

test("a catalog's text stays text in every form of the graph", async () => {
  const folder = catalogFolder(line(["1.0.0", "1.1.0"], { package: 'k"\\\u001b[2J\n<b>' }));
  const [text, dot, mermaid] = await Promise.all(
    ["text", "dot", "mermaid"].map(async (format) => (await run("graph", folder, "-o", format)).stdout),
  );
  expect(`${text}${dot}${mermaid}`).not.toContain("\u001b");
  expect(text).toContain("replaces 1.0.0");
  expect(dot).toContain(String.raw`c0n1 [label="k\"\\\\u001b[2J <b>.v1.0.0"];`);
  expect(mermaid).toContain('c0n1["k#34;#92;#92;u001b#91;2J #60;b#62;.v1.0.0"]');
  expect(mermaid).toContain("c0n1 -->|replaces| c0n0");
});

test("path goes round a blocked edge and says so", async () => {
  // The Deployment's selector changes, but the version between has it under another name.
  const folder = bundleFolder([
    { version: "1.0.0" },
    { version: "1.1.0", replaces: "1.0.0", deployment: "interim" },
    { version: "1.2.0", replaces: "1.1.0", skipRange: "<1.2.0", selector: "two" },
  ]);
  const { status, stdout } = await run("path", folder, "kiln", "v1.0.0");
  expect(status).toBe(0);
  expect(stdout).toMatch(
    /2 hops\n.*1\.0\.0 -> 1\.1\.0[^]*1\.1\.0 -> 1\.2\.0[^]*Avoided\n.*1\.0\.0 -> 1\.2\.0 \(skipRange\): blocked\n.*immutable-field/,
  );
});

test("the library's audit ends with nobody to hear its progress", async () => {
  expect(await auditCatalog(bundleFolder(SPECS), { threads: 1 })).toMatchObject({ packages: 2, counts: { block: 1 } });
});

test("audit checks every edge on several threads, and parses a repeated file once", async () => {
  const { status, stdout } = await run("audit", bundleFolder(SPECS), "--threads", "2", "-o", "json");
  const { edges, read } = JSON.parse(stdout);
  expect(stdout.trimEnd()).toBe(JSON.stringify(JSON.parse(stdout), undefined, 2));
  expect(edges.map((edge: any) => `${edge.from} ${edge.toVersion} ${edge.verdict}`)).toEqual([
    "kiln.v0.9.0 1.2.0 block",
    "kiln.v1.0.0 1.1.0 pass",
    "kiln.v1.0.0 1.2.0 pass",
    "kiln.v1.1.0 1.2.0 pass",
    "wheel.v1.0.0 1.1.0 pass",
  ]);
  expect([status, read]).toMatchObject([1, { files: 10, parsedFiles: 7 }]);
});

test("what is not in the catalog is bad input", async () => {
  const folder = catalogFolder(SPECS);
  const [pkg, version] = await Promise.all([run("list", folder, "kil"), run("path", folder, "kiln", "1.0.0", "0.9.0")]);
  expect(pkg).toMatchObject({ status: 2, stderr: expect.stringContaining("has no package kil; it has kiln") });
  expect(version).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("nothing that fits 0.9.0; it is in old"),
  });
});
