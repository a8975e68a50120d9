import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { keyOf } from "../../../src/core/k8s/object.js";
import { originOf } from "../../../src/core/release/release.js";
import {
  allOf,
  bundleWith,
  CRD_FILE,
  CSV,
  configMap,
  digestAt,
  fileOf,
  fixture,
  folderOf,
  manifestIn,
  namesIn,
  objectsIn,
  oneOf,
  refusalOf,
  render,
  textOf,
} from "./fixtures.js";

const BUNDLE = fixture("bundle");
const [csvText, crdText] = [textOf(`bundle/${CSV}`), textOf(`bundle/${CRD_FILE}`)];
const podOf = (csv: any) => csv.spec.install.spec.deployments[0].spec.template.spec;
const supporting = (...types: string[]) =>
  bundleWith((csv) => csv.spec.installModes.forEach((mode: any) => (mode.supported = types.includes(mode.type))));
const CONVERSION = {
  type: "ConversionWebhook",
  deploymentName: "kiln-operator",
  admissionReviewVersions: ["v1"],
  conversionCRDs: ["kilns.pottery.pawl.test"],
};

describe("layouts", () => {
  it("reads registry+v1, with what its CSV and metadata require", async () => {
    const release = await render(BUNDLE);
    expect(release).toMatchObject({ kind: "bundle", version: "1.4.0" });
    expect(release.bundle).toMatchObject({
      csvName: "kiln.v1.4.0",
      packageName: "kiln",
      minKubeVersion: "1.27.0",
      ownedCrds: ["kilns.pottery.pawl.test"],
      requiredApis: [
        { apiVersion: "paint.pawl.test/v2", kind: "Glaze", origin: { line: 21 } },
        { apiVersion: "fuel.pawl.test/v1", kind: "Burner", origin: { line: 3 } },
      ],
      examples: [{ object: { kind: "Kiln" } }],
    });
    expect(release.notes).toMatchObject([
      { rule: "bundle-dependency", message: expect.stringContaining("chimney >=2.0.0") },
    ]);
  });

  it.each([
    ["its manifests folder", () => join(BUNDLE, "manifests")],
    ["a flat version folder", () => folderOf({ "a.yaml": csvText, "b.yaml": crdText, "notes.txt": "x" })],
    ["manifests without metadata", () => folderOf({ [CSV]: csvText, [CRD_FILE]: crdText, "ci.yaml": "a: b" })],
    ["one file", () => fileOf(`${crdText}---\n${csvText}`)],
    [
      "a second CSV outside manifests/",
      () => bundleWith(() => {}, { "old.yaml": csvText.replaceAll("1.4.0", "1.0.0") }),
    ],
  ])("yields the same from %s", async (_, location) => {
    expect(objectsIn(await render(location()))).toEqual(objectsIn(await render(BUNDLE)));
    expect(await digestAt(location())).toBe(await digestAt(BUNDLE));
  });

  const versions = {
    "1.4.0/csv.yaml": csvText,
    "1.4.0/crd.yaml": crdText,
    "1.10.0/csv.yaml": csvText.replaceAll("1.4.0", "1.10.0"),
    "1.10.0/crd.yaml": crdText,
  };
  const channels = "channels:\n- {name: fast, currentCSV: kiln.v1.10.0}\n- {name: stable, currentCSV: kiln.v1.4.0}";

  it("takes a package folder for the head of its default channel", async () => {
    const folder = folderOf({
      ...versions,
      "kiln.package.yaml": `packageName: kiln\ndefaultChannel: stable\n${channels}`,
    });
    expect(await render(folder)).toMatchObject({ version: "1.4.0", bundle: { packageName: "kiln" } });
    expect((await render(join(folder, "1.10.0"))).version).toBe("1.10.0");
  });

  it("does not guess among versions without a package file", async () => {
    expect(await refusalOf(render(folderOf(versions)))).toMatch(
      /2 OLM bundles; give the folder of one: .*1\.10\.0.*1\.4\.0/,
    );
  });

  it("leaves a CSV to OLM where an OperatorGroup comes with it", async () => {
    const group = "apiVersion: operators.coreos.com/v1\nkind: OperatorGroup\nmetadata: {name: g}";
    expect((await render(folderOf({ "a.yaml": csvText, "b.yaml": group }))).kind).toBe("manifests");
  });

  it("reads dependencies even where the annotations are empty", async () => {
    const folder = bundleWith(() => {}, {
      "metadata/annotations.yaml": "",
      "metadata/dependencies.yaml": textOf("bundle/metadata/dependencies.yaml"),
    });
    expect((await render(folder)).bundle?.requiredApis).toMatchObject([{ kind: "Glaze" }, { kind: "Burner" }]);
  });

  it("only notes metadata that changes no object and cannot be read", async () => {
    const folder = bundleWith((csv) => (csv.metadata.annotations["alm-examples"] = "[{"), {
      "metadata/dependencies.yaml": "a: b: c",
    });
    expect((await render(folder)).notes.map(({ rule }) => rule)).toEqual(Array(2).fill("bundle-metadata-unreadable"));
  });
});

