import { describe, expect, onTestFinished, test } from "vitest";
import * as kinds from "../../../../src/core/k8s/kinds.js";
import { checkOffline } from "../../../../src/engine/operations/check.js";
import { planOffline } from "../../../../src/engine/operations/plan.js";
import { openSource } from "../../../../src/inputs/sources/open.js";
import { renderTemplate } from "../../../../src/inputs/sources/payload/template.js";
import type { SourceOptions } from "../../../../src/inputs/sources/source.js";
import { runPawl } from "../../../support/pawl.js";
import { TestRegistry } from "../../../support/registry.js";
import { CONTEXT, folderOf, render } from "../fixtures.js";
import {
  CREATE_ONLY,
  DELETED,
  deployment,
  expectation,
  type Files,
  manifest,
  needing,
  payloadFiles,
  settings,
} from "./fixtures.js";

const folder = (files: Files, version = "1.0.0") => folderOf(payloadFiles(version, files));
const namesIn = async (location: string, options: SourceOptions = {}) =>
  (await render(location, options)).manifests.map(({ object }) => object.metadata.name);

describe("templates", () => {
  const values = {
    releaseImage: "os@1",
    profile: "small",
    images: new Map([
      ["gate-keeper", "gate:1"],
      ["dns", "dns:2"],
    ]),
  };

  test.each([
    ["{{.ReleaseImage}} {{ .ClusterProfile }}", "os@1 small"],
    ['{{ .Images.dns }} {{ index .Images "gate-keeper" }}', "dns:2 gate:1"],
    [String.raw`{{ "{{ if eq $x \"a\" }}b{{ end }}" }}`, '{{ if eq $x "a" }}b{{ end }}'],
    ["{{ `{{ raw \\n }}` }}", "{{ raw \\n }}"],
    [String.raw`{{ "\t\u00e9\x41\\" }}`, "\téA\\"],
    ["a \n {{- .ClusterProfile -}} \n b", "asmallb"],
    ["a{{/* {{ why }} */}}b }} {", "ab }} {"],
  ])("%s", (text, expected) => expect(renderTemplate(text, "t.yaml", values)).toBe(expected));

  test.each([
    ["{{ if .ClusterProfile }}", "the template action {{ if … }} is not supported"],
    ["{{ .ReleaseImage | quote }}", "{{ .ReleaseImage … }} is not supported"],
    ["{{ .ReleaseImage", "is not supported"],
    ["{{ .Version }}", "has no field .Version"],
    ["{{ .Images.nonesuch }}", 'image-references has no tag "nonesuch"'],
    [String.raw`{{ "\q" }}`, String.raw`the escape \q`],
  ])("%s is refused", (text, message) => {
    const attempt = () => renderTemplate(`a\nb: ${text}`, "t.yaml", values);
    expect(attempt).toThrow(message);
    expect(attempt).toThrow(/^t\.yaml:2: /);
  });
});

