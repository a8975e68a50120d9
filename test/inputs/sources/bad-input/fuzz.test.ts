import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { satisfies } from "semver";
import { describe, expect, test } from "vitest";
import { denialsIn } from "../../../../src/core/doctor/logs/denials.js";
import { readingOf } from "../../../../src/core/doctor/logs/reading.js";
import { InputError, PawlError } from "../../../../src/core/primitives/errors.js";
import { Budget, Unreadable } from "../../../../src/inputs/operator-rbac/budget.js";
import { parseGoTemplate, renderGoTemplate } from "../../../../src/inputs/operator-rbac/helm/go-template.js";
import { parseExpression } from "../../../../src/inputs/operator-rbac/jinja/expression.js";
import { renderTemplate as renderJinja } from "../../../../src/inputs/operator-rbac/jinja/template.js";
import { textOf } from "../../../../src/inputs/operator-rbac/partial-value.js";
import { parseRange } from "../../../../src/inputs/repositories/olm/range.js";
import { objectsIn } from "../../../../src/inputs/sources/dump/objects.js";
import { renderTemplate } from "../../../../src/inputs/sources/payload/template.js";
import { resolveSettings } from "../../../../src/io/kube/resolve-settings.js";
import { PullError } from "../../../../src/io/oci/pull-error.js";
import { refusal, WAITING } from "../../../core/doctor/objects.js";
import { registryOf, textsOf } from "../../../io/oci/setting.js";
import { type LayerFile, tarOf } from "../../../support/registry.js";
import { fileOf, folderOf } from "../fixtures.js";
import { damaged, FUZZ_TIMEOUT, runs, unlessRefused } from "./damage.js";

const VALUES = { a: "x", list: [1, "b"], map: { k: { deep: true } } };
const ESCALATION =
  'clusterroles.rbac.authorization.k8s.io "a" is forbidden: user "kiln" (groups=["b"]) is attempting to grant RBAC permissions not currently held:\n';
const RULE = '{APIGroups:["apps"], Resources:["deployments"], Verbs:["get" "list"]}\n';

function jinja(text: string): string {
  const variable = (name: string) => new Map(Object.entries(VALUES)).get(name);
  return textOf(renderJinja(text, { budget: new Budget(), variable, lookup: () => [] }));
}

function goTemplate(text: string): string {
  const dot = structuredClone(VALUES);
  const scope = { budget: new Budget(), dot, variables: new Map([["$", dot]]), include: () => "" };
  return renderGoTemplate(parseGoTemplate(text, new Map()), scope)
    .map((piece) => piece.text)
    .join("");
}

const payloadTemplate = (text: string) =>
  renderTemplate(text, "f", { releaseImage: "release", profile: "p", images: new Map([["cli", "image"]]) });

describe("ranges", FUZZ_TIMEOUT, () => {
  test("agree with npm's, where the two have the same rules", () => {
    const version = fc.tuple(fc.nat(2), fc.nat(2), fc.nat(2)).map((parts) => parts.join("."));
    const bound = fc.oneof(
      version,
      version.map((text) => text.replace(/\d$/, "x")),
    );
    const comparison = fc.tuple(fc.constantFrom("", "=", "<", "<=", ">", ">= "), bound).map((parts) => parts.join(""));
    const joined = (part: fc.Arbitrary<string>, by: string) =>
      fc.array(part, { minLength: 1, maxLength: 3 }).map((parts) => parts.join(by));
    const property = fc.property(joined(joined(comparison, " "), " || "), version, (range, candidate) => {
      expect(parseRange(range)(candidate)).toBe(satisfies(candidate, range));
    });
    fc.assert(property, runs(500));
  });

  test("are read or refused, however damaged", async () => {
    const texts = damaged([">=1.2.0-rc.1+b <2.x || !1.5.x"], ["||", " ", "x", ".", "-", ">", "0", "9".repeat(30)]);
    const property = fc.asyncProperty(texts, async (text) => {
      const range = await unlessRefused(InputError, () => parseRange(text));
      expect(range?.("no version") ?? false).toBe(false);
      expect([true, false, undefined]).toContain(range?.("1.5.0-rc.2"));
    });
    await fc.assert(property, runs(1000));
  });
});

