import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { isAuthorized, readLogins } from "../../../../src/apps/broker/api/logins.js";
import { isAllowed } from "../../../../src/apps/broker/api/placement.js";
import { attributesAfter } from "../../../../src/apps/broker/api/update.js";
import { brokerManifests } from "../../../../src/apps/broker/manifests.js";
import { loadServices } from "../../../../src/apps/broker/services/load.js";
import { qualifiedName } from "../../../../src/apps/broker/services/playbook-service.js";
import { fill, type Setting } from "../../../../src/apps/broker/services/template.js";
import { randomName } from "../../../../src/apps/broker/state/records.js";
import { objectsFor } from "../../../../src/apps/broker/work/action-pod.js";
import { restrictionOf } from "../../../../src/apps/controllers/service-catalog/restrictions.js";
import { verdictOf } from "../../../../src/apps/controllers/service-catalog/verdicts.js";
import { secretScrubber } from "../../../../src/core/k8s/secrets.js";
import { TestRegistry } from "../../../support/registry.js";
import {
  definitionOf,
  EXAMPLES,
  type Files,
  NOTE,
  object,
  PLAYBOOK,
  PLAYBOOK_SPEC,
  POSTGRESQL,
  planOf,
  writeFolder,
} from "../services.js";
import { explain, NOTHING } from "../specification.js";

