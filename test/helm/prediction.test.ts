// Each upgrade is checked, and then run by Helm itself. Helm 4 with `--server-side=false` patches as Helm 3 does.

import { randomBytes } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect } from "vitest";
import * as pawl from "../../src/engine/index.js";
import {
  account,
  annotated,
  binding,
  claim,
  configMap,
  crd,
  deployment,
  helmHook,
  job,
  object,
  role,
  secret,
  widget,
} from "../engine/operations/apply/objects.js";
import { eventually, type Scene, test } from "../engine/operations/apply/scene.js";
import { alarmsIn, type ChartFiles, chart, check, checkOffline, helm, run, tryHelm } from "./charts.js";

interface Case {
  from: ChartFiles;
  to: ChartFiles;
  alarms: string[];
  clientSide?: boolean;
  /** Helm takes it, and harm is done. */
  isHarmful?: boolean;
  /** `--installer helm` finds the same with no cluster. */
  offlineToo?: boolean;
  meanwhile?: () => Promise<unknown>;
}

const [V1, V2] = [deployment(), deployment("web", { tag: "1.0.1" })];
const RECREATE = deployment("web", { spec: { strategy: { type: "Recreate" } } });
const withPort = (containerPort: number) =>
  deployment("web", { container: { ports: [{ name: "admin", containerPort }] } });
const coloured = (group: string) => crd(group, "Widget", { size: { type: "integer" }, colour: { type: "string" } });
const red = (group: string) => ({ ...widget(group), spec: { size: 1, colour: "red" } });
const setImage = (scene: Scene, tag: string) => () =>
  run("kubectl", ["set", "image", "deployment/web", `app=registry.test/app:${tag}`, "-n", scene.home]);
const createWidget = (scene: Scene) => () =>
  eventually(() => scene.admin.create(scene.placed(widget(scene.group, "users"))));