test("damaged lines of a log hide no later denial, and put no stray text into a finding", FUZZ_TIMEOUT, () => {
  const samples = [
    refusal(),
    JSON.stringify({ m: ESCALATION + RULE }),
    ESCALATION + RULE + RULE,
    `2025-03-01T12:00:00Z ${WAITING}`,
  ];
  const texts = damaged(samples, ['"', "\\", "\n", "\r", "{", "}", "]", "\u001b[1m", "&quot;", "$(a)", "User "]);
  const property = fc.property(texts, (text) => {
    const { denials } = readingOf({ text: `${text}\n${refusal({ user: "last" })}` });
    expect(denials.map(({ user }) => user)).toContain("last");
    for (const { user, permission, namespace = "" } of denials)
      expect([user, namespace, ...Object.values(permission)].join("")).toMatch(/^[\w:@.#/+=|~*-]*$/);
  });
  fc.assert(property, runs(1000));
});

describe.each([
  {
    name: "Jinja",
    render: jinja,
    refusal: Unreadable,
    sample:
      "{% set b = [a, 'c'] %}{% for k in b if k %}{{ k | upper }}{% endfor %}{% if map.k['deep'] %}{{ list[0] + 1 }}{% endif %}{# c #}",
    result: "XC2",
    scraps: [
      "{{",
      "}}",
      "{%",
      "%}",
      "{% else %}",
      "(",
      ")",
      "[",
      "'",
      "|",
      ".",
      "none",
      "map",
      "list",
      " * 99999999",
      ".__proto__",
      " | join",
      " | default",
      " | from_yaml",
      " | to_json",
      " | combine",
      " is defined",
      " in ",
      " ~ ",
    ],
  },
  {
    name: "a chart's template",
    render: goTemplate,
    refusal: Unreadable,
    sample:
      '{{ $b := .a | upper }}{{ range $i, $v := .list }}{{ $b }}{{ end }}{{- if (index .map "k").deep }}{{ len .list }}{{ end }}{{/* c */}}',
    result: "XX2",
    scraps: [
      "{{",
      "}}",
      "{{ else }}",
      "{{ end }}",
      "(",
      ")",
      '"',
      "|",
      " $",
      " nil",
      " .map",
      ".__proto__",
      " | toYaml",
      " | nindent 9",
      " | dict",
      " | set .",
      " | merge .",
      " | quote",
      " | int",
    ],
  },
  {
    name: "a payload's template",
    render: payloadTemplate,
    refusal: InputError,
    sample: '{{ .ReleaseImage }} {{- index .Images "cli" -}} {{ "\\x41" }}{{/* c */}}',
    result: "releaseimageA",
    scraps: ["{{", "}}", "-", '"', "`", "\\", "\\ud800", "/*", ".Images.", "\n"],
  },
])("$name", FUZZ_TIMEOUT, ({ render, refusal, sample, result, scraps }) => {
  test("is rendered or refused, however damaged", async () => {
    expect(render(sample)).toBe(result);
    const property = fc.asyncProperty(damaged([sample], scraps), async (text) => {
      const rendered = await unlessRefused(refusal, () => render(`${text} end`));
      expect(rendered ?? "end").toMatch(/end$/);
    });
    await fc.assert(property, runs(1000));
  });
});

test("a damaged kubeconfig is read or refused, and its token is never quoted", FUZZ_TIMEOUT, async () => {
  const sample = (user: string) => `current-context: a
clusters:
- name: a
  cluster: {server: "https://127.0.0.1:1", proxy-url: "http://127.0.0.1:2", insecure-skip-tls-verify: true}
contexts:
- name: a
  context: {cluster: a, user: a, namespace: shop}
users:
- name: a
  user:
    as: b
    as-user-extra: {c: [d]}
    ${user}
`;
  const exec =
    "exec: {apiVersion: client.authentication.k8s.io/v1, command: absent, interactiveMode: Never, env: [{name: A, value: s3cret}]}";
  const scraps = [
    "\n",
    ": ",
    "- ",
    "[",
    "{",
    "}",
    ",",
    '"',
    "&a ",
    "*a",
    "!",
    "<<: ",
    "null",
    "%",
    "@",
    "\n---\n",
    "__proto__",
  ];
  const kubeconfig = fileOf("");
  const property = fc.asyncProperty(damaged([sample("token: s3cret"), sample(exec)], scraps), async (text) => {
    writeFileSync(kubeconfig, text);
    // This only reads: it connects to nothing and runs no plugin.
    const outcome = await resolveSettings({ kubeconfig, env: {} }).catch((error: unknown) => error);
    if (outcome instanceof PawlError) expect(outcome.message).not.toContain("s3cret");
    else expect(outcome).toHaveProperty("endpoint.url.host");
  });
  await fc.assert(property, runs(400));
});

test("any layer is read or refused, and nothing is written but blobs in the cache", FUZZ_TIMEOUT, async () => {
  const [registry, root] = [await registryOf(), folderOf()];
  const env = { HOME: root, PAWL_CACHE_DIR: join(root, "a/b/cache") };
  const part = fc.constantFrom("a", "b", "..", ".", "", ".wh.a", ".wh..wh..opq", "é".repeat(70), root);
  const path = fc.array(part, { minLength: 1, maxLength: 4 }).map((parts) => parts.join("/") || "a");
  const file = fc.oneof<fc.Arbitrary<LayerFile>[]>(
    fc.constantFrom("text", null),
    fc.record({ symlink: path }),
    fc.record({ hardlink: path }),
  );
  const flips = fc.array(fc.tuple(fc.noBias(fc.nat()), fc.nat(255)), { maxLength: 2 });
  const layer = fc.tuple(fc.dictionary(path, file, { maxKeys: 6 }), flips, fc.boolean());
  const property = fc.asyncProperty(fc.array(layer, { minLength: 1, maxLength: 2 }), async (described) => {
    const layers = described.map(async ([files, changes, isCompressed]) => {
      const tar = await tarOf(files);
      for (const [position, byte] of changes) tar[position % tar.length] = byte;
      return isCompressed ? gzipSync(tar) : tar;
    });
    const { image } = await registry.push("app:1", { layers: await Promise.all(layers) });
    const files = await textsOf(image, { env }).catch((error: unknown) => {
      expect(error).toBeInstanceOf(PullError);
      expect(String(error)).toContain("as a tar archive");
      return {};
    });
    for (const name of Object.keys(files)) expect(name).toMatch(/^(?:\/(?!\.\.?(?:\/|$))[^/]+)+$/);
  });
  await fc.assert(property, runs(40));
  const written = readdirSync(root, { recursive: true, withFileTypes: true }).filter((entry) => !entry.isDirectory());
  expect(new Set(written.map((entry) => entry.parentPath))).toEqual(new Set([join(env.PAWL_CACHE_DIR, "blobs")]));
});

// A parser that takes quadratic time needs minutes for each of these.
describe("a long run of one piece", () => {
  const run = (piece: string) => piece.repeat(600_000 / piece.length);

  test.each([
    ["spaces in an open action", () => goTemplate(`{{${run(" ")}`)],
    ["open comments", () => goTemplate(run("{{/*}}"))],
    ["quotes in a tag", () => jinja(`{{ ${run('\\"')} }}`)],
  ])("is refused: %s", (_, work) => expect(work).toThrow("never closed"));

  test.each(["a", "a.", "a["])("of %j in a statement is passed over", (piece) => {
    expect(jinja(`{% do ${run(piece)} %}end`)).toBe("end");
  });

  test("of conditions in a loop is passed over", () => {
    expect(jinja(`{% for a in b${run(" if ")} else c %}{% endfor %}end`)).toBe("end");
  });

  test("of text in a payload's quotes is rendered", () => {
    expect(payloadTemplate(`{{ "${"a".repeat(2 ** 24)}" }}`).length).toBe(2 ** 24);
  });

  test("of quotes is no expression", () => expect(parseExpression(run('\\"'))).toBeUndefined());

  test("of blank lines in a dump is passed over", () => {
    expect(objectsIn(`apiVersion: v1\nkind: PodList\nmetadata:\n${run(" \n")}items: []`, "f").listed).toEqual([
      { apiVersion: "v1", kind: "Pod" },
    ]);
  });

  test("of rules, or of names in a rule, hides no later denial", () => {
    const names = `[${'"a" '.repeat(2000)}]`;
    const log = `${run("{APIGroups user}\n")}${ESCALATION}{APIGroups:${names}, Resources:${names}, Verbs:${names}}\n${refusal()}`;
    expect(denialsIn(log)).toMatchObject([{ permission: { resource: "jobs" } }]);
  });
});