function folderOf(files: Files): string {
  const folder = writeFolder(files);
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

const load = (files: Files) => loadServices(folderOf(files));
const service = (more: object = {}, manifest: object = NOTE): Files => ({
  "a/service.yaml": definitionOf("a", more),
  "a/manifests/m.yaml": manifest,
});
const withSchema = (parameters: object) =>
  service(
    { plans: [planOf("a", "p", { schemas: { service_instance: { create: { parameters } } } })] },
    object("v1", "ConfigMap", {}),
  );
const pod = (container: object) => object("v1", "Pod", { spec: { containers: [container] } });

describe("a folder of services", () => {
  test("the example's parameters are all optional", async () => {
    const { plans } = (await loadServices(EXAMPLES)).get(POSTGRESQL.service_id)!;
    expect(plans.map(({ name, create }) => [name, create.check({})])).toMatchObject([
      ["dev", { settings: { database: "app" } }],
      ["prod", { settings: { storage: "1Gi" } }],
    ]);
  });

  test.each([
    ["with a mark and CRLF", (text: string) => `\uFEFF${text.replaceAll("\n", "\r\n")}`],
    ["in UTF-16", (text: string) => Buffer.from(`\uFEFF${text}`, "utf16le")],
    ["with empty documents", (text: string) => `---\n# none\n---\n${text}---\n`],
  ])("reads the same %s, and under upper-case extensions", async (_, save) => {
    const files = readdirSync(EXAMPLES, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".yaml"));
    const saved = files.map((name) => [
      join("mes servicés", name.replace(".yaml", ".YML")),
      save(readFileSync(join(EXAMPLES, name), "utf8")),
    ]);
    const essence = async (folder: string) =>
      JSON.stringify([...(await loadServices(folder)).values()], (key, value) =>
        key === "file" || key === "line" ? undefined : value,
      );
    expect(await essence(join(folderOf(Object.fromEntries(saved)), "mes servicés"))).toBe(
      await essence(relative(".", EXAMPLES)),
    );
  });

  test.each<[Files, RegExp]>([
    [{ "README.md": "" }, /holds no service/],
    [{ "a/other.yaml": {} }, /a has neither a service.yaml nor an apb.yml/],
    [service({ format: 2 }), /service.yaml:1: this pawl reads format 1/],
    [service({ format: "1" }), /service.yaml:1: format must be a number/],
    [service({ bindabel: true }), /service.yaml:\d+: "bindabel" has no meaning here/],
    [service({ description: null }), /:4: description is missing/],
    [service({ plans: [] }), /at least one/],
    [service({ plans: [planOf("a", "p"), planOf("a", "p")] }), /plans has two items with the id a-p/],
    [service({ plans: [planOf("a", "p", { maintenance_info: { version: "1" } })] }), /version must be like 1.2.3/],
    [
      { ...service(), "b/service.yaml": definitionOf("a"), "b/manifests/m.yaml": NOTE },
      /b\/service.yaml: the name a is already used in/,
    ],
    [{ "a/service.yaml": definitionOf("a") }, /nothing to install/],
    [{ ...service(), "a/plans/tiny/m.yaml": NOTE }, /tiny is not named after/],
    [withSchema({ type: "thing" }), /service.yaml:\d+: this schema cannot be used/],
    [withSchema({ $ref: "https://schemas.example/a.json" }), /cannot be used: can't resolve reference/],
    [withSchema({ description: "x".repeat(70_000) }), /larger than 64 kB/],
    [
      service({}, object("v1", "ConfigMap", { data: { a: "${parameters.txet}" } })),
      /m.yaml:6: there is no \$\{parameters.txet\}/,
    ],
    [service({}, object("v1", "ConfigMap", { data: { a: "${binding.name}" } })), /there is no \$\{binding.name\} here/],
    [service({}, object("v1", "ConfigMap", { data: { a: "${plan.name | upper}" } })), /no filter "upper"/],
    [service({}, object("v1", "ConfigMap", { data: { a: "${secrets.password}" } })), /only in a Secret's stringData/],
    [service({}, pod({ env: [{ name: "A", value: "${parameters.token}" }] })), /only in a Secret's stringData/],
    [service({}, pod({ command: ["sh", "-c", "echo ${parameters.text | verbatim}"] })), /may not stand in a command/],
    [
      { "apb.yml": { ...PLAYBOOK_SPEC, plans: [{ name: "p", parameters: [{ name: "a", type: "text" }] }] } },
      /apb.yml:\d+: type must be one of/,
    ],
  ])("is refused with the cause and the place: %#", async (files, message) => {
    await expect(load(files)).rejects.toThrow(message);
  });

  test.each([
    ["http://json-schema.org/draft-04/schema#", { minimum: 1, exclusiveMinimum: true }],
    ["http://json-schema.org/draft-06/schema#", { exclusiveMinimum: 1 }],
    ["http://json-schema.org/draft-07/schema#", { exclusiveMinimum: 1 }],
    ["https://json-schema.org/draft/2020-12/schema", { exclusiveMinimum: 1 }],
  ])("a schema is read as %s", async ($schema, n) => {
    const properties = { n, slow: { pattern: "^(a+)+$" }, ahead: { pattern: "^(?!pg_)" } };
    const { create } = (await load(withSchema({ $schema, properties }))).get("a")!.plans[0]!;
    expect(create.check({ n: 2, slow: "a", ahead: "x" })).toHaveProperty("settings");
    expect(create.check({ n: 1, slow: `${"a".repeat(100)}!`, ahead: "pg_" })).toEqual({
      complaint: expect.stringMatching(/n must be > 1, .*slow must match .*ahead must match/),
    });
  });

  test.each<object>([
    { properties: { key: { $ref: "#/definitions/secret" } } },
    { properties: { key: { items: { $ref: "#/definitions/secret" } }, name: { $ref: "#/definitions/tree" } } },
    { allOf: [{ oneOf: [{ properties: { key: { format: "password" } } }] }] },
    { patternProperties: { "^k": { writeOnly: true } } },
    { properties: { name: {} }, additionalProperties: { writeOnly: true } },
  ])("a parameter is secret wherever the schema says so: %j", async (schema) => {
    const definitions = { secret: { writeOnly: true }, tree: { items: { $ref: "#/definitions/tree" } } };
    const { create } = (await load(withSchema({ ...schema, definitions }))).get("a")!.plans[0]!;
    expect([create.isSecret("key"), create.isSecret("name")]).toEqual([true, false]);
  });
});

describe("a playbook bundle", () => {
  test("has the Ansible Service Broker's IDs, and schemas from its parameters", async () => {
    const { name, plans } = (await load({ "apb.yml": PLAYBOOK_SPEC })).get(PLAYBOOK.service_id)!;
    const [dev, prod] = plans;
    expect([name, dev!.id, dev!.successors, prod!.successors]).toEqual([
      "dh-postgresql-apb",
      PLAYBOOK.plan_id,
      [prod!.id],
      [],
    ]);
    expect(dev!.create.check({ secret: "s" })).toEqual({ settings: { secret: "s", release: "9.6" } });
    expect(dev!.create.check({ size: 0 })).toEqual({
      complaint: "parameters must have required property 'secret' and parameters.size must be > 0",
    });
    expect(qualifiedName("My.Hub", `${"x".repeat(43)}/y`)).toBe(`My-Hub-${"x".repeat(43)}`);
    expect(qualifiedName("dh", "my_db:2")).toBe("dh-my_db-2");
  });

  test("gives the engine each password to hide in its pod's log", () => {
    const release = { name: "apb-1", namespace: "apb-1" };
    const variables = { key: "k3y-of-mine", _apb_provision_creds: { token: "t0ken-of-mine" } };
    const playbook = { name: "apb", image: "apb:1", role: "edit", launchOnBind: true };
    const objects = objectsFor(release, "bind", {
      playbook,
      instance: { release } as any,
      variables,
      secrets: variables,
    });
    expect(secretScrubber(objects)("ok: k3y-of-mine, t0ken-of-mine")).toBe("ok: (hidden), (hidden)");
  });

  test("is read from its image's label", async () => {
    const registry = await TestRegistry.start();
    onTestFinished(() => registry.stop());
    const { pinned: image } = await registry.push("apb:1", {
      layers: [],
      config: { Labels: { "com.redhat.apb.spec": btoa(JSON.stringify(PLAYBOOK_SPEC)) } },
    });
    expect(
      (await load({ "service.yaml": { format: 1, apb: { image } } })).get(PLAYBOOK.service_id)!.making,
    ).toMatchObject({ playbook: { image } });
  });

  test("lets an update repeat a fixed parameter, and not change it", async () => {
    const found = (await load({ "apb.yml": PLAYBOOK_SPEC })).get(PLAYBOOK.service_id)!;
    const [dev, prod] = found.plans;
    const parameters = { secret: "s", size: 2 };
    const present = {
      planId: dev!.id,
      planName: "dev",
      parameters,
      settings: { ...parameters, release: "9.6" },
      context: {},
    };
    expect(attributesAfter(present, { parameters: { secret: "s", release: "10" } }, found, dev!).settings).toEqual({
      ...parameters,
      release: "10",
    });
    expect(() => attributesAfter(present, { parameters: { secret: "t" } }, found, dev!)).toThrow(
      "parameters.secret is not allowed",
    );
    expect(attributesAfter(present, { plan: prod, parameters: {} }, found, prod!).settings).toEqual({ secret: "s" });
  });
});

describe("a template", () => {
  const filled = (value: unknown, parameters: object, setting: Setting = "manifest") =>
    fill({ value, setting, file: "f", line: 1, lineOf: () => 1 }, { parameters, plan: { name: "a b" } });

  test.each<[unknown, object, unknown]>([
    [{ replicas: "${parameters.n}" }, { n: 3 }, { replicas: 3 }],
    [{ data: { n: "${ parameters.n }" } }, { n: 3 }, { data: { n: "3" } }],
    [{ a: "${parameters.n}", list: ["${parameters.n}", 1] }, {}, { list: [1] }],
    ["${parameters.n ?? plan.name}!", {}, "a b!"],
    ["x/${parameters.n | url}", { n: "a/b'c" }, "x/a%2Fb%27c"],
    ["$${parameters.n} ${HOME} ${A:-b.c} $(B)", { n: 1 }, "${parameters.n} ${HOME} ${A:-b.c} $(B)"],
    [{ env: [{ value: "${parameters.n}" }] }, { n: "$(PASSWORD)" }, { env: [{ value: "$$(PASSWORD)" }] }],
    ["${parameters.constructor}", {}, undefined],
  ])("fills in %j", (value, parameters, expected) => {
    expect(filled(value, parameters)).toEqual(expected);
  });

  test("keeps any whole value as it is, and splices only what is inert", () => {
    fc.assert(
      fc.property(fc.oneof(fc.string(), fc.constantFrom("${plan.name}", "-rf", "a\n", "$&")), (n) => {
        expect(filled({ a: "${parameters.n}" }, { n })).toEqual({ a: n });
        const splices = [
          () => filled("x${parameters.n}", { n }),
          () => filled("${parameters.n}", { n: [{ a: n }] }, "chart values"),
        ];
        const isHarmless = !n.startsWith("-") && !/[^A-Za-z0-9_.-]/.test(n);
        if (isHarmless) expect(splices.map((splice) => splice())).toEqual([`x${n}`, [{ a: n }]]);
        else for (const splice of splices) expect(splice).toThrow("may hold only");
      }),
      { seed: 1, numRuns: 200 },
    );
  });
});

test("a made-up name is a DNS label for any service's name", () => {
  fc.assert(
    fc.property(fc.string({ unit: "binary" }), (stem) => /^[a-z][a-z\d-]{0,19}-[\da-f]{12}$/.test(randomName(stem))),
    { seed: 1 },
  );
});

test.each([
  ["team-a", ["team-*"], true],
  ["team-a", [], false],
  ["my-team-a", ["team-*"], false],
  ["own", ["own"], false],
  ["kube-system", ["*"], false],
  ["kube-system", ["kube-system"], true],
  ["Team", ["*"], false],
])("the namespace %s under %j", (namespace, patterns, expected) => {
  expect(isAllowed(namespace, patterns, "own")).toBe(expected);
});

test("logins come from lines or from a mounted Secret, and an error quotes none", async () => {
  const folder = folderOf({
    two: "\uFEFFa:b:c\r\n\r\n# old\r\nd:é\r\n",
    bad: "a:b\nhunter2\n",
    none: "\n",
    "secret/username": "u\n",
    "secret/password": "p",
  });
  const logins = [...(await readLogins(`${folder}/two`)), ...(await readLogins(`${folder}/secret`))];
  const tried = ["a:b:c", "d:é", "u:p", "a:b", "a:é", ":", ""].map((text) =>
    isAuthorized(`basic ${Buffer.from(text).toString("base64")}`, logins),
  );
  expect(tried).toEqual([true, true, true, false, false, false, false]);
  await expect(readLogins(`${folder}/bad`)).rejects.toThrow(
    /bad:2: expected user:password, with neither of them empty$/,
  );
  await expect(readLogins(`${folder}/none`)).rejects.toThrow("is empty");
  await expect(brokerManifests({ image: "i", namespace: "n", authFile: `${folder}/two`, args: [] })).rejects.toThrow(
    "several logins",
  );
});

test.each([
  [0, undefined, false, "again"],
  [0, undefined, true, "unsure"],
  [200, undefined, true, "again"],
  [201, undefined, true, "unsure"],
  [202, { operation: 1 }, true, "unsure"],
  [202, {}, true, "polls"],
  [204, {}, true, "unsure"],
  [408, {}, true, "again"],
  [409, {}, true, "refused"],
  [422, { error: "RequiresApp" }, true, "refused"],
  [502, undefined, true, "unsure"],
])("a platform takes %s with %j (arrived: %s) as %s", (status, body, mayHaveArrived, verdict) => {
  expect(verdictOf({ status, body, mayHaveArrived })).toBe(verdict);
});

test("catalog restrictions are selectors that all have to hold", () => {
  const plan = { apiVersion: "v1", kind: "Plan", metadata: { name: "n" }, spec: { externalName: "a", free: true } };
  const holds = (...selectors: string[]) => restrictionOf(selectors)(plan);
  expect([
    holds(),
    holds("spec.externalName in (a, b), spec.free=true"),
    holds("name==n", "spec.externalName notin (a)"),
    holds("name != n"),
  ]).toEqual([true, true, false, false]);
  for (const selector of ["spec.other=a", "name ~ n"]) expect(() => holds(selector)).toThrow("cannot be read");
});

test("the model refuses answers that break the specification", () => {
  const provision = (value: string, code: string, operation?: string) =>
    [
      { verb: "provision" as const, binding: "", value },
      { code, operation },
    ] as const;
  const explains = (...exchanges: ReturnType<typeof provision>[]) => explain([NOTHING], exchanges).length > 0;
  expect([
    explains(provision("x", "202", "1"), provision("x", "202", "1")),
    explains(provision("y", "409"), provision("x", "202", "1")),
  ]).toEqual([true, true]);
  expect([
    explains(provision("x", "202", "1"), provision("x", "202", "2")),
    explains(provision("x", "202", "1"), provision("y", "202", "1")),
    explains(provision("x", "200")),
  ]).toEqual([false, false, false]);
});
