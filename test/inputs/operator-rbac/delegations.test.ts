import { expect, test } from "vitest";
import { describePermission } from "../../../src/core/k8s/rbac.js";
import type { OperatorNeeds } from "../../../src/core/release/need.js";
import { folderOf } from "../sources/fixtures.js";
import { needsIn, roleNeeds, watchOf } from "./operators.js";

const head = (kind: string, name = "app") =>
  `apiVersion: rbac.authorization.k8s.io/v1\nkind: ${kind}\nmetadata:\n  name: ${name}\n`;
const PODS = `- apiGroups: [""]\n  resources: [pods]\n  verbs: [get]\n`;
const JOBS = `- apiGroups: [batch]\n  resources: [jobs]\n  verbs: [get]\n`;
const bindingTo = (name: string, kind = "Role") => `${head("RoleBinding")}roleRef:\n  kind: ${kind}\n  name: ${name}\n`;

/** For each role or binding: its permissions, with `?` if optional and `*` for any name, and `…` if there may be more. */
function grantsOf({ delegations }: OperatorNeeds): string[] {
  return delegations.map(({ permissions, isPartial, isForeign, role }) =>
    [
      ...permissions.map(
        ({ permission, guard, anyName }) =>
          `${describePermission(permission)}${anyName ? " *" : ""}${guard ? "?" : ""}`,
      ),
      ...(isPartial ? ["…"] : []),
      ...(isForeign ? [`role ${role.name}`] : []),
    ].join(", "),
  );
}

function templated(template: string, task = ""): Promise<OperatorNeeds> {
  return roleNeeds(`- k8s: {template: rbac.j2}\n  ${task}`, {
    "roles/app/templates/rbac.j2": template,
    "roles/app/defaults/main.yml": "extra: false\nkinds: [pods, secrets]",
  });
}

function charted(template: string, values = ""): Promise<OperatorNeeds> {
  const files = { "app/Chart.yaml": "name: app", "app/values.yaml": values, "app/templates/rbac.yaml": template };
  return needsIn(folderOf({ "watches.yaml": watchOf("chart: app"), ...files }));
}

test.each([
  ["flow lists", PODS + JOBS, "get pods, get jobs.batch"],
  [
    "block lists",
    `  - verbs:\n    - get # why\n    - 'list'\n    apiGroups:\n      - ""\n    resources:\n      - pods/log`,
    "get pods/log, list pods/log",
  ],
  ["a flow map", `- {apiGroups: [apps], resources: ["*"],\n   verbs: ["*"]}`, "* *.apps"],
  ["a dash on its own line", `-\n  nonResourceURLs: [/metrics]\n  verbs: [get]`, "get /metrics"],
  ["no rules", "  []", ""],
  ["a conditional rule", `${PODS}{% if extra %}\n${JOBS}{% endif %}`, "get pods, get jobs.batch?"],
  [
    "a conditional verb",
    `- apiGroups: [""]\n  resources: [pods]\n  verbs:\n  - get\n{% if extra %}\n  - delete\n{% endif %}`,
    "get pods, delete pods?",
  ],
  [
    "a loop",
    `- apiGroups: [""]\n  verbs: [get]\n  resources:\n{% for kind in kinds %}\n  - {{ kind }}\n{% endfor %}`,
    "get pods, get secrets",
  ],
  ["a fixed name", `${PODS}  resourceNames: [one]`, "get pods named one"],
  ["a computed name", `${PODS}  resourceNames: ["{{ ansible_operator_meta.name }}"]`, "get pods *"],
  ["names that the defaults leave out", `${PODS}{% if extra %}\n  resourceNames: [one]\n{% endif %}`, "get pods"],
  ["an unknown resource", `- apiGroups: [""]\n  resources: [pods, "{{ other }}"]\n  verbs: [get]`, "get pods, …"],
  ["unknown rules", `${PODS}{{ more | to_nice_yaml }}`, "get pods, …"],
  ["an unknown field", `- apiGroups: [""]\n  resources:\n  - pods\n  verbs:\n  - get\n  {{ more }}`, "get pods *, …"],
  ["broken YAML", `- apiGroups: [""\n  resources: [pods]\n  verbs: [get]`, "…"],
])("a Role's template with %s", async (_, rules, expected) => {
  expect(grantsOf(await templated(`${head("Role")}rules:\n${rules}\n`))).toEqual([expected]);
});

test("a task's doubt is its role's, and deleting a role grants nothing", async () => {
  expect(grantsOf(await templated(`${head("Role")}rules:\n${PODS}`, "when: extra"))).toEqual(["get pods?"]);
  const definition = "{kind: Role, metadata: {name: app}, rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}";
  expect(grantsOf(await roleNeeds(`- k8s: {definition: ${definition}}`))).toEqual(["get pods"]);
  expect(grantsOf(await roleNeeds(`- k8s: {state: absent, definition: ${definition}}`))).toEqual([]);
});

test("a binding grants what its role does", async () => {
  const name = "{{ ansible_operator_meta.name }}-app";
  const role = (rules: string) => `${head("Role", name)}rules:\n${rules}---\n`;
  const last = async (template: string) => grantsOf(await templated(template)).at(-1);
  expect(await last(role(PODS) + bindingTo(name))).toBe("get pods");
  expect(await last(role(PODS) + role(JOBS) + bindingTo(name))).toBe("get pods?, get jobs.batch?");
  expect(await last(role(PODS) + bindingTo(name, "ClusterRole"))).toBe("…");
  expect(await last(bindingTo("view", "ClusterRole"))).toBe("role view");
});

test("a chart's roles are read with its values, at the line of their kind", async () => {
  const template = `${head("Role")}rules:\n${PODS}{{- with .Values.rules }}\n{{ toYaml . }}\n{{- end }}\n`;
  const needs = await charted(template, `rules:\n${JOBS}`);
  expect(grantsOf(needs)).toEqual(["get pods, get jobs.batch"]);
  expect(needs.delegations[0]?.origin).toEqual({ file: expect.stringMatching(/templates\/rbac.yaml$/), line: 2 });
  expect(grantsOf(await charted(template, "rules: []"))).toEqual(["get pods"]);
  expect(grantsOf(await charted(`{{- if .Values.create }}\n${template}{{- end }}`, "create: false"))).toEqual([
    "get pods?",
  ]);
});

test("a rule that multiplies beyond all need is left open", async () => {
  const many = JSON.stringify(Array.from({ length: 200 }, (_, index) => `a${index}`));
  const needs = await templated(`${head("Role")}rules:\n- {apiGroups: ${many}, resources: ${many}, verbs: ${many}}`);
  expect(needs).toMatchObject({ delegations: [], undecided: [{ why: expect.stringContaining("too many steps") }] });
});
