import fc from "fast-check";
import { expect, test } from "vitest";
import { shortDiff } from "../../../src/apps/report/value-diff.js";
import { keyOf } from "../../../src/core/k8s/object.js";
import { withStringDataEncoded } from "../../../src/core/k8s/secrets.js";
import { changesOf } from "../../../src/core/plan/diff.js";
import { withReleaseLabels } from "../../../src/core/release/ownership/labels.js";
import { annotated, configMap, deployment, reads, role, secret } from "../../engine/operations/apply/objects.js";
import { ID, planned } from "./planning.js";
import { ANY_UPGRADE, SEEDED } from "./releases.js";

function changes(older: any[], newer: any[], showSecrets = false) {
  const { plan, release, facts } = planned(older, newer);
  for (const manifest of release.manifests) {
    const result = withReleaseLabels(manifest.object, ID);
    facts.dryRuns.set(manifest, { outcome: "accepted", result, malformed: [], conflicts: [] });
  }
  return changesOf(plan, release, facts, { showSecrets });
}

const withEnv = (...names: string[]) => deployment("web", { container: { env: names.map((name) => ({ name })) } });
const ENV = "spec.template.spec.containers[app].env";
const lastApplied = (text: string) =>
  annotated(configMap(), { "kubectl.kubernetes.io/last-applied-configuration": text });

test.for<[string, any, any, object[]]>([
  [
    "a key",
    configMap("a", { old: "1" }),
    configMap("a", { new: "" }),
    [
      { path: "data.old", before: "1" },
      { path: "data.new", after: '""' },
    ],
  ],
  [
    "a container",
    deployment(),
    deployment("web", { tag: "2" }),
    [
      {
        path: "spec.template.spec.containers[app].image",
        before: "registry.test/app:1.0.0",
        after: "registry.test/app:2",
      },
    ],
  ],
  ["an inserted item", withEnv("A"), withEnv("B", "A"), [{ path: `${ENV}[B]`, after: '{"name":"B"}' }]],
  [
    "an order",
    withEnv("A", "B"),
    withEnv("B", "A"),
    [{ path: `${ENV} (order)`, before: '["A","B"]', after: '["B","A"]' }],
  ],
  [
    "a rule",
    role([reads("pods")]),
    role([reads("pods"), reads("nodes")]),
    [{ path: "rules[]", after: JSON.stringify(reads("nodes")) }],
  ],
  [
    "kubectl's copy, hidden",
    lastApplied("a"),
    lastApplied("b"),
    [{ path: expect.stringContaining("last-applied"), before: "(hidden)", after: "(hidden)" }],
  ],
])("the diff shows %s", ([, older, newer, fields]) => {
  expect(changes([older], [newer]).map((change) => change.fields)).toEqual([fields]);
});

test("no Secret's value is in a diff, wherever it is repeated and however it is quoted", () => {
  const passwords = fc.string({ unit: fc.constantFrom("x", '"', "\\", "\n", "é") }).map((text) => `secret${text}end`);
  const release = (password: string, name: string) => [
    withStringDataEncoded(secret({ password })),
    configMap("settings", { [name]: `db://${password}@host` }),
    deployment("web", { container: { env: [{ name, value: password }], args: [password] } }),
  ];
  fc.assert(
    fc.property(passwords, passwords, (older, newer) => {
      const shown = changes(release(older, "A"), release(newer, "B")).flatMap(({ fields }) => fields);
      expect(shown.length).toBeGreaterThan(3);
      expect(JSON.stringify(shown)).not.toMatch(/secret|c2VjcmV0/);
    }),
    SEEDED,
  );
});

const running = (container: object) => deployment("web", { container });
const ARGS = "spec.template.spec.containers[app].args[]";

