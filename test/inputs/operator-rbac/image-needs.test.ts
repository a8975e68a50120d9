import { symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { InputError } from "../../../src/core/primitives/errors.js";
import { imageNeeds } from "../../../src/inputs/operator-rbac/image-needs.js";
import { isolated, registryOf } from "../../io/oci/setting.js";
import { filesOf } from "../../support/registry.js";
import { folderOf } from "../sources/fixtures.js";
import { callsOf, type Files, needsIn, operatorFixture, roleNeeds, verdictOn, watchOf } from "./operators.js";

const ANSIBLE = operatorFixture("ansible");

function textsIn(name: string, change = (text: string) => text): Record<string, string> {
  const files = Object.entries(filesOf(operatorFixture(name)));
  return Object.fromEntries(files.map(([path, bytes]) => [path, change((bytes as Buffer).toString())]));
}

it("finds the sample operator's Job, with the task's file and line", async () => {
  const needs = await needsIn(ANSIBLE);
  expect(needs).toMatchObject({ operatorType: "ansible", undecided: [] });
  expect(needs.needs).toContainEqual({
    type: { apiVersion: "batch/v1", kind: "Job" },
    verbs: ["create", "get", "patch"],
    certainty: "sure",
    reason: 'task "Run the migration"',
    origin: { file: join(ANSIBLE, "roles/app/tasks/migrate.yml"), line: 2 },
  });
  expect(["Secret", "Ingress"].map((kind) => verdictOn(needs, "create", kind))).toEqual(["state", "setting"]);
});

it.each([
  ["ansible", "opt/ansible", {}],
  ["helm", "opt/helm", {}],
  ["helm", "home/app", { WorkingDir: "/home/app" }],
  ["ansible", "srv", { Entrypoint: ["run", "--watches-file=/srv/watches.yaml"] }],
])("reads the %s operator from /%s of an image as from its folder", async (name, home, config) => {
  const layers = [filesOf(operatorFixture(name), home)];
  const { image } = await (await registryOf()).push("app:1", { layers, config });
  const pulled = (await imageNeeds(image, { ...isolated(), pull: true }))!;
  const local = JSON.stringify(await needsIn(operatorFixture(name)));
  expect(JSON.stringify(pulled)).toBe(local.replaceAll(operatorFixture(name), `${image}:/${home}`));
});

it("pulls nothing without leave, and has no answer for another kind of image", async () => {
  const registry = await registryOf();
  const { image } = await registry.push("app:1", { layers: [{ manager: "ELF" }] });
  expect([await imageNeeds(image, isolated()), registry.requests]).toEqual([undefined, []]);
  expect(await imageNeeds(image, { ...isolated(), pull: true })).toBeUndefined();
});

it.each<[Files, string]>([
  [{}, "is not a folder that holds watches.yaml"],
  [{ "watches.yaml": "" }, "watches.yaml:1: expected a list of watches"],
  [{ "watches.yaml": "\n- {kind: A, role: a}" }, "watches.yaml:2: a watch needs a version and a kind"],
  [{ "watches.yaml": "- {version: v1, kind: A}" }, "needs a role, a playbook or a chart"],
])("refuses the folder %j", async (files, message) => {
  await expect(needsIn(folderOf(files))).rejects.toThrow(message);
});

it("follows links inside a folder, and none that leaves it or is broken", async () => {
  const outside = folderOf({ "a.yml": "- k8s_info: {kind: Node}" });
  const folder = folderOf({
    "watches.yaml": watchOf("role: app"),
    "roles/app/tasks/main.yml": "- k8s_info: {kind: Pod}\n- include_tasks: outside.yml",
    "playbooks/unused.yml": "[]",
  });
  const links = {
    "playbooks/roles": "../roles",
    "roles/up": "..",
    broken: "absent",
    "roles/app/tasks/outside.yml": join(outside, "a.yml"),
  };
  for (const [path, target] of Object.entries(links)) symlinkSync(target, join(folder, path));
  const needs = await needsIn(folder);
  expect([callsOf(needs), needs.undecided]).toMatchObject([["list pods"], [{ origin: { line: 2 } }]]);
});

it.each(["ansible", "helm"])("reads the %s operator alike with CRLF and a byte order mark", async (name) => {
  const read = async (folder: string) => JSON.stringify(await needsIn(folder)).replaceAll(folder, "");
  const files = textsIn(name, (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`);
  expect(await read(folderOf(files))).toBe(await read(operatorFixture(name)));
});

it("gives up on includes that multiply", async () => {
  const task = (level: number) => `- {include_tasks: l${level}.yml, loop: [1, 2, 3, 4, 5, 6, 7, 8, 9]}`;
  const files = Object.fromEntries(
    Array.from({ length: 12 }, (_, level) => [`roles/app/tasks/l${level}.yml`, task(level + 1)]),
  );
  const { undecided } = await roleNeeds(task(0), { ...files, "roles/app/tasks/l12.yml": "[]" });
  expect(undecided.map(({ why }) => why).join()).toContain("too many steps");
});

it.each(["ansible", "helm"])("never crashes on a damaged %s operator", async (name) => {
  const files = textsIn(name);
  const scraps = [
    "",
    "{{",
    "}}",
    "{%",
    "%}",
    "(",
    ")",
    "|",
    '"',
    "\n- ",
    "\n",
    ": ",
    "[",
    "{{ end }}",
    "{% else %}",
    "null",
  ];
  const damage = fc.tuple(fc.constantFrom(...Object.keys(files)), fc.nat(), fc.nat(12), fc.constantFrom(...scraps));
  const property = fc.asyncProperty(damage, async ([path, position, cut, scrap]) => {
    const text = files[path]!;
    const at = position % text.length;
    const folder = folderOf({ ...files, [path]: text.slice(0, at) + scrap + text.slice(at + cut) });
    const outcome = await needsIn(folder).catch((error: unknown) => error);
    if (outcome instanceof Error) expect([path, outcome]).toEqual(["watches.yaml", expect.any(InputError)]);
    else expect(JSON.stringify(outcome)).not.toMatch(/[\ue000-\ue002]/);
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});