describe("install modes", () => {
  it.each([
    [undefined, "", []],
    [[""], "", []],
    [["studio"], "studio", ["studio"]],
    [["shop"], "shop", ["studio", "shop"]],
    [["yard,shop", "shop"], "shop,yard", ["studio", "shop", "yard"]],
  ])("--watch-namespace %j targets %j", async (watchNamespaces, targets, roleNamespaces) => {
    const release = await render(BUNDLE, { watchNamespaces });
    expect(oneOf(release, "Deployment").spec.template.metadata.annotations["olm.targetNamespaces"]).toBe(targets);
    for (const kind of ["Role", "RoleBinding"]) {
      expect(allOf(release, kind).map(({ metadata }) => metadata.namespace)).toEqual(roleNamespaces);
    }
    expect(allOf(release, "ClusterRole")).toHaveLength(targets === "" ? 2 : 1);
    const { namespaceSelector } = oneOf(release, "ValidatingWebhookConfiguration").webhooks[0];
    expect(namespaceSelector?.matchExpressions[0].values.join() ?? "").toBe(targets);
  });

  it("falls back to the release's own namespace", async () => {
    for (const folder of [supporting("OwnNamespace"), bundleWith((csv) => delete csv.spec.installModes)]) {
      expect(oneOf(await render(folder), "Role").metadata.namespace).toBe("studio");
    }
  });

  it.each([
    [["OwnNamespace"], [""], "does not support AllNamespaces; give --watch-namespace with the release's namespace"],
    [["AllNamespaces"], ["shop"], 'does not support SingleNamespace; give --watch-namespace ""'],
    [["MultiNamespace"], ["shop", "studio"], "does not support OwnNamespace"],
    [["SingleNamespace"], undefined, "give --watch-namespace with one other namespace"],
    [[], undefined, "supports no install mode"],
    [["AllNamespaces"], ["", "shop"], "cannot be given with others"],
    [["AllNamespaces"], ["*"], "is not a namespace's name"],
  ])("with %j, refuses %j", async (types, watchNamespaces, message) => {
    expect(await refusalOf(render(supporting(...types), { watchNamespaces }))).toContain(message);
  });

  it("counts the targets, and not their order, in the digest", async () => {
    const digest = await digestAt(BUNDLE, { watchNamespaces: ["a", "b"] });
    expect(await digestAt(BUNDLE, { watchNamespaces: ["b,a"] })).toBe(digest);
    expect(await digestAt(BUNDLE)).not.toBe(digest);
  });
});

