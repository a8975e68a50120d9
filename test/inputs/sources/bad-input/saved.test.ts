import { appendFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import { describe, expect, test } from "vitest";
import { readConfig } from "../../../../src/engine/operations/config-file.js";
import { doctorOffline } from "../../../../src/engine/operations/doctor.js";
import { openCatalog } from "../../../../src/inputs/repositories/olm/index.js";
import { readLogFile } from "../../../../src/inputs/sources/dump/logs.js";
import { readValues } from "../../../../src/inputs/sources/helm/values.js";
import { LIMITS } from "../../../../src/inputs/sources/limits.js";
import { readMapping } from "../../../../src/inputs/sources/mapping-file.js";
import { briefs, made, refusal } from "../../../core/doctor/objects.js";
import { filesOf } from "../../../support/registry.js";
import { documentsOf, line, objectsOf } from "../../repositories/olm/fixtures.js";
import { fileOf, fixture, folderOf, objectsIn, render } from "../fixtures.js";

type Files = Record<string, string>;
type Saving = (name: string, text: string) => [name: string, content: string | Buffer];

const utf16 = (text: string) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le");
const yamlOf = (documents: object[]) => documents.map((each) => dump(each, { skipInvalid: true })).join("---\n");

const SAVINGS: Record<string, Saving> = {
  "a byte-order mark and CRLF": (name, text) => [name, `\ufeff${text.replaceAll("\n", "\r\n")}`],
  "UTF-16 from PowerShell": (name, text) => [name, utf16(text)],
  "big-endian UTF-16": (name, text) => [name, utf16(text).swap16()],
  "empty documents": (name, text) => [name, name.endsWith(".yaml") ? `---\n# é\n---\n${text}\n---\n---\n` : text],
  "upper-case extensions": (name, text) => [name.replace(/\.\w+$/, (found) => found.toUpperCase()), text],
};

const BUNDLE = Object.fromEntries(
  Object.entries(filesOf(fixture("bundle"))).map(([name, file]) => [name, (file as Buffer).toString()]),
);
const KEY = "operators.operatorframework.io.bundle.";
const CSVS = ["1.0.0", "1.1.0"].map((version) => [version, yamlOf(objectsOf({ version }))] as const);
const STUCK = { metadata: { finalizers: ["a.test/b"], deletionTimestamp: "2020-01-01T00:00:00Z" } };

async function releaseAt(path: string) {
  const release = await render(path);
  return [
    release.manifests.map(({ object }) => object.kind),
    release.notes.map(({ message }) => message),
    objectsIn(release)[0],
  ];
}

async function headsAt(path: string) {
  const { packages, problems } = await openCatalog(path);
  const heads = [...packages.values()].flatMap(({ channels }) =>
    [...channels].map(([name, { head }]) => `${name} ${head}`),
  );
  return [heads, problems];
}

/** `read` gets the folder and its first file. `shows` is a part of the result that only a whole reading has. */
const KINDS: Record<string, { files: Files; read: (folder: string, file: string) => Promise<unknown>; shows: string }> =
  {
    "a bundle": { files: BUNDLE, read: releaseAt, shows: "depends on the package chimney" },
    "a file-based catalog": {
      files: { "kiln/index.yaml": yamlOf(documentsOf(line(["1.0.0", "1.1.0"]))) },
      read: headsAt,
      shows: '[["stable kiln.v1.1.0"],[]]',
    },
    "a folder of bundles": {
      files: Object.fromEntries([
        ["kiln/ci.yaml", "updateGraph: semver-mode\n"],
        ...CSVS.flatMap(([version, csv]) => [
          [`kiln/${version}/manifests/csv.yaml`, csv],
          [
            `kiln/${version}/metadata/annotations.yaml`,
            dump({ annotations: { [`${KEY}package.v1`]: "kiln", [`${KEY}channels.v1`]: "fast" } }),
          ],
        ]),
      ]),
      read: headsAt,
      shows: '[["fast kiln.v1.1.0"],[]]',
    },
    "a package in the older layout": {
      files: {
        "kiln/kiln.package.yaml": dump({ packageName: "kiln", channels: [{ name: "old", currentCSV: "kiln.v1.0.0" }] }),
        "kiln/1.0.0/operator.yaml": CSVS[0]![1],
      },
      read: headsAt,
      shows: '[["old kiln.v1.0.0"],[]]',
    },
    values: {
      files: { "values.yaml": "motto: |\n  très\n  chaud\n" },
      read: async (_, file) => (await readValues({ valuesFiles: [file] })).files[0]?.documents,
      shows: "très\\nchaud",
    },
    "a config file": {
      files: { "pawl.yaml": "version: 1\nallow:\n- {rule: api-missing, reason: déjà vu}\n" },
      read: (_, file) => readConfig(file),
      shows: "déjà vu",
    },
    "a mapping": {
      files: { "map.yaml": "format: 1\nconversions:\n- crd: ovens\n  steps: [{remove: spec.heat}]\n" },
      read: async (_, file) => [...(await readMapping(file))],
      shows: "heat",
    },
    "a log": {
      files: { "kiln.log": `started\n${refusal()}\n` },
      read: async (_, file) => briefs(await doctorOffline({ logs: [file] })),
      shows: "permission-missing kiln",
    },
    "a dump": {
      files: {
        "objects.yaml": yamlOf([made("v1", "ConfigMap", "held", STUCK)]),
        "kiln.log": refusal(),
        "wheel/logs.txt": refusal({ user: "system:serviceaccount:shop:wheel" }),
      },
      read: async (from) => briefs(await doctorOffline({ from })).sort(),
      shows: 'finalizer-stuck held","error permission-missing kiln","error permission-missing wheel',
    },
  };

describe.each(Object.entries(KINDS))("%s", (_kind, { files, read, shows }) => {
  function readSaved(saving: Saving, place: string) {
    const saved = Object.entries(files).map(([name, text]) => saving(join(place, name), text));
    const root = folderOf(Object.fromEntries(saved));
    return read(join(root, place), join(root, saved[0]![0]));
  }

  test.each(Object.entries(SAVINGS))(
    "reads the same with %s, under a path with spaces and accents",
    async (_, saving) => {
      const clean = await readSaved((name, text) => [name, text], "clean");
      expect(JSON.stringify(clean)).toContain(shows);
      expect(await readSaved(saving, "Mes opérateurs (2) #1 100%")).toEqual(clean);
    },
  );
});

test.each([
  ["in UTF-16 that is cut inside a character", utf16(`${refusal()}\nmore`).subarray(0, -1)],
  ["with no-break spaces", refusal().replaceAll(" ", "\u00a0")],
])("a log %s still shows its denial", async (_, log) => {
  expect(briefs(await doctorOffline({ logs: [fileOf(log)] }))).toEqual(["error permission-missing kiln"]);
});

test("the end of a dumped log beyond the size limit is read in the encoding of its start", async () => {
  const file = fileOf(utf16("first"));
  truncateSync(file, LIMITS.bytes);
  appendFileSync(file, Buffer.from("last", "utf16le"));
  expect((await readLogFile(file)).text.slice(-4)).toBe("last");
});

describe("a dump of a whole namespace", () => {
  const dumped = (kind: string, name: string, fields: object = {}, namespace = "shop") => ({
    apiVersion: "v1",
    kind,
    metadata: { name, namespace, uid: `${kind}/${name}` },
    ...fields,
  });
  const sourceOf = (items: object[]) => render(fileOf(dump({ apiVersion: "v1", kind: "List", items })));

  test("leaves out what the cluster makes for itself, and says so", async () => {
    const own = [
      dumped("Service", "web", { spec: { selector: { app: "web" } } }),
      dumped("Service", "outside"),
      dumped("Endpoints", "outside"),
      dumped("ServiceAccount", "default", { imagePullSecrets: [{ name: "pull" }] }, "studio"),
      { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "default", namespace: "written" } },
    ];
    const clusters = [
      dumped("ConfigMap", "kube-root-ca.crt"),
      dumped("ServiceAccount", "default"),
      dumped("Service", "kubernetes", {}, "default"),
      dumped("Endpoints", "web"),
      dumped("Event", "web.1"),
    ];
    const release = await sourceOf([...own, ...clusters]);
    const refsOf = (objects: any[]) =>
      objects.map(({ kind, metadata: { name, namespace } }) => ({ kind, name, namespace }));
    expect(refsOf(objectsIn(release))).toEqual(refsOf(own));
    expect(release.notes).toMatchObject(refsOf(clusters).map((object) => ({ rule: "object-skipped", object })));
  });

  test("does not carry an account's token to another cluster", async () => {
    const secret = dumped("Secret", "robot", {
      type: "kubernetes.io/service-account-token",
      data: { token: "YQ==", own: "Yg==" },
    });
    expect(objectsIn(await sourceOf([secret]))[0].data).toEqual({ own: "Yg==" });
  });
});
