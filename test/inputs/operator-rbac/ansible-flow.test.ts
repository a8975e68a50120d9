import { expect, it } from "vitest";
import { crdWith, type Files, roleNeeds, verdictOn, watchOf } from "./operators.js";

const CALL = "k8s_info: {kind: Job}";
const LOOK = "- {k8s_info: {kind: Pod}, register: found}\n";
const when = (condition: string) => `- ${CALL}\n  when: ${JSON.stringify(condition)}`;
const DEFAULTS = {
  "roles/app/defaults/main.yml": `
enabled: yes
disabled: no
mode: Route
blank: ""
items: []
nested: {flag: true}
word: "false"
computed: "{% if disabled %}True{% else %}False{% endif %}"`,
};
const playbook = (play: string): Files => ({
  "watches.yaml": watchOf("playbook: playbooks/site.yml"),
  "playbooks/site.yml": play,
});
const PLAY = playbook("- {hosts: localhost, roles: [app]}");

const verdictOf = async (...args: Parameters<typeof roleNeeds>) => verdictOn(await roleNeeds(...args), "list", "Job");

it.each([
  ["enabled", "sure"],
  ["enabled | bool and not disabled", "sure"],
  ["mode | lower == 'route'", "sure"],
  ["mode in ['Route', 'Ingress'] and nested.flag", "sure"],
  ["unset | default(true)", "sure"],
  ["unset is not defined", "sure"],
  ["unset or enabled", "sure"],
  ["{{ items | length == 0 }}", "sure"],
  ["disabled", "setting"],
  ["blank != ''", "setting"],
  ["unset", "setting"],
  ["unset is defined", "setting"],
  ["word", "setting"],
  ["word and enabled", "setting"],
  ["computed", "setting"],
  ["lookup('env', 'X') != 'y'", "setting"],
  ["'route.openshift.io' not in lookup('k8s', cluster_info='api_groups')", "setting"],
  ["mode | unheard_of", "setting"],
  ["enabled ) (", "setting"],
  ["found.resources | length > 0", "state"],
  ["found is changed and enabled", "state"],
  ["found is changed and disabled", "setting"],
])("takes a task under `when: %s` for %s", async (condition, verdict) => {
  expect(await verdictOf(LOOK + when(condition), DEFAULTS)).toBe(verdict);
});