describe("objects", () => {
  const shipping = (...texts: string[]) =>
    render(bundleWith(() => {}, Object.fromEntries(texts.map((text, index) => [`manifests/x${index}.yaml`, text]))));
  const reader = (version: string, rest = "") =>
    `apiVersion: rbac.authorization.k8s.io/${version}\nkind: ClusterRole\nmetadata: {name: reader}\n${rest}`;
  const labelled = (app: string) => reader("v1").replace("}", `, labels: {app: ${app}}}`);

  it.each([
    ["Service", "", "v1"],
    ["ClusterRole", "apiVersion:\n", "rbac.authorization.k8s.io/v1"],
  ])("takes a %s without an apiVersion in the usual one, with a note", async (kind, head, apiVersion) => {
    const rest = `kind: ${kind}\nmetadata: {name: bare}`;
    const [bare, stated] = [await shipping(head + rest), await shipping(`apiVersion: ${apiVersion}\n${rest}`)];
    expect(objectsIn(bare)).toEqual(objectsIn(stated));
    expect(stated.notes).toEqual([]);
    expect(bare.notes).toMatchObject([{ rule: "api-version-assumed", severity: "info", object: { name: "bare" } }]);
  });

  it("guesses no apiVersion that OLM needs, and none outside a bundle", async () => {
    expect(await refusalOf(shipping("kind: ServiceMonitor\nmetadata: {name: a}"))).toContain("has no apiVersion");
    expect(await refusalOf(render(fileOf("kind: Service\nmetadata: {name: a}")))).toContain("has no apiVersion");
  });

  it.each([
    [[reader("v1beta1"), reader("v1", "rules: []")], 1],
    [[reader("v1"), reader("v1beta1")], 1],
    [[reader("v1"), reader("v1")], 1],
    [[reader("v1"), labelled("a")], 1],
    [[labelled("a"), labelled("b")], 2],
    [[reader("v1"), reader("v1", "rules: []")], 2],
  ])("drops an object's beta form or its copy, and no other namesake: %#", async (texts, count) => {
    const release = await shipping(...texts);
    const versions = objectsIn(release).flatMap((each) => (each.metadata.name === "reader" ? each.apiVersion : []));
    expect(versions).toEqual(Array(count).fill("rbac.authorization.k8s.io/v1"));
    expect(release.notes.map(({ rule }) => rule)).toEqual(count === 1 ? ["object-skipped"] : []);
  });

  it("keep their names when rules change, and share no cluster-wide name with another release", async () => {
    const release = await render(BUNDLE);
    const changed = bundleWith((csv) =>
      csv.spec.install.spec.permissions.push({ serviceAccountName: "kiln", rules: [{ verbs: ["get"] }] }),
    );
    expect(namesIn(await render(changed))).toEqual(namesIn(release));
    const other = await render(BUNDLE, {}, { id: { name: "kiln", namespace: "annex" } });
    const shared = objectsIn(other).filter((object) => objectsIn(release).map(keyOf).includes(keyOf(object)));
    expect(shared.map(({ kind }) => kind)).toEqual([
      "CustomResourceDefinition",
      "ServiceAccount",
      "Deployment",
      "Service",
      "Secret",
    ]);
  });

  it("include no ServiceAccount that the bundle ships or that Kubernetes makes", async () => {
    const folder = bundleWith(
      (csv) => csv.spec.install.spec.permissions.push({ serviceAccountName: "default", rules: [] }),
      {
        "manifests/account.yaml":
          "{apiVersion: v1, kind: ServiceAccount, metadata: {name: kiln, namespace: elsewhere}, secrets: []}",
      },
    );
    expect(oneOf(await render(folder), "ServiceAccount")).toEqual({
      apiVersion: "v1",
      kind: "ServiceAccount",
      metadata: { name: "kiln" },
      secrets: [],
    });
  });

  it("give a Deployment its labels, and its pods the CSV's annotations", async () => {
    expect(oneOf(await render(BUNDLE), "Deployment")).toMatchObject({
      metadata: { name: "kiln-operator", labels: { tier: "control" } },
      spec: {
        revisionHistoryLimit: 1,
        template: { metadata: { annotations: { capabilities: "Basic Install", "olm.operatorNamespace": "studio" } } },
      },
    });
  });

  it("lead back to their lines in the CSV", async () => {
    const release = await render(BUNDLE, { watchNamespaces: ["studio"] });
    const lineAt = (kind: string, ...path: (string | number)[]) =>
      csvText.split("\n")[originOf(manifestIn(release, kind), path).line - 1];
    expect(lineAt("Deployment", "spec", "template", "spec", "containers", 0, "image")).toContain("image:");
    expect(lineAt("Role", "rules", 0, "verbs")).toContain("[get, create]");
    expect(lineAt("ValidatingWebhookConfiguration", "webhooks", 0, "sideEffects")).toContain("sideEffects:");
  });
});

