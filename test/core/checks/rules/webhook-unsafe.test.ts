import { expect, test } from "vitest";
import { withMetadata } from "../../../../src/core/k8s/object.js";
import { briefs, gapsOf, kilnCrd, messagesOf, plain, version } from "../kilns.js";
import { granted, NEWER, operator, RECREATE, rule } from "../running.js";
import { checkInline } from "../support.js";
import { hookService, webhook } from "../webhooks.js";

const RULE = "webhook-unsafe";
const service = { namespace: "default", name: "kiln" };
const from = [operator(), hookService(), webhook()];
const ON_PODS = { rules: [{ operations: ["CREATE"], apiGroups: [""], apiVersions: ["v1"], resources: ["pods"] }] };

test.each([
  ["its Service is dropped", [operator()], "left the release"],
  ["its port is gone", [operator(), hookService({ ports: [{ port: 8443 }] })], "has no port 443"],
  ["its pods are gone", [hookService()], "none of the new version's"],
  ["its Service selects others", [operator(), hookService({ selector: { app: "oven" } })], "none of the new version's"],
  ["it has no replicas", [operator({}, {}, { replicas: 0 }), hookService()], "has no replicas"],
])("a webhook is an error if %s, unless it fails open", async (_, servers, cause) => {
  const result = await checkInline(from, [...servers, webhook()]);
  expect(briefs(RULE, result)).toEqual(["error kiln webhooks[0].clientConfig.service"]);
  expect(messagesOf(RULE, result)).toContain(cause);
  expect(briefs(RULE, await checkInline(from, [...servers, webhook({ failurePolicy: "Ignore" })]))).toEqual([]);
});

test("a webhook that has its server, or leaves with it, is safe", async () => {
  expect(briefs(RULE, await checkInline(from, [operator(NEWER), hookService(), webhook()]))).toEqual([]);
  expect(briefs(RULE, await checkInline(from, [operator()]))).toEqual([]);
});

test("a Service that the operator may make is a warning", async () => {
  expect((await checkInline(from, [...granted(rule("", "services", ["create"])), operator(), webhook()])).verdict).toBe(
    "warn",
  );
});

test("offline, a Service from elsewhere is not checked", async () => {
  expect(gapsOf(await checkInline([operator()], [operator(), webhook()]))).toContain(
    "validatingwebhookconfiguration/kiln has a server",
  );
});

test("a converter matters only with two versions, and also to a CRD that is kept", async () => {
  const conversion = { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig: { service } } };
  const [one, two] = [[], [version("v2", undefined, { storage: false })]].map((more) =>
    kilnCrd([version("v1"), ...more], { conversion }),
  );
  const found = async (old: any, ...kept: any[]) =>
    briefs(RULE, await checkInline([operator(), hookService(), old], [operator(), ...kept]));
  const error = ["error kilns.kilns.test spec.conversion.webhook.clientConfig.service"];
  expect([await found(one, one), await found(two, two), await found(two)]).toEqual([[], error, error]);
});

test("an APIService needs its server", async () => {
  const api = plain(
    "apiregistration.k8s.io/v1",
    "APIService",
    { spec: { group: "heat.test", version: "v1", service } },
    "v1.heat.test",
  );
  expect(briefs(RULE, await checkInline([operator(), hookService(), api], [hookService(), api]))).toEqual([
    "error v1.heat.test spec.service",
  ]);
});

test.each([
  ["a rolling update", {}, {}, ["warning kiln webhooks[0]"]],
  ["Recreate", {}, RECREATE, ["error kiln webhooks[0]"]],
  ["an objectSelector", { objectSelector: { matchLabels: { inject: "yes" } } }, RECREATE, []],
  [
    "a namespaceSelector",
    {
      namespaceSelector: {
        matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "NotIn", values: ["default"] }],
      },
    },
    RECREATE,
    [],
  ],
  ["matchConditions", { matchConditions: [{ name: "never", expression: "false" }] }, RECREATE, []],
])("a webhook on its own pods, with %s", async (_, fields, spec, expected) => {
  const release = (container = {}) => [
    operator(container, {}, spec),
    hookService(),
    webhook({ ...ON_PODS, ...fields }),
  ];
  expect(briefs(RULE, await checkInline(release(), release(NEWER)))).toEqual(expected);
});

test("a webhook that was made at run time must not outlive its Service", async () => {
  const objects = [withMetadata(webhook(), { name: "made" })];
  const result = await checkInline([operator(), hookService()], [operator()], { objects });
  expect(briefs(RULE, result)).toEqual(["error made webhooks[0].clientConfig.service"]);
});
