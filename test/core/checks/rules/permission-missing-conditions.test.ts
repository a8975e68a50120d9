import { describe, expect, test } from "vitest";
import type { JsonObject } from "../../../../src/core/primitives/json.js";
import { folderOf } from "../../../inputs/sources/fixtures.js";
import { object, STRING } from "../../schema/schemas.js";
import { briefs, crdWith, csv, GROUP, gapsOf, kiln, kilnCrd, messagesOf, version } from "../kilns.js";
import { granted, NEWER, operator, rule } from "../running.js";
import { checkInline } from "../support.js";

const RULE = "permission-missing";
const FIELDS = { backupMode: STRING, target: STRING };
const CRD = crdWith(object(FIELDS));
const BASE = [rule(GROUP, "*"), rule("", "*")];
const LOOK = "- {k8s_info: {kind: Pod}, register: found}\n";
const JOBS = "k8s_info: {kind: Job}";
const when = (condition: string, call = JOBS) => `${LOOK}- ${call}\n  when: ${JSON.stringify(condition)}`;
const NIGHTLY = when("backup_mode == 'nightly'");
const [ON, OFF] = [kiln({ backupMode: "nightly" }), kiln({ backupMode: "never" }, "small")];

interface Setting {
  objects?: JsonObject[];
  crd?: JsonObject;
  more?: JsonObject[];
  rules?: JsonObject[];
  container?: JsonObject;
  from?: JsonObject[];
  watch?: string;
  files?: Record<string, string>;
}

function check(tasks: string, setting: Setting = {}) {
  const { objects, crd = CRD, more = [], rules = [], container, watch = "role: app", files } = setting;
  const directory = folderOf({
    "watches.yaml": `- {group: ${GROUP}, version: v1, kind: Kiln, ${watch}}`,
    "roles/app/tasks/main.yml": tasks,
    "roles/app/defaults/main.yml": "backup_mode: never",
    ...files,
  });
  const to = [crd, ...granted(...BASE, ...rules), operator({ ...NEWER, ...container }), ...more];
  return checkInline(setting.from ?? [crd, operator()], to, {
    objects,
    imageFiles: [{ image: "registry.test/kiln", directory }],
  });
}

const severities = async (...args: Parameters<typeof check>) =>
  briefs(RULE, await check(...args))
    .map((brief) => brief.split(" ")[0])
    .join();

describe("a condition on what the operator finds", () => {
  const ROUTES =
    "k8s: {definition: {apiVersion: route.test/v1, kind: Route, metadata: {name: '{{ meta.name }}'}, spec: {}}}";
  const APIS = "- {k8s_cluster_info: {}, register: cluster}\n";

  test.each([
    ["a registered result", when("found.resources | length > 0"), "error"],
    ["a fact made from one", `${LOOK}- set_fact: {due: "{{ found.resources }}"}\n${when("due")}`, "error"],
    ["one that a default leaves on", when("found.resources and backup_mode == 'never'"), "error"],
    ["one that a default switches off", when("found.resources and backup_mode == 'nightly'"), "info"],
    ["one whose errors are ignored", `${when("found.resources")}\n  ignore_errors: true`, "info"],
    ["one for an add-on that may be absent", when("found.resources", ROUTES), "warning"],
    ["the cluster's APIs", APIS + when("'batch/v1' in cluster.apis"), "warning"],
    ["the environment", when("lookup('env', 'BACKUPS') == 'on'"), "warning"],
  ])("%s", async (_, tasks, expected) => {
    expect(await severities(tasks)).toBe(expected);
  });

  test("is quiet once the permission is granted", async () => {
    const result = await check(when("found.resources") + `\n${NIGHTLY}`, { rules: [rule("batch", "jobs")] });
    expect(briefs(RULE, result)).toEqual([]);
    expect(gapsOf(result)).not.toContain("Kiln resources");
  });
});