describe("webhooks", () => {
  it("get a Service, a Secret and a configuration that agree", async () => {
    const release = await render(BUNDLE);
    expect(oneOf(release, "Service")).toMatchObject({
      metadata: { name: "kiln-operator-service" },
      spec: { selector: { app: "kiln" }, ports: [{ port: 443, targetPort: 9443 }] },
    });
    expect(oneOf(release, "ValidatingWebhookConfiguration").webhooks).toMatchObject([
      {
        name: "vkiln.pottery.pawl.test",
        failurePolicy: "Fail",
        clientConfig: {
          service: { namespace: "studio", name: "kiln-operator-service", port: 443, path: "/validate" },
          caBundle: oneOf(release, "Secret").data.olmCAKey,
        },
      },
    ]);
    const { volumes } = oneOf(release, "Deployment").spec.template.spec;
    expect(volumes.map(({ secret }: any) => secret.secretName)).toEqual(Array(2).fill("kiln-operator-service-cert"));
  });

  const SERVING = "/tmp/k8s-webhook-server/serving-certs";
  const API = { name: "apiservice-cert", mountPath: "/apiserver.local.config/certificates" };

  it.each([
    [[], [API, { name: "webhook-cert", mountPath: SERVING }]],
    [[{ name: "cert", mountPath: SERVING }], [{ name: "webhook-cert", mountPath: SERVING }, API]],
    [[{ name: "webhook-cert", mountPath: "/own" }], [{ name: "webhook-cert", mountPath: "/own" }, API]],
  ])("mount the certificate beside %j as OLM does", async (volumeMounts, expected) => {
    const folder = bundleWith((csv) => {
      podOf(csv).containers[0].volumeMounts = volumeMounts;
      podOf(csv).volumes = [{ name: "webhook-cert", emptyDir: {} }];
    });
    const pod = oneOf(await render(folder), "Deployment").spec.template.spec;
    expect(pod.containers[0].volumeMounts).toEqual(expected);
    expect(pod.volumes.map(Object.keys)).toEqual(Array(2).fill(["name", "secret"]));
  });

  it("replace a shipped Service of the same name, with a note", async () => {
    const service = "{apiVersion: v1, kind: Service, metadata: {name: kiln-operator-service}}";
    const release = await render(bundleWith(() => {}, { "manifests/service.yaml": service }));
    expect(oneOf(release, "Service").spec.ports).toHaveLength(1);
    expect(release.notes).toMatchObject([{ rule: "object-skipped" }]);
  });

  it("leave out a custom resource of the bundle's own CRD, with a warning", async () => {
    const { group, names } = oneOf(await render(bundleWith(() => {})), "CustomResourceDefinition").spec;
    const sample = `{apiVersion: ${group}/v1, kind: ${names.kind}, metadata: {name: sample}}`;
    const release = await render(bundleWith(() => {}, { "manifests/sample.yaml": sample }));
    expect(release.manifests.map(({ object }) => object.kind)).not.toContain(names.kind);
    expect(release.notes).toMatchObject([{ rule: "object-skipped", severity: "warning", object: { name: "sample" } }]);
  });

  it("set a CRD's conversion, but only for an operator that watches all namespaces", async () => {
    const folder = bundleWith((csv) => csv.spec.webhookdefinitions.push(CONVERSION));
    expect(oneOf(await render(folder), "CustomResourceDefinition").spec.conversion).toMatchObject({
      strategy: "Webhook",
      webhook: {
        conversionReviewVersions: ["v1"],
        clientConfig: { service: { name: "kiln-operator-service", path: "/" } },
      },
    });
    expect(await refusalOf(render(folder, { watchNamespaces: ["studio"] }))).toContain("must watch all namespaces");
  });

  it("share the certificate with an APIService, of which several kinds make one", async () => {
    const owned = ["A", "B"].map((kind) => ({
      group: "heat.pawl.test",
      version: "v1",
      kind,
      deploymentName: "kiln-operator",
      containerPort: 6443,
    }));
    const release = await render(bundleWith((csv) => (csv.spec.apiservicedefinitions = { owned })));
    expect(oneOf(release, "APIService")).toMatchObject({
      metadata: { name: "v1.heat.pawl.test" },
      spec: { service: { port: 6443 } },
    });
    expect(oneOf(release, "RoleBinding")).toMatchObject({
      metadata: { namespace: "kube-system" },
      subjects: [{ name: "kiln", namespace: "studio" }],
    });
    expect(oneOf(release, "Service").spec.ports.map(({ port }: any) => port)).toEqual([443, 6443]);
  });
});