const CASES: Record<string, (scene: Scene) => Case> = {
  "a resource of a CRD that is new in crds/": ({ group }) => ({
    from: { templates: [V1] },
    to: { templates: [V1, widget(group)], crds: [crd(group)] },
    alarms: ["error api-missing", "warning crd-not-upgraded"],
    offlineToo: true,
  }),
  "a resource of a CRD that is new among the templates": ({ group }) => ({
    from: { templates: [V1] },
    to: { templates: [V1, crd(group), widget(group)] },
    alarms: ["error api-missing"],
    offlineToo: true,
  }),
  "a field that only the CRD in crds/ has": ({ group }) => ({
    from: { templates: [widget(group)], crds: [crd(group)] },
    to: { templates: [red(group)], crds: [coloured(group)] },
    alarms: ["error invalid-field", "warning crd-not-upgraded"],
  }),
  "the same field, client-side": ({ group }) => ({
    from: { templates: [widget(group)], crds: [crd(group)] },
    to: { templates: [red(group)], crds: [coloured(group)] },
    clientSide: true,
    alarms: ["warning crd-not-upgraded", "warning field-dropped"],
  }),
  "crds/ with only a new description": ({ group }) => ({
    from: { templates: [V1], crds: [crd(group)] },
    to: { templates: [V2], crds: [crd(group, "Widget", { size: { type: "integer", description: "How large." } })] },
    alarms: [],
    offlineToo: true,
  }),
  "crds/ with a schema that would refuse what exists": (scene) => ({
    from: { templates: [V1], crds: [crd(scene.group)] },
    to: { templates: [V2], crds: [crd(scene.group, "Widget", { size: { type: "integer", minimum: 5 } })] },
    meanwhile: createWidget(scene),
    alarms: [],
  }),
  "a CRD that moves from crds/ to the templates": ({ group }) => ({
    from: { templates: [V1], crds: [crd(group)] },
    to: { templates: [V1, crd(group)] },
    alarms: ["error owned-elsewhere"],
    offlineToo: true,
  }),
  "a CRD with objects that moves from the templates to crds/": (scene) => ({
    from: { templates: [V1, crd(scene.group)] },
    to: { templates: [V1], crds: [crd(scene.group)] },
    meanwhile: createWidget(scene),
    isHarmful: true,
    alarms: ["error crd-removed"],
  }),
  "a CRD with objects that leaves, and that only Argo CD is asked to keep": (scene) => ({
    from: { templates: [V1, annotated(crd(scene.group), { "argocd.argoproj.io/sync-options": "Prune=false" })] },
    to: { templates: [V1] },
    meanwhile: createWidget(scene),
    isHarmful: true,
    alarms: ["error crd-removed"],
  }),
  "a PVC that becomes a hook": () => ({
    from: { templates: [V1, claim()] },
    to: { templates: [V1, helmHook(claim(), "pre-install")] },
    isHarmful: true,
    alarms: ["error data-at-stake"],
  }),
  "a changed Job that is a hook only to Argo CD": () => {
    const seed = (tag: string) => annotated(job("seed", { tag }), { "argocd.argoproj.io/hook": "PreSync" });
    return {
      from: { templates: [V1, seed("1")] },
      to: { templates: [V1, seed("2")] },
      alarms: ["error immutable-field"],
    };
  },
  "a CRD that is an upgrade hook, client-side": ({ group }) => {
    const templates = [V1, helmHook(crd(group), "pre-install,pre-upgrade")];
    return { from: { templates }, to: { templates }, clientSide: true, alarms: ["error installer-refuses"] };
  },
  "a hook that becomes an ordinary object": () => ({
    from: { templates: [V1, helmHook(configMap(), "pre-install")] },
    to: { templates: [V1, configMap()] },
    alarms: ["error owned-elsewhere"],
    offlineToo: true,
  }),
  "a hook that was deleted and becomes an ordinary object": () => ({
    from: { templates: [V1, helmHook(configMap(), "pre-install", { "helm.sh/hook-delete-policy": "hook-succeeded" })] },
    to: { templates: [V1, configMap()] },
    alarms: [],
    offlineToo: true,
  }),
  "a hook that is left from its last run, client-side": () => {
    const hook = helmHook(configMap(), "pre-install,pre-upgrade", { "helm.sh/hook-delete-policy": "hook-failed" });
    return {
      from: { templates: [V1, hook] },
      to: { templates: [V2, hook] },
      clientSide: true,
      alarms: ["error installer-refuses"],
    };
  },
  "an image that kubectl has set": (scene) => ({
    from: { templates: [V1] },
    to: { templates: [V2] },
    meanwhile: setImage(scene, "1.0.0-hotfix"),
    alarms: ["error owned-elsewhere"],
  }),
  "the new image, which kubectl has set already": (scene) => ({
    from: { templates: [V1] },
    to: { templates: [V2] },
    meanwhile: setImage(scene, "1.0.1"),
    alarms: [],
  }),
  "an image that kubectl has set, client-side": (scene) => ({
    from: { templates: [V1] },
    to: { templates: [V2] },
    meanwhile: setImage(scene, "1.0.0-hotfix"),
    clientSide: true,
    alarms: [],
  }),
  "a strategy that becomes Recreate": () => ({
    from: { templates: [V1] },
    to: { templates: [RECREATE] },
    alarms: ["error installer-refuses"],
    offlineToo: true,
  }),
  "a strategy that becomes Recreate, client-side": () => ({
    from: { templates: [V1] },
    to: { templates: [RECREATE] },
    clientSide: true,
    alarms: [],
    offlineToo: true,
  }),
  "a renumbered port": () => ({
    from: { templates: [withPort(9000)] },
    to: { templates: [withPort(8080)] },
    alarms: [],
  }),
  "a renumbered port, client-side": () => ({
    from: { templates: [withPort(9000)] },
    to: { templates: [withPort(8080)] },
    clientSide: true,
    alarms: [],
  }),
  "a Job that is named after the revision": () => ({
    from: { templates: [V1, namedByRevision(job())] },
    to: { templates: [V1, namedByRevision(job("seed", { tag: "2.0.0" }))] },
    alarms: [],
    offlineToo: true,
  }),
  "a pending revision": (scene) => ({
    from: { templates: [V1] },
    to: { templates: [V2] },
    meanwhile: () => markPending(scene),
    alarms: ["error installer-refuses"],
  }),
  "a stored manifest with a kind that has gone": (scene) => ({
    from: { templates: [V1, widget(scene.group)], crds: [crd(scene.group)] },
    to: { templates: [V1] },
    meanwhile: () => scene.remove(crd(scene.group)),
    alarms: ["error installer-refuses"],
  }),
  "a record that is too large": () => ({
    from: { templates: [V1] },
    to: { templates: [V1], files: { "picture.txt": randomBytes(900_000).toString("base64") } },
    alarms: ["error installer-refuses"],
  }),
  "a large file that .helmignore lists": () => ({
    from: { templates: [V1] },
    to: {
      templates: [V1],
      files: { "docs/picture.txt": randomBytes(900_000).toString("base64"), ".helmignore": "docs/" },
    },
    alarms: [],
  }),
  "a chart that renders nothing, before and after": () => ({ from: {}, to: {}, alarms: [] }),
  "a template that fails": () => ({
    from: { templates: [V1] },
    to: { templates: [V1, '{{ required "set a host" .Values.host }}'] },
    alarms: ["error render-failed"],
    offlineToo: true,
  }),
  "a schema that refuses the values": () => ({
    from: { templates: [V1] },
    to: { templates: [V1], files: { "values.schema.json": JSON.stringify({ required: ["host"] }) } },
    alarms: ["error render-failed"],
    offlineToo: true,
  }),
};

