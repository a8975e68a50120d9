import { expect, test } from "vitest";
import { crdShape } from "../../../src/core/k8s/crd.js";
import type { Finished } from "../../../src/core/release/events.js";
import { outcomeSeenFrom } from "../../../src/core/release/visibility.js";
import { arrivalOf } from "../../../src/engine/rollout/migration/trial.js";
import { object, STRING } from "../schema/schemas.js";
import { crdWith, kiln, messagesOf } from "./kilns.js";
import { checkInline } from "./support.js";

const withRule = (rule: object) => ({ ...object({ glaze: STRING }), "x-kubernetes-validations": [rule] });
const kilnIn = (namespace: string) => ({
  ...kiln({ glaze: `${namespace}-recipe` }),
  metadata: { name: "big", namespace },
});
const QUOTING = withRule({ rule: "self.glaze == ''", messageExpression: "'not ' + self.glaze" });

const SCHEMAS: [string, object][] = [
  ["a limit", object({ glaze: { ...STRING, maxLength: 3 } })],
  ["a pruned field", object({ heat: STRING })],
  ["a messageExpression", QUOTING],
  ["a rule that fails to run", withRule({ rule: "{'a': true}[self.glaze]" })],
];

test.each(SCHEMAS)("%s quotes a value only from a namespace that the reader may see", async (_, schema) => {
  const said = async (options: object) => {
    const objects = [kilnIn("ours"), kilnIn("theirs")];
    const result = await checkInline([crdWith(object({ glaze: STRING }))], [crdWith(schema)], { objects, ...options });
    expect(result.findings.find((each) => each.object.namespace === "theirs")?.path).toMatch(/^spec/);
    return [...new Set(JSON.stringify(result).match(/\w+(?=-recipe)/g))].sort();
  };
  expect(await said({})).toEqual(["ours", "theirs"]);
  expect(await said({ visibleNamespaces: ["ours"] })).toEqual(["ours"]);
  expect(await said({ replacesOlm: true, namespace: "ours" })).toEqual(["ours"]);
  expect(await said({ visibleNamespaces: [] })).toEqual([]);
});

test.each(SCHEMAS)("%s quotes no value in a migration", async (_, schema) => {
  const { misfits } = await arrivalOf(kilnIn("theirs"), { crd: crdShape(crdWith(schema)), version: "v1", edits: [] });
  expect(misfits).toHaveLength(1);
  expect(JSON.stringify(misfits)).not.toContain("recipe");
});

test("a finding hides a credential in the value and in a rule's message", async () => {
  const objects = [kiln({ glaze: "db://app:Tr0ub4dor@host" })];
  const result = await checkInline([crdWith(object({ glaze: STRING }))], [crdWith(QUOTING)], { objects });
  expect(messagesOf("existing-object-invalid", result)).toContain(
    '(not db://app:(hidden)@host); it is {"glaze":"db://app:(hidden)@host"}',
  );
});

test("a report's details hide a password's default, and no other", async () => {
  const crd = (text: string) =>
    crdWith(object({ password: { ...STRING, default: text }, user: { ...STRING, default: text } }));
  const result: any = await checkInline([crd("a")], [crd("b")], { details: true });
  expect(result.details.schemas[0].versions[0].fields.map(({ changes }: any) => changes[0].description)).toEqual([
    'changes default from "(hidden)" to "(hidden)"',
    'changes default from "a" to "b"',
  ]);
});

test.each([
  ["Kiln", "a.test/v1", "theirs", false],
  ["Kiln", "a.test/v1", "ours", true],
  ["Role", "rbac.authorization.k8s.io/v1", "theirs", true],
])("the failure of a %s (%s) in %s keeps its reason: %s", (kind, apiVersion, namespace, isKept) => {
  const failure = { object: { apiVersion, kind, namespace, name: "big" }, reason: 'bad "recipe"', log: "recipe" };
  const finished: Finished = { outcome: "failed", message: `Failed at big: ${failure.reason}`, failures: [failure] };
  expect(JSON.stringify(outcomeSeenFrom("ours", finished)).includes("recipe")).toBe(isKept);
});