describe("a defect", () => {
  const hook = (csv: any) => csv.spec.webhookdefinitions[0];

  it.each<[string, (csv: any) => unknown]>([
    ["spec.install.strategy is missing", (csv) => delete csv.spec.install],
    ["spec.install.spec.deployments must be a list, not a map", (csv) => (csv.spec.install.spec.deployments = {})],
    ["template.spec.containers is missing", (csv) => delete podOf(csv).containers],
    [
      "rules[0].verbs must be a list, not a string",
      (csv) => (csv.spec.install.spec.permissions[0].rules[0].verbs = "get"),
    ],
    ["supported must be true or false", (csv) => (csv.spec.installModes[0].supported = "true")],
    [
      "names the CRD a.b, which is not in the bundle",
      (csv) => csv.spec.customresourcedefinitions.owned.push({ name: "a.b" }),
    ],
    ["names other, which is not among the CSV's deployments", (csv) => (hook(csv).deploymentName = "other")],
    ["type must be ValidatingAdmissionWebhook", (csv) => (hook(csv).type = "Validating")],
    ['covers "*", which a bundle\'s webhook may not', (csv) => (hook(csv).rules[0].apiGroups = ["*"])],
    ["containerPort must be a port from 1 to 65535", (csv) => (hook(csv).containerPort = 70_000)],
    [
      "an earlier definition sends it to 9443",
      (csv) => csv.spec.webhookdefinitions.push({ ...CONVERSION, targetPort: 1 }),
    ],
    ["already has a conversion webhook", (csv) => csv.spec.webhookdefinitions.push(CONVERSION, CONVERSION)],
  ])("is named with its line: %s", async (message, change) => {
    const refusal = await refusalOf(render(bundleWith(change)));
    expect(refusal).toMatch(/clusterserviceversion\.yaml:\d+: /);
    expect(refusal).toContain(message);
  });

  const annotations = (from: string, to: string) => ({
    "metadata/annotations.yaml": textOf("bundle/metadata/annotations.yaml").replace(from, to),
  });

  it.each([
    [{ "manifests/second.yaml": csvText }, /second\.yaml:1: a bundle has one ClusterServiceVersion; the first is at /],
    [{ [CSV]: configMap("a") }, /is laid out as an OLM bundle, but holds no ClusterServiceVersion/],
    [annotations("registry+v1", "plain+v0"), /annotations\.yaml:2: .* must be "registry\+v1"/],
    [annotations("manifests/", "a/../../b"), /annotations\.yaml:3: .* must be a folder inside the bundle/],
  ])("of the layout is named: %#", async (files, message) => {
    expect(await refusalOf(render(bundleWith(() => {}, files)))).toMatch(message);
  });
});
