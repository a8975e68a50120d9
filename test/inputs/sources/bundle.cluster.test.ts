import { expect, it } from "vitest";
import { placeRelease } from "../../../src/core/release/placement.js";
import type { SourceOptions } from "../../../src/inputs/sources/source.js";
import { useNamespace } from "../../io/kube/fixtures.js";
import { bundleWith, fixture, objectsIn, oneOf, render, renderClusterOf } from "./fixtures.js";

const place = useNamespace("bundle");
const DAY_MS = 24 * 60 * 60 * 1000;

async function rendered(location: string, options: SourceOptions = {}, now = Date.now()) {
  const [id, cluster] = [{ name: "kiln", namespace: place.namespace }, await renderClusterOf(place.admin)];
  return placeRelease(await render(location, options, { id, cluster, now }), place.namespace, cluster.apis);
}

it("yields objects that the server takes without a warning", async () => {
  const folder = bundleWith(({ spec }) => {
    const [validating] = spec.webhookdefinitions;
    spec.webhookdefinitions.push(
      { ...validating, type: "MutatingAdmissionWebhook", reinvocationPolicy: "IfNeeded" },
      { ...validating, type: "ConversionWebhook", conversionCRDs: ["kilns.pottery.pawl.test"] },
    );
    spec.apiservicedefinitions = {
      owned: [{ group: "heat.pawl.test", version: "v1", deploymentName: "kiln-operator" }],
    };
  });
  const objects = [
    ...objectsIn(await rendered(folder)),
    ...objectsIn(await rendered(fixture("bundle"), { watchNamespaces: [place.namespace, "default"] })),
  ];
  const warnings: string[] = [];
  for (const object of objects) {
    await place.admin.apply(object, {
      dryRun: true,
      force: true,
      fieldValidation: "Strict",
      onWarning: (text) => warnings.push(text),
    });
  }
  expect(new Set(objects.map(({ kind }) => kind)).size).toBe(12);
  expect(warnings).toEqual([]);
});

it("keeps the certificate across an upgrade, and restarts the pods when it renews it", async () => {
  const first = await rendered(fixture("bundle"));
  await place.admin.apply(oneOf(first, "Secret"));
  const next = bundleWith((csv) => (csv.spec.version = "1.5.0"));
  expect(objectsIn(await rendered(next))).toEqual(objectsIn(first));

  const later = await rendered(next, {}, Date.now() + 600 * DAY_MS);
  expect(oneOf(later, "Secret").data["tls.crt"]).not.toBe(oneOf(first, "Secret").data["tls.crt"]);
  expect(oneOf(later, "Deployment").spec.template).not.toEqual(oneOf(first, "Deployment").spec.template);
  expect(oneOf(later, "ValidatingWebhookConfiguration")).toEqual(oneOf(first, "ValidatingWebhookConfiguration"));
});

it("warns when a forgotten --watch-namespace would widen what the operator watches", async () => {
  const folder = bundleWith((csv) => (csv.spec.install.spec.deployments[0].spec.replicas = 0));
  await place.admin.apply(oneOf(await rendered(folder, { watchNamespaces: ["shop"] }), "Deployment"));
  expect((await rendered(folder)).notes).toMatchObject([
    { rule: "watch-scope-changed", message: "watches shop now, and will watch all namespaces" },
  ]);
  expect((await rendered(folder, { watchNamespaces: [""] })).notes).toEqual([]);
});