describe("a condition on the resource's fields", () => {
  const placed = (resource: any, metadata: JsonObject) => ({ ...resource, metadata: { name: "big", ...metadata } });
  const confined = { env: [{ name: "WATCH_NAMESPACE", value: "default" }] };
  const selecting = "role: app, selector: {matchLabels: {shard: a}}";
  const required = crdWith({ ...object(FIELDS), required: ["backupMode"] });
  const defaulted = crdWith(object({ backupMode: { ...STRING, default: "nightly" } }));

  test.each<[string, Setting, string]>([
    ["no resource", { objects: [operator()] }, "info"],
    ["a resource that leaves it off", { objects: [OFF] }, "info"],
    ["one of several that turns it on", { objects: [OFF, ON] }, "error"],
    ["a dump without the CRD", { objects: [ON], from: [operator()] }, "error"],
    ["a resource of the release", { more: [ON] }, "error"],
    ["one that the release turns off", { objects: [ON], more: [kiln({ backupMode: "never" })] }, "info"],
    ["a default of the CRD", { crd: defaulted }, "error"],
    ["a field that the CRD prunes", { objects: [ON], crd: crdWith(object({ target: STRING })) }, "info"],
    ["a required field, and no resource known", { crd: required }, "warning"],
    ["a required field that is off", { crd: required, objects: [OFF] }, "info"],
    ["a required field that is on", { crd: required, objects: [ON] }, "error"],
    ["a watched namespace", { objects: [ON], container: confined }, "error"],
    ["another namespace", { objects: [placed(ON, { namespace: "shop" })], container: confined }, "info"],
    ["labels that the watch selects", { objects: [placed(ON, { labels: { shard: "a" } })], watch: selecting }, "error"],
    ["labels that it does not", { objects: [ON], watch: selecting }, "info"],
    ["an example of the old bundle", { from: [CRD, csv([ON])] }, "warning"],
  ])("with %s", async (_, setting, expected) => {
    expect(await severities(NIGHTLY, setting)).toBe(expected);
  });

  test("names the resource, and none of its values", async () => {
    const tasks = when("target is defined", "k8s_info: {kind: Job, name: '{{ target }}', namespace: '{{ target }}'}");
    const objects = [kiln({ target: "hunter2" }), kiln({ target: "hunter3" }, "small")];
    const result = await check(tasks, { objects });
    expect(messagesOf(RULE, result)).toMatch(/^[^\n]*may not get jobs[^\n]* for kiln\/big in default$/);
    expect(JSON.stringify(result)).not.toContain("hunter");
  });

  test("says when the resources were not seen", async () => {
    expect(gapsOf(await check(NIGHTLY))).toContain("your Kiln resources call for: pass them with --objects");
    expect(gapsOf(await check(NIGHTLY, { objects: [OFF] }))).not.toContain("Kiln resources");
    const versions = [version("v1", object(FIELDS)), version("v2", object(FIELDS), { storage: false })];
    const crd = kilnCrd(versions, { conversion: { strategy: "Webhook" } });
    const result = await check(NIGHTLY, { crd, objects: [{ ...ON, apiVersion: `${GROUP}/v2` }] });
    expect(gapsOf(result)).toContain("only the conversion webhook can tell");
    const objects = Array.from({ length: 201 }, (_, index) => kiln({ target: `t${index}` }, `k${index}`));
    expect(gapsOf(await check(NIGHTLY, { objects }))).toContain("only the first 200 that differ are read");
  });

  test.each([
    [ON, "error"],
    [OFF, "info"],
  ])("is judged in a chart, and in a task's state: %#", async (resource, expected) => {
    const job = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: {{ meta.name }}\nspec: {}\n";
    const files = {
      "app/Chart.yaml": "name: app",
      "app/values.yaml": "backupMode: never",
      "app/templates/job.yaml": `{{- if eq .Values.backupMode "nightly" }}\n${job.replace("meta.name", ".Release.Name")}{{- end }}`,
      "roles/app/templates/job.j2": job,
    };
    expect(await severities("[]", { objects: [resource], watch: "chart: app", files })).toBe(expected);
    const tasks = `- k8s: {template: job.j2, state: "{{ 'present' if backup_mode == 'nightly' else 'absent' }}"}`;
    const rules = [rule("batch", "jobs", ["get", "delete"])];
    expect(await severities(tasks, { objects: [resource], files, rules })).toBe(expected);
  });
});