function namedByRevision(subject: any) {
  return { ...subject, metadata: { name: "seed-{{ .Release.Revision }}" } };
}

/** What a helm that was killed leaves. */
async function markPending(scene: Scene) {
  const record = secret({}, "sh.helm.release.v1.demo.v1");
  const stored = gunzipSync(Buffer.from(atob((await scene.live(record)).data.release), "base64")).toString();
  const release = gzipSync(stored.replace('"deployed"', '"pending-upgrade"')).toString("base64");
  await scene.edit(record, { metadata: { labels: { status: "pending-upgrade" } }, stringData: { release } }, "helm");
}

test.for(Object.keys(CASES))("%s", async (name, { scene }) => {
  const { from, to, alarms, clientSide, isHarmful, offlineToo, meanwhile } = CASES[name]!(scene);
  const [old, next] = [await chart(scene, "1.0.0", from), await chart(scene, "2.0.0", to)];
  await helm(scene, "install", "demo", old, `--server-side=${!clientSide}`);
  await meanwhile?.();
  const report = await check(scene, next);
  expect(alarmsIn(report)).toEqual(alarms);
  expect(report.upgradedBy?.description).toContain(clientSide ? "client-side" : "server-side");
  const upgrade = await tryHelm(scene, "upgrade", "demo", next);
  expect(upgrade.ok, upgrade.stderr).toBe(isHarmful ?? report.verdict !== "block");
  if (offlineToo)
    expect(alarmsIn(await checkOffline(old, next, { installer: clientSide ? "helm3" : "helm" }))).toEqual(alarms);
});

test.for([
  "a resource of a CRD that is new in crds/",
  "a CRD that moves from crds/ to the templates",
  "a strategy that becomes Recreate",
])("the commands of the fix let Helm through: %s", async (name, { scene }) => {
  const { from, to } = CASES[name]!(scene);
  await helm(scene, "install", "demo", await chart(scene, "1.0.0", from));
  const next = await chart(scene, "2.0.0", to);
  const [{ remedy }] = (await check(scene, next)).findings as [pawl.Finding];
  expect(await run("sh", ["-ec", remedy.split("\n").slice(1).join("\n")])).toMatchObject({ ok: true });
  await eventually(async () => expect(alarmsIn(await check(scene, next))).toEqual([]));
  await helm(scene, "upgrade", "demo", next);
});