it.each<[string, string, string, Files?]>([
  ["ignored errors", `- {${CALL}, ignore_errors: yes}`, "tolerated"],
  ["failed_when", `- {${CALL}, failed_when: false}`, "tolerated"],
  ["a rescued block", `- {block: [${CALL}], rescue: [debug: {}]}`, "tolerated"],
  ["a rescue that fails again", `- {block: [${CALL}], rescue: [fail: {}]}`, "sure"],
  ["rescue", `- {block: [debug: {}], rescue: [${CALL}]}`, "lifecycle"],
  ["always", `- {block: [debug: {}], always: [${CALL}]}`, "sure"],
  ["a block's condition", `- {block: [${CALL}], when: disabled}`, "setting"],
  ["the tag never", `- {${CALL}, tags: [never, debug]}`, "setting"],
  ["a block with the tag never", `- {block: [${CALL}], tags: never}`, "setting"],
  ["a role with the tag never", `- ${CALL}`, "setting", playbook("- {hosts: all, roles: [{role: app, tags: never}]}")],
  ["a play for other hosts", `- ${CALL}`, "setting", playbook("- {hosts: workers, roles: [app]}")],
  ["an empty loop", `- {${CALL}, loop: "{{ items }}"}`, "setting"],
  ["a loop over kinds", "- {k8s_info: {kind: '{{ item }}'}, with_items: [Pod, Job]}", "sure"],
  ["a loop over what was found", `${LOOK}- {${CALL}, loop: "{{ found.resources }}"}`, "state"],
  ["an early end", `${LOOK}- {meta: end_play, when: found.resources}\n- ${CALL}`, "state"],
  ["an early end that is off", `- {meta: end_play, when: disabled}\n- ${CALL}`, "sure"],
  ["a fact", `- set_fact: {disabled: true}\n${when("disabled")}`, "sure"],
  ["a fact in doubt", `${LOOK}- {set_fact: {enabled: no}, when: found.resources}\n${when("enabled")}`, "state"],
  ["a fact as key=value", `- set_fact: enabled=no\n${when("enabled")}`, "setting"],
  ["a fact with a computed name", `- {set_fact: {"{{ item }}": no}, loop: [enabled]}\n${when("enabled")}`, "setting"],
  ["a fact with an unknown name", `- set_fact: {"{{ unset }}": no}\n${when("other | default(true)")}`, "setting"],
  ["role vars", when("enabled"), "setting", { "roles/app/vars/main.yml": "enabled: no" }],
  ["included vars", `- include_vars: a.yml\n${when("enabled")}`, "setting", { "roles/app/vars/a.yml": "enabled: no" }],
  [
    "vars chosen at run time",
    `- include_vars: "{{ unset }}.yml"\n${when("enabled")}`,
    "setting",
    { "roles/app/vars/a.yml": "enabled: no" },
  ],
  [
    "a folder of vars",
    `- include_vars: {dir: more}\n${when("enabled")}`,
    "setting",
    { "roles/app/vars/more/a.yml": "enabled: no" },
  ],
  [
    "unreadable vars",
    `- include_vars: a.yml\n${when("enabled")}`,
    "setting",
    { "roles/app/vars/a.yml": "enabled: no\n a: [" },
  ],
  [
    "vars files chosen at run time",
    when("enabled"),
    "setting",
    { ...playbook("- {hosts: all, vars_files: ['{{ unset }}.yml'], roles: [app]}"), "playbooks/a.yml": "enabled: no" },
  ],
  ["group vars", when("enabled"), "setting", { ...PLAY, "playbooks/group_vars/all.yml": "enabled: no" }],
  ["host vars", when("disabled"), "sure", { ...PLAY, "playbooks/host_vars/localhost/a.yml": "disabled: yes" }],
  ["a watch's vars", when("enabled"), "setting", { "watches.yaml": watchOf("role: app, vars: {enabled: no}") }],
  [
    "an include",
    "- include_tasks: sub/a.yml",
    "sure",
    { "roles/app/tasks/sub/a.yml": "- import_tasks: b.yml", "roles/app/tasks/sub/b.yml": `- ${CALL}` },
  ],
  ["a file that nothing includes", "[]", "none", { "roles/app/tasks/a.yml": `- ${CALL}` }],
  ["a file that includes itself", `- include_tasks: main.yml\n- ${CALL}`, "sure"],
  [
    "a collection's role",
    "- include_role: {name: a.b.c, tasks_from: d}",
    "sure",
    { ".ansible/collections/ansible_collections/a/b/roles/c/tasks/d.yaml": `- ${CALL}` },
  ],
  ["a handler", "- {debug: {}, notify: h}", "state", { "roles/app/handlers/main.yml": `- {name: h, ${CALL}}` }],
  ["a handler that nothing notifies", "[]", "none", { "roles/app/handlers/main.yml": `- {name: h, ${CALL}}` }],
  [
    "a finalizer",
    "[]",
    "lifecycle",
    {
      "watches.yaml": watchOf("role: app, finalizer: {name: f, role: /opt/ansible/roles/end}"),
      "roles/end/tasks/main.yml": `- ${CALL}`,
    },
  ],
  [
    "an imported playbook",
    `- ${CALL}`,
    "sure",
    { ...playbook("- import_playbook: b.yml"), "playbooks/b.yml": "- {hosts: localhost, roles: [app]}" },
  ],
  ["a repeated key", when("enabled"), "sure", { "roles/app/vars/main.yml": "enabled: no\nenabled: yes" }],
  [
    "Ansible's own tags",
    when("enabled"),
    "sure",
    { "roles/app/vars/main.yml": "a: !unsafe '{{ x'\nb: !vault |\n  $ANSIBLE_VAULT;1.1" },
  ],
  ["y, which is no boolean to Ansible", when("letter != 'y'"), "setting", { "roles/app/vars/main.yml": "letter: y" }],
])("follows %s", async (_name, tasks, verdict, files) => {
  expect(await verdictOf(tasks, { ...DEFAULTS, ...files })).toBe(verdict);
});