describe("filtering", () => {
  const other = {
    ...kinds.CONFIG_MAP,
    metadata: { name: "edge", annotations: { "include.release.openshift.io/edge": "true" } },
  };
  const featured = (name: string, sets: string) => settings(name, "1", { "release.openshift.io/feature-set": sets });
  const gated = (name: string, gates: string) => settings(name, "1", { "release.openshift.io/feature-gate": gates });
  const files = {
    "0000_10_a_all.yaml": [
      settings("plain"),
      other,
      { ...kinds.CONFIG_MAP, metadata: { name: "unmarked" } },
      settings("console", "1", needing("Console")),
      settings("both", "1", needing("Console+Build")),
      featured("stable", "Default"),
      featured("preview", "TechPreviewNoUpgrade, DevPreviewNoUpgrade"),
      featured("future", "Default,Nonesuch"),
      gated("on", "Kilns"),
      gated("off", "-Kilns"),
      gated("mixed", "Kilns,-Glaze"),
      settings("hosted", "1", { "exclude.release.openshift.io/hosted": "true" }),
      settings("tombstone", "1", DELETED),
    ],
    "notes.txt": "not a manifest",
  };

  test.each<[SourceOptions, string]>([
    [{}, "plain console both stable off hosted"],
    [{ profile: "edge" }, "edge"],
    [{ capabilities: [] }, "plain stable off hosted"],
    [{ capabilities: ["Console"] }, "plain console stable off hosted"],
    [{ featureSet: "DevPreviewNoUpgrade" }, "plain console both preview off hosted"],
    [{ featureGates: ["Kilns"] }, "plain console both stable on mixed hosted"],
    [{ featureGates: ["Kilns", "Glaze"] }, "plain console both stable on hosted"],
    [{ exclude: "hosted" }, "plain console both stable off"],
    [{ unmanaged: [{ group: "", kind: "ConfigMap", name: "plain" }] }, "console both stable off hosted"],
  ])("%j", async (options, expected) => {
    expect((await namesIn(folder(files), options)).join(" ")).toBe(expected);
    const { steps } = await planOffline(CONTEXT.id, await openSource(folder(files), options));
    expect(steps).toHaveLength(expected.split(" ").length + 1);
  });

  test.each([
    ["4.22.0", "four some not-five"],
    ["5.0.0-ec.1", "some"],
    ["6.1.0", "not-five"],
  ])("a payload of %s takes what is for its major version", async (version, expected) => {
    const forMajor = (type: typeof kinds.CONFIG_MAP, name: string, majors: string) => ({
      ...type,
      metadata: settings(name, "1", { "release.openshift.io/major-version": majors }).metadata,
    });
    const gate = { apiVersion: "config.openshift.io/v1", kind: "FeatureGate" };
    const all = [
      forMajor(gate, "four", "4"),
      forMajor(gate, "some", "4, 5"),
      forMajor(gate, "not-five", "-5"),
      forMajor(kinds.CONFIG_MAP, "other-kind", "4,5,6"),
    ];
    expect((await namesIn(folder({ "0000_10_a_all.yaml": all }, version))).join(" ")).toBe(expected);
  });

  test("only what changes the objects makes another source", async () => {
    const digestWith = async (options: SourceOptions) => (await openSource(folder(files), options)).digest;
    expect(await digestWith({ featureGates: ["Glaze"] })).toBe(await digestWith({}));
    expect(await digestWith({ featureGates: ["Kilns"] })).not.toBe(await digestWith({}));
  });

  test("the command line passes its flags on", async () => {
    const flags = [
      "--capability",
      "None",
      "--feature-set",
      "TechPreviewNoUpgrade",
      "--feature-gate",
      "Kilns,Glaze",
      "--exclude",
      "hosted",
    ];
    const { stdout } = await runPawl(["plan", "os", folder(files), "--offline", "-o", "json", ...flags]);
    expect(JSON.parse(stdout).steps.map(({ object }: any) => object?.name)).toEqual([
      "plain",
      "preview",
      "on",
      undefined,
    ]);
  });
});

const TEMPLATED = `apiVersion: v1
kind: ConfigMap
metadata:
  name: own
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
data:
  image: {{ .ReleaseImage }}
`;

test("an image reads as its folder does, and names itself by its digest", async () => {
  const registry = await TestRegistry.start();
  onTestFinished(() => registry.stop());
  const files = payloadFiles("1.2.3", {
    "manifests/0000_00_own_a.yaml": TEMPLATED,
    "0000_10_a_a.json": JSON.stringify(settings("a", "{{ x }}")),
    "sub/0000_10_a_b.yaml": settings("nested"),
  });
  const { image, digest } = await registry.push("os:1", { layers: [files] });
  const pulled = await render(`oci://${image}`, { env: { PAWL_CACHE_DIR: folderOf() } });
  const local = await render(folderOf(files), { releaseImage: `${image}@${digest}` });
  expect(pulled).toMatchObject({ kind: "payload", version: "1.2.3", notes: [] });
  expect(pulled.manifests.map(({ object }) => object.data)).toEqual([
    { image: `${image}@${digest}` },
    { value: "{{ x }}" },
  ]);
  expect(local.manifests.map(({ object }) => object)).toEqual(pulled.manifests.map(({ object }) => object));
  expect((await render(folderOf(files))).notes).toMatchObject([
    { rule: "release-image-unknown", object: { name: "own" } },
  ]);
});