test.for<[string, any, any, object[]]>([
  [
    "a variable that has also moved",
    running({ env: [{ name: "DB_PASSWORD", value: "a" }] }),
    running({
      env: [
        { name: "TOKEN", value: "c" },
        { name: "DB_PASSWORD", value: "b" },
      ],
    }),
    [
      { path: `${ENV}[DB_PASSWORD].value`, before: "(hidden)", after: "(hidden)" },
      { path: `${ENV}[TOKEN]`, after: '{"name":"TOKEN","value":"(hidden)"}' },
    ],
  ],
  [
    "the argument after a flag",
    running({ args: ["--password", "a"] }),
    running({ args: ["-v", "--password", "b"] }),
    [
      { path: ARGS, before: "(hidden)" },
      { path: ARGS, after: "-v" },
      { path: ARGS, after: "(hidden)" },
    ],
  ],
  [
    "a file in which one of two changes",
    configMap("a", { file: "password: a\ntoken: t\nport: 1" }),
    configMap("a", { file: "password: b\ntoken: t\nport: 2" }),
    [
      {
        path: "data.file",
        before: "password: (hidden)\ntoken: (hidden)\nport: 1",
        after: "password: (hidden, changed)\ntoken: (hidden)\nport: 2",
      },
    ],
  ],
])("the diff hides the credential in %s", ([, older, newer, fields]) => {
  expect(changes([older], [newer]).map((change) => change.fields)).toEqual([fields]);
});

test("showSecrets shows credentials, and decodes a Secret's", () => {
  const release = (password: string) => [withStringDataEncoded(secret({ password })), configMap("a", { password })];
  const field = { path: "data.password", before: "old", after: "new" };
  expect(changes(release("old"), release("new"), true).flatMap(({ fields }) => fields)).toEqual([field, field]);
});

test("a diff names an object once, and claims no recreation without a removal", () => {
  fc.assert(
    fc.property(ANY_UPGRADE, ([older, newer]) => {
      const all = changes(older, newer);
      expect(new Set(all.map(({ object }) => keyOf(object))).size).toBe(all.length);
      expect(
        all.filter(({ change, fields }) => change === "recreate" || (change === "update" && fields.length === 0)),
      ).toEqual([]);
    }),
    SEEDED,
  );
});

const numbered = (count: number, stem = "line") =>
  Array.from({ length: count }, (_, index) => `${stem} ${index}`).join("\n");
const shown = (before?: string, after?: string) => shortDiff(before, after).map(({ mark, text }) => mark + text);

test("of a long text, only the changed lines and their neighbours are shown", () => {
  expect(shown(numbered(500), numbered(500).replace("line 250", "changed"))).toEqual([
    " …",
    " line 248",
    " line 249",
    "-line 250",
    "+changed",
    " line 251",
    " line 252",
    " …",
  ]);
});

test("a long line is shown around its changes, also among other lines", () => {
  const text = (word: string) => `first\n${"x ".repeat(2500)}${word} ${"y ".repeat(2500)}`;
  expect(shown(text("old"), text("new"))).toEqual([
    " first",
    expect.stringMatching(/^-…(x ){30}old (y ){29}y…$/),
    expect.stringMatching(/^\+…(x ){30}new (y ){29}y…$/),
  ]);
  expect(shown(`${"x".repeat(5000)}old`, `${"x".repeat(5000)}new`)).toEqual([
    expect.stringMatching(/^-….{60}old$/),
    expect.stringMatching(/^\+….{60}new$/),
  ]);
  expect(shown(`${"x".repeat(500)}0${"x".repeat(500)}`, `${"x".repeat(500)}1${"x".repeat(500)}`)[1]).toMatch(
    /^\+…x{60}1x{60}…$/,
  );
});

test("a text that changes everywhere keeps both sides in view, and says how much is left out", () => {
  const lines = shown(numbered(5000), numbered(5000, "row"));
  expect(lines.slice(29, 32)).toEqual(["-line 29", " … and 4970 more removed lines", "+row 0"]);
  expect(lines.at(-1)).toBe(" … and 4970 more added lines");
  expect(shown(undefined, "a\nb")).toEqual(["+a", "+b"]);
});

test("a long structure gets a line for each field, unless that would change it", () => {
  const long = "x".repeat(100);
  expect(shown(undefined, JSON.stringify({ long, count: 1 }))).toEqual([
    "+{",
    `+  "long": "${long}",`,
    '+  "count": 1',
    "+}",
  ]);
  expect(shown(undefined, `{"long":"${long}","count":9007199254740993}`)).toHaveLength(1);
});