it("names the condition nearest to the task", async () => {
  const tasks = `${LOOK}- when: found.resources\n  block:\n  - {${CALL}, when: [found is defined, found.pending]}`;
  expect((await roleNeeds(tasks)).needs.at(-1)?.guard).toEqual({ kind: "state", text: "when found.pending" });
});

it("puts a CRD's defaults, in snake case, over a role's", async () => {
  const crds = crdWith({ properties: { enabled: { default: false }, useTLSProxy: { default: true } } });
  expect(await verdictOf(when("enabled"), DEFAULTS, crds)).toBe("setting");
  expect(await verdictOf(when("use_tls_proxy"), DEFAULTS, crds)).toBe("sure");
});

it("trusts no default for a field that every custom resource must set", async () => {
  const crds = crdWith({ required: ["mode", "size"], properties: { mode: {}, size: {} } });
  expect(await verdictOf(when("mode == 'Route'"), DEFAULTS, crds)).toBe("setting");
  expect(await verdictOf(when("size is not defined"), DEFAULTS, crds)).toBe("setting");
});

const JOB = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: a\nspec: {}\n";

it.each([
  [`{% if enabled %}\n${JOB}{% endif %}`, "sure"],
  [`{% if enabled %}\n{% else %}\n${JOB}{% endif %}`, "setting"],
  [`{%- if unset -%}\n{%- elif enabled -%}\n${JOB}{%- endif -%}`, "setting"],
  [`{% for a in items %}\n---\n${JOB}{% endfor %}`, "setting"],
  [`{% for a in [1, 2] %}\n---\n${JOB}{% endfor %}`, "sure"],
  [`{% set kind = 'Job' %}\n${JOB.replace("Job", "{{ kind }}")}`, "sure"],
  [`{% set a = [] %}{% set _ = a.append(1) %}\n{% if not a %}\n${JOB}{% endif %}`, "setting"],
  [`{% set a = [] %}{% for b in [1] %}{% do a.append(b) %}{% endfor %}\n{% if not a %}\n${JOB}{% endif %}`, "setting"],
  [`{% set a = {} %}{% do a.update(b=1) %}\n{% if not a %}\n${JOB}{% endif %}`, "setting"],
  [`{% set a, enabled = 1, false %}\n{% if enabled %}\n${JOB}{% endif %}`, "setting"],
  [`{% from 'm.j2' import a %}\n{% if a is undefined %}\n${JOB}{% endif %}`, "setting"],
  [JOB.replace("kind: Job", "{% if disabled %}\nkind: Job\n{% else %}\nkind: CronJob\n{% endif %}"), "setting"],
  [`{#\n${JOB}#}`, "none"],
  [`kind: ConfigMap\ndata:\n  a: |\n    ---\n    apiVersion: batch/v1\n    kind: Job\n`, "none"],
  ['{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "{{ unset }}"}, "spec": {}}', "sure"],
  ["{% include 'job.j2' %}", "sure"],
  [JOB.replaceAll("\n", "\r"), "sure"],
])("reads the template %j as %s", async (text, verdict) => {
  const files = { ...DEFAULTS, "roles/app/templates/a.j2": text, "roles/app/templates/job.j2": JOB };
  const needs = await roleNeeds(
    `- k8s: {definition: "{{ lookup('template', 'a.j2') | from_yaml_all | list }}"}`,
    files,
  );
  expect(verdictOn(needs, "create", "Job")).toBe(verdict);
});
