import { expect, test } from "vitest";
import { rules } from "../../schema/schemas.js";
import { briefs, deployment, gapsOf, kilnCrd, messagesOf, plain, SETTINGS, SPEC, version } from "../kilns.js";
import { newScene } from "../scene.js";
import { checkInline } from "../support.js";

const RULE = "server-refused";

test("passes on the server's refusal, with its field", async () => {
  const result = await (await newScene()).check([
    plain("v1", "Service", { spec: { ports: [{ port: 70_000, targetPort: 80 }] } }),
  ]);
  expect(briefs(RULE, result)).toEqual(["error kiln spec.ports[0].port"]);
});

test("names a Namespace that nothing makes", async () => {
  const { check, namespace } = await newScene();
  const result = await check([{ ...SETTINGS, metadata: { name: "kiln", namespace: `${namespace}-absent` } }]);
  expect(messagesOf(RULE, result)).toContain(`"${namespace}-absent" not found`);
});

test("finds what would still be refused after a repair", async () => {
  const { install, check, group } = await newScene();
  await install([deployment(), kilnCrd(undefined, {}, group)]);
  const result = await check([
    deployment({ app: "oven" }, { name: "Not_A_Label" }),
    kilnCrd([version("v2", { ...SPEC, ...rules("self.nothing > 1") })], {}, group),
  ]);
  expect(briefs(RULE, result)).toEqual([
    "error kiln spec.template.spec.containers[0].name",
    expect.stringContaining("x-kubernetes-validations"),
  ]);
});

test("only warns where the refusal comes of another installer's old fields", async () => {
  const { install, check } = await newScene();
  await install([deployment(undefined, { env: [{ name: "A", value: "1" }] })], "helm");
  const valueFrom = { fieldRef: { fieldPath: "metadata.name" } };
  const result = await check([deployment(undefined, { env: [{ name: "A", valueFrom }] })]);
  expect(briefs(RULE, result)).toEqual(["warning kiln spec.template.spec.containers[0].env[0].valueFrom"]);
});

test("offline, says that no server was asked", async () => {
  expect(gapsOf(await checkInline([SETTINGS], [deployment()]))).toContain("the server's own validation");
});
