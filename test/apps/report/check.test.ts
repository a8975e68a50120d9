import { expect, test } from "vitest";
import { checkMarkdown } from "../../../src/apps/report/check-markdown.js";
import { checkSarif } from "../../../src/apps/report/check-sarif.js";
import { checkText } from "../../../src/apps/report/check-text.js";
import { unpainted } from "../../../src/apps/report/terminal-text.js";
import type { Finding } from "../../../src/core/release/finding.js";
import type { CheckReport } from "../../../src/core/release/installation.js";

const object = { apiVersion: "apps/v1", kind: "Deployment", namespace: "shop", name: "web" };
const error: Finding = {
  rule: "immutable-field",
  severity: "error",
  object,
  path: "spec.selector",
  message: "is immutable",
  remedy: "Keep it.",
  origin: { file: "/repo/new dir/web.yaml", line: 7 },
  repairCost: "pods restart",
};
const note: Finding = {
  rule: "object-kept",
  severity: "info",
  object: { ...object, name: "db" },
  message: "is kept",
  remedy: "Apply:\n- a: 1",
};
const waived: Finding = {
  ...note,
  rule: "crd-removed",
  object,
  remedy: "Look.",
  waived: "warning",
  waiverReason: "unused",
};
const report: CheckReport = {
  verdict: "block",
  findings: [error, note, waived],
  notChecked: [{ what: "the code", why: "unread" }],
  installedBy: "the Helm release shop in shop",
  installation: { name: "shop", namespace: "shop", installer: { tool: "helm", name: "shop", namespace: "shop" } },
};
const sarifOf = (result: CheckReport): any =>
  checkSarif(result, {
    version: "1.0.0",
    rules: [{ name: "immutable-field", summary: "Frozen" }],
    source: "./new.yaml",
    root: "/repo",
  });

test("text groups by object, and ends with the verdict", () => {
  expect(checkText(report, unpainted)).toMatchInlineSnapshot(`
    "Checked against the Helm release shop in shop.

    Notes (--verbose shows them in full)
      [object-kept] deployment/db: is kept

    deployment/web in shop
      error [immutable-field] spec.selector (/repo/new dir/web.yaml:7)
        is immutable
        Fix: Keep it.
        Or use --repair. With it, pods restart.
      waived warning [crd-removed]
        is kept
        Look.
        Waived: unused

    Not checked
      the code: unread

    Blocked: 1 error, 1 note and 1 waived finding; 1 thing not checked."
  `);
});

test("Markdown leads with the verdict, shows waivers and folds notes", () => {
  expect(checkMarkdown(report)).toMatchInlineSnapshot(`
    "## Blocked: 1 error, 1 note and 1 waived finding; 1 thing not checked.

    Checked against the Helm release shop in shop.

    ### \`deployment/web in shop\`

    - **error** \`immutable-field\` at \`spec.selector\` (\`/repo/new dir/web.yaml:7\`)

      is immutable

      Fix: Keep it.

      Or use --repair. With it, pods restart.

    - **waived warning** \`crd-removed\`

      is kept

      Look.

      Waived: unused

    <details><summary>1 note</summary>

    ### \`deployment/db in shop\`

    - **info** \`object-kept\`

      is kept

      Apply:

      \`\`\`
      - a: 1
      \`\`\`

    </details>

    ### Not checked

    - the code: unread"
  `);
});

test("a manifest's text stays text", () => {
  const message = "<img src=x> [a](https://a.test) @team \u001b[2J\n```\n# out";
  const hostile = { ...report, findings: [{ ...error, message, path: "a`b" }] };
  const markdown = checkMarkdown(hostile);
  expect(markdown).toContain("\\<img src=x\\> \\[a\\](https:&#8288;//a.test) @&#8288;team");
  expect(markdown).toContain("  ````\n  ```\n  # out\n  ````");
  expect(markdown).toContain("`` a`b ``");
  expect(markdown + checkText(hostile, unpainted)).not.toContain("\u001b");
  expect(sarifOf(hostile).runs[0].results[0].message.text).toContain("\\[a\\]");
});

test("Markdown fits a pull request's comment, and says what it left out", () => {
  const markdown = checkMarkdown({ ...report, findings: Array.from({ length: 2000 }, () => error) });
  expect(markdown.length).toBeLessThan(65_536);
  expect(markdown).toMatch(/Left out for length: \d+ findings/);
});

test("SARIF gives every result a file, and a waived one the level of a note and a suppression", () => {
  const [run] = sarifOf(report).runs;
  const at = (uri: string, startLine: number) => [
    { physicalLocation: { artifactLocation: { uri }, region: { startLine } } },
  ];
  expect(run.results).toMatchObject([
    { ruleId: "immutable-field", level: "error", locations: at("new%20dir/web.yaml", 7) },
    { level: "note", locations: at("new.yaml", 1) },
    {
      level: "note",
      message: { text: expect.stringMatching(/^Waived warning: /) },
      suppressions: [{ kind: "external", justification: "unused" }],
    },
  ]);
  expect(run.invocations[0].toolExecutionNotifications).toEqual([
    { level: "note", message: { text: "Not checked: the code: unread" } },
  ]);
});

test.for([
  ["https://ann:s3cret@example.com:8443/a%20b/new.yaml?key=s3cret", "example.com%3A8443/a%20b/new.yaml"],
  ["oci://registry.test/kiln:1/manifests/a.yaml", "registry.test/kiln%3A1/manifests/a.yaml"],
  ["/elsewhere/new.yaml", "file:///elsewhere/new.yaml"],
])("SARIF locates %s with no scheme that GitHub refuses", ([file, uri]) => {
  const [result] = sarifOf({ ...report, findings: [{ ...error, origin: { file: file!, line: 1 } }] }).runs[0].results;
  expect(result.locations[0].physicalLocation.artifactLocation).toEqual({ uri });
  expect(result.message.text.includes("\nIn ")).toBe(file!.includes("://"));
  expect(JSON.stringify(result)).not.toContain("s3cret");
});
