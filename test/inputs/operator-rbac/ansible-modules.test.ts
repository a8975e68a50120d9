import { expect, it } from "vitest";
import { callsOf, roleNeeds, verdictOn } from "./operators.js";

const SECRET = "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {}}";
const JOB = "{apiVersion: batch/v1, kind: Job, metadata: {name: 'a-{{ 999 | random }}'}, spec: {}}";
const MADE = "create secrets, get secrets, patch secrets";

it.each([
  [`k8s: {definition: ${SECRET}}`, MADE],
  [`kubernetes.core.k8s: {resource_definition: [${SECRET}]}`, MADE],
  [`k8s: {definition: {kind: List, items: [${SECRET}]}}`, MADE],
  [`k8s: {definition: "kind: Secret\\nmetadata:\\n  name: a\\ndata: {}"}`, MADE],
  [`k8s: {apply: yes, definition: ${SECRET}}`, "create secrets, get secrets"],
  [`k8s: {apply: yes, server_side_apply: {field_manager: a}, definition: ${SECRET}}`, MADE],
  [`k8s: {force: yes, definition: ${SECRET}}`, "create secrets, get secrets, update secrets"],
  [`k8s: {definition: ${JOB}}`, "create jobs.batch, get jobs.batch"],
  [`k8s: {definition: ${SECRET}}\n- k8s: {state: absent, kind: Secret, name: a}`, "create secrets, get secrets"],
  [`k8s: {definition: ${SECRET}}\n- k8s: {state: absent, kind: Secret, name: b}`, MADE],
  [`k8s: {append_hash: yes, definition: ${SECRET}}`, MADE],
  ["k8s: {definition: {kind: Secret, metadata: {generateName: a-}, data: {}}}", "create secrets"],
  ["k8s: {definition: {kind: Secret, metadata: {name: a, labels: {}}}}", "get secrets, patch secrets"],
  [
    "k8s: {definition: {kind: Deployment, metadata: {name: a}, spec: {replicas: 0}}}",
    "get deployments.apps, patch deployments.apps",
  ],
  ["k8s: {kind: Namespace, name: a}", "create namespaces, get namespaces, patch namespaces"],
  ["k8s: state=absent kind=Secret name={{ a }}", "get secrets"],
  ["k8s: {state: absent, kind: Secret, label_selectors: [a=b]}", "list secrets"],
  ["k8s: {state: absent, kind: Secret, delete_all: yes}", "list secrets"],
  [`k8s: {state: patched, definition: ${SECRET}}`, "get secrets"],
  [`k8s: {continue_on_error: yes, definition: ${SECRET}}`, ""],
  [`k8s: {label_selectors: [a=b], definition: ${SECRET}}`, ""],
  ["k8s_info: {kind: Job, name: a}", "get jobs.batch"],
  ["k8s_info: {kind: pods, name: '{{ a | default(omit) }}'}", "list pods"],
  ["k8s_info: {kind: Route, api_version: route.openshift.io/v1}", ""],
  ["action: k8s_info kind=Pod", "list pods"],
  ["k8s_info:\n  args: {kind: Pod}", "list pods"],
  ["k8s_info: {}\n  module_defaults: {group/k8s: {kind: Pod}}", "list pods"],
  ["debug: {msg: \"{{ query('k8s', kind='Node') }}\"}", "list nodes"],
  ["k8s_exec: {pod: a, container: b, command: c}", "get pods/exec"],
  ["k8s_cp: {pod: a, container: b, remote_path: c}", "get pods/exec"],
  ["k8s_log: {name: a}", "get pods/log"],
  ["k8s_scale: {kind: Deployment, name: a, replicas: 1}", "get deployments.apps"],
  ["k8s_json_patch: {kind: Secret, name: a}", "get secrets, patch secrets"],
  ["k8s_status: {kind: Pantry, name: a}", "get pantries.food.example.com, patch pantries/status.food.example.com"],
])("%s surely needs: %s", async (task, calls) => {
  const needs = await roleNeeds(`- ${task}`);
  expect([callsOf(needs).join(", "), needs.undecided]).toEqual([calls, []]);
});

it.each([
  ["k8s: {state: absent, kind: Secret, name: a}", "delete", "lifecycle"],
  [`k8s: {apply: yes, definition: ${SECRET}}`, "patch", "lifecycle"],
  [`k8s: {definition: ${SECRET}}`, "watch", "tolerated"],
  [`k8s: {state: "{{ wanted }}", definition: ${SECRET}}`, "create", "setting"],
  [`k8s: {state: "{{ wanted | default('present') }}", definition: ${SECRET}}`, "delete", "setting"],
])("%s may need %s, by %s", async (task, verb, guard) => {
  expect(verdictOn(await roleNeeds(`- ${task}`), verb, "Secret")).toBe(guard);
});

it.each([
  ["k8s: {definition: '{{ extra_objects }}'}", "the kind of its object"],
  ["k8s_info: {api_version: apps/v1, kind: \"{{ chosen or 'Deployment' }}\"}", "the kind of its object"],
  ["k8s_info: {kind: Widget}", "the API group of Widget"],
  ["k8s_info: {kind: Pod, kubeconfig: /remote}", "another cluster"],
  ["k8s_info: {kind: Pod}\n  environment: {K8S_AUTH_KUBECONFIG: /remote}", "another cluster"],
  ["block: [k8s_info: {kind: Pod}]\n  environment: '{{ remote }}'", "another cluster"],
  ["k8s: {template: absent.j2}", "absent.j2 is not among"],
  ["k8s: {src: /etc/hostname}", "/etc/hostname is not among"],
  ["include_tasks: '{{ flavour }}.yml'", "*.yml, is known only at run time"],
  ["include_role: {name: absent}", "role absent is not among"],
  ["shell: kubectl get pods", "its shell module"],
  ["kubernetes.core.helm: {name: a}", "its helm module"],
  ["k8s_info: {kind: '{{ a }}'}\n  vars: {a: '{{ a }}'}", "refers to itself"],
])("leaves %s undecided, and reads on", async (task, why) => {
  const needs = await roleNeeds(`- ${task}\n- k8s_info: {kind: Node}`);
  expect(needs.undecided).toMatchObject([{ why: expect.stringContaining(why), origin: { line: 1 } }]);
  expect(callsOf(needs)).toEqual(["list nodes"]);
});

it("keeps a name or namespace only if it is fixed", async () => {
  const { needs } = await roleNeeds(`
- k8s_info: {kind: Secret, name: a, namespace: b}
- k8s_info: {kind: Secret, name: "{{ ansible_operator_meta.name }}-a", namespace: "{{ b or 'c' }}"}
- k8s_info: {kind: Node, name: a, namespace: b}
- k8s: {append_hash: yes, state: absent, kind: Secret, name: a}`);
  const places = needs
    .filter(({ verbs }) => verbs.join() === "get")
    .map(({ name, namespace }) => `${name} ${namespace}`);
  expect(places).toEqual(["a b", "undefined undefined", "a undefined", "undefined undefined"]);
});
