import { expect, test } from "vitest";
import { INT_OR_STRING, list, object, PRESERVE, STRING } from "../../schema/schemas.js";
import { crdWith, kilnCrd, messagesOf, SETTINGS, version } from "../kilns.js";
import { newScene } from "../scene.js";
import { checkInline } from "../support.js";

const RULE = "crd-invalid";
const ruled = (rule: string) => crdWith({ ...STRING, "x-kubernetes-validations": [{ rule }] });

test.each([
  ["an untyped field", crdWith(object({ heat: {} })), "needs a type"],
  ["an array without items", crdWith(object({ pots: { type: "array" } })), "needs items"],
  ["uniqueItems", crdWith(list(STRING, { uniqueItems: true })), "uniqueItems"],
  ["a reference", crdWith({ $ref: "#/kiln" }), "$ref"],
  ["an unclosed call", ruled("self.nosuch("), "not valid CEL"],
  ["an unclosed string", ruled("self == 'a"), "not valid CEL"],
  ["brackets in strings and comments", ruled(String.raw`self in ['(\'', r"[\", """{"a"""] // it's )`), undefined],
  ["two storage versions", kilnCrd([version("v1"), version("v2")]), "exactly one"],
  ["no schema", kilnCrd([{ name: "v1", served: true, storage: true }]), "needs schema"],
  ["a wrong name", { ...kilnCrd(), metadata: { name: "ovens.kilns.test" } }, "must be kilns.kilns.test"],
  ["a protected group", kilnCrd(undefined, {}, "kilns.k8s.io"), "api-approved"],
  ["fields that need no type", crdWith(object({ port: INT_OR_STRING, extra: PRESERVE })), undefined],
])("offline, agrees with the server on %s", async (_, crd, flaw) => {
  const { cluster } = await newScene();
  const isRefused = await cluster.create(crd, { dryRun: true }).then(
    () => false,
    () => true,
  );
  expect(isRefused).toBe(flaw !== undefined);
  const messages = messagesOf(RULE, await checkInline([SETTINGS], [crd]));
  expect(messages).toEqual(flaw ? expect.stringContaining(flaw) : "");
});