test.each<[string, (text: string) => string | Buffer]>([
  ["Windows line ends and a byte-order mark", (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
  ["UTF-16", (text) => Buffer.from(`\ufeff${text}`, "utf16le")],
  ["no last line end", (text) => text.trimEnd()],
])("files saved with %s are the same payload", async (_, resave) => {
  const files = payloadFiles("1.0.0", {
    "manifests/0000_00_own_a.yaml": TEMPLATED,
    "0000_10_a_a.yaml": [settings("a"), expectation("a", "1.0.0")],
  });
  const resaved = Object.fromEntries(Object.entries(files).map(([name, text]) => [name, resave(text)]));
  expect((await openSource(folderOf(resaved))).digest).toBe((await openSource(folderOf(files))).digest);
});

describe("bad input", () => {
  const good = { "0000_10_a_a.yaml": settings("a") };
  const bad = (object: object) => ({ "0000_10_a_a.yaml": object });

  test.each<[Files, SourceOptions, RegExp]>([
    [{ ...good, "release-metadata": "" }, {}, /release-metadata is empty/],
    [
      { ...good, "release-metadata": '{"kind": "other"}' },
      {},
      /release-metadata:1: kind must be cincinnati-metadata-v0/,
    ],
    [
      { ...good, "release-metadata": '{"kind": "cincinnati-metadata-v0",\n"version": "v1"}' },
      {},
      /release-metadata:2: version must be/,
    ],
    [
      { ...good, "image-references": { kind: "ImageStream", metadata: { name: "0.9.0" } } },
      {},
      /image-references:3: it is named 0.9.0, but .* 1.0.0/,
    ],
    [{ "0000_10_a_a.yaml": "a: [" }, {}, /0000_10_a_a.yaml:1: not valid YAML/],
    [bad(settings("a", "1", { "release.openshift.io/delete": "yes" })), {}, /a.yaml:7: .*delete must be "true"/],
    [
      bad(
        settings("a", "1", { "release.openshift.io/feature-set": "Default", "release.openshift.io/feature-gate": "A" }),
      ),
      {},
      /do not go together/,
    ],
    [bad(settings("a", "1", { "release.openshift.io/major-version": "4.1" })), {}, /a.yaml:7: .*must list major/],
    [bad(settings("a", "1", { "release.openshift.io/major-version": "4,-4" })), {}, /both includes and excludes 4/],
    [bad(manifest(kinds.CLUSTER_OPERATOR, "dns")), {}, /clusteroperator\/dns must list in status.versions/],
    [bad(settings("a", "1", { "helm.sh/hook": "pre-upgrade" })), {}, /is marked as a hook/],
    [bad([settings("a"), settings("a", "1", DELETED)]), {}, /configmap\/a in studio is defined twice/],
    [good, { profile: "edge" }, /no manifest for the profile edge; its profiles are self-managed-high-availability/],
    [good, { capabilities: ["Consol"] }, /has no capability "Consol"/],
    [good, { featureSet: "Preview" }, /no feature set "Preview"/],
    [good, { setValues: ["a=b"] }, /--set is for a Helm chart, but .* is a release payload/],
  ])("%#: %2$s", async (files, options, message) => {
    const attempt = async () => planOffline(CONTEXT.id, await openSource(folder(files), options));
    await expect(attempt()).rejects.toMatchObject({ exitStatus: 2, message: expect.stringMatching(message) });
  });

  test.each(["release-metadata", "image-references"])("a missing %s", async (name) => {
    const { [`release-manifests/${name}`]: _, ...files } = payloadFiles("1.0.0", good);
    await expect(openSource(folderOf(files))).rejects.toThrow(`has no release-manifests/${name}`);
  });

  test("the inner folder, or a payload's flag for another source", async () => {
    await expect(openSource(`${folder(good)}/release-manifests`)).rejects.toThrow("give the folder that holds");
    await expect(openSource(folderOf({ "a.json": JSON.stringify(settings("a")) }), { profile: "x" })).rejects.toThrow(
      "--profile is for a release payload",
    );
  });
});

test("a check reports what left, and checks neither what is deleted nor what is only created", async () => {
  const createOnly = (object: any) => ({
    ...object,
    metadata: { ...object.metadata, annotations: { ...object.metadata.annotations, ...CREATE_ONLY } },
  });
  const from = folder({
    "0000_10_a_a.yaml": [settings("left"), settings("doomed"), deployment("once", "1"), deployment("web", "1")],
  });
  const to = folder(
    {
      "0000_10_a_a.yaml": [
        settings("doomed", "1", DELETED),
        createOnly(deployment("once", "2", {}, "app")),
        deployment("web", "2", {}, "app"),
      ],
    },
    "1.1.0",
  );
  const { findings } = await checkOffline(await openSource(from), await openSource(to));
  expect(findings.map(({ rule, object }) => `${rule} ${object.name}`)).toEqual([
    "immutable-field web",
    "object-kept left",
  ]);
});