test("--installer judges another tool's upgrade of the same release", async ({ scene }) => {
  const { from, to } = CASES["a resource of a CRD that is new in crds/"]!(scene);
  await helm(scene, "install", "demo", await chart(scene, "1.0.0", from));
  const next = await chart(scene, "2.0.0", to);
  const verdicts = ["pawl", "argocd", "flux"].map(
    async (installer) => (await check(scene, next, { installer })).verdict,
  );
  expect(await Promise.all(verdicts)).toEqual(["pass", "pass", "block"]);
  await expect(check(scene, next, { installer: "tiller" })).rejects.toThrow('there is no installer "tiller"');
});

test("an installer that adds no marks can upgrade an object that has no labels of its own", async ({ scene }) => {
  await helm(scene, "install", "demo", await chart(scene, "1.0.0", { templates: [configMap()] }));
  const next = await chart(scene, "2.0.0", { templates: [configMap("settings", { level: "2" })] });
  expect(alarmsIn(await check(scene, next, { installer: "argocd" }))).toEqual([]);
});

test("a HelmRelease's policy decides what becomes of crds/", async ({ scene }) => {
  const definition = crd("helm.toolkit.fluxcd.io", "HelmRelease", {
    upgrade: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
  });
  definition.spec.versions[0].name = "v2";
  await scene.admin.create(definition);
  const helmRelease = object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "demo", { spec: {} });
  await eventually(() => scene.admin.create(scene.placed(helmRelease)));
  const labels = { "helm.toolkit.fluxcd.io/name": "demo", "helm.toolkit.fluxcd.io/namespace": scene.home };
  const web = { ...V1, metadata: { name: "web", labels } };
  await helm(scene, "install", "demo", await chart(scene, "1.0.0", { templates: [web], crds: [crd(scene.group)] }));
  const gadget = object(`${scene.group}/v1`, "Gadget", "first");
  const next = await chart(scene, "2.0.0", {
    templates: [web, gadget],
    crds: [coloured(scene.group), crd(scene.group, "Gadget")],
  });
  const alarmsUnder = async (crds: string) => {
    await scene.edit(helmRelease, { spec: { upgrade: { crds } } }, "test");
    return alarmsIn(await check(scene, next));
  };
  expect(await alarmsUnder("Skip")).toEqual(["error api-missing", "warning crd-not-upgraded"]);
  expect(await alarmsUnder("Create")).toEqual(["warning crd-not-upgraded"]);
  expect(await alarmsUnder("CreateReplace")).toEqual([]);
});

test.for(["text", "json", "markdown", "sarif", "html"])(
  "a chart that does not render is a finding in -o %s",
  async (format, { emptyScene: scene }) => {
    const { from, to } = CASES["a template that fails"]!(scene);
    const { status, stdout } = await scene.run(
      "check",
      await chart(scene, "1.0.0", from),
      await chart(scene, "2.0.0", to),
      "-o",
      format,
    );
    expect([status, stdout]).toEqual([1, expect.stringContaining("set a host")]);
  },
);

test.for([
  ["has objects", true, ["warning api-group-abandoned"]],
  ["has none", false, []],
] as const)(
  "an API group that the new version may not read, and that %s",
  async ([, hasObjects, alarms], { scene }) => {
    const operator = (groups: string[]) => [
      deployment("web", { pod: { serviceAccountName: "web" } }),
      account(),
      role([{ apiGroups: groups, resources: ["widgets"], verbs: ["get", "list", "watch"] }]),
      binding(),
    ];
    const successor = `new.${scene.group}`;
    const old = { templates: operator([scene.group, successor]), crds: [crd(scene.group), crd(successor)] };
    await helm(scene, "install", "demo", await chart(scene, "1.0.0", old));
    if (hasObjects) await createWidget(scene)();
    const next = await chart(scene, "2.0.0", { templates: operator([successor]), crds: [crd(successor)] });
    expect(alarmsIn(await check(scene, next))).toEqual(alarms);
  },
);
