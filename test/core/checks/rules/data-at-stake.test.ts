import { describe, expect, test } from "vitest";
import { claim, configMap, deployment, object, service } from "../../../engine/operations/apply/objects.js";
import {
  autoscaler,
  ownedBy,
  priorityClass,
  retention,
  server,
  statefulSet,
  withMeta,
} from "../../../engine/operations/safety/objects.js";
import { checkInline, findingsOf } from "../support.js";

async function verdictsOf(from: any[], to: any[], objects?: any[]): Promise<string[]> {
  const result = await checkInline([configMap(), ...from], [configMap(), ...to], { objects });
  return findingsOf("data-at-stake", result).map(({ severity, message }) => `${severity}: ${message}`);
}

type Case = [what: string, from: any[], to: any[], expected: RegExp | undefined, objects?: any[]];

function holds(cases: Case[]): void {
  test.each(cases.map(([what, from, to, expected, objects]) => ({ what, from, to, expected, objects })))(
    "$what",
    async ({ from, to, expected, objects }) => {
      expect(await verdictsOf(from, to, objects)).toEqual(expected ? [expect.stringMatching(expected)] : []);
    },
  );
}

describe("scaling a StatefulSet down", () => {
  const set = (replicas: number | undefined, whenScaled: string, more = {}) =>
    statefulSet({ spec: { replicas, ...retention({ whenScaled }), ...more } });
  holds([
    ["under Delete", [set(3, "Delete")], [set(1, "Delete")], /^error: .* 3 to 1 .*data-db-1 and .*data-db-2$/],
    ["while Delete is turned on", [set(2, "Retain")], [set(0, "Delete")], /^error: .*data-db-0 and/],
    [
      "by its first ordinal",
      [set(2, "Delete")],
      [set(2, "Delete", { ordinals: { start: 1 } })],
      /^error: .*data-db-0$/,
    ],
    [
      "by an autoscaler's limit",
      [set(3, "Delete")],
      [set(undefined, "Delete"), autoscaler("StatefulSet", "db", 2)],
      /^error: .*data-db-2$/,
    ],
    ["under Retain", [set(3, "Retain")], [set(1, "Retain")], undefined],
    ["while Delete is turned off", [set(3, "Delete")], [set(1, "Retain")], undefined],
    ["not at all, but up", [set(1, "Delete")], [set(3, "Delete")], undefined],
    [
      "not at all, since replicas only leaves",
      [set(3, "Delete")],
      [set(undefined, "Delete"), autoscaler("StatefulSet", "db", 5)],
      undefined,
    ],
  ]);
});

describe("a workload and its data", () => {
  const before = [claim(), server("data")];
  const clone = {
    ...claim("new"),
    spec: { ...claim().spec, dataSource: { kind: "PersistentVolumeClaim", name: "data" } },
  };
  const both = deployment("db", {
    container: {
      volumeMounts: [
        { name: "old", mountPath: "/old" },
        { name: "new", mountPath: "/data" },
      ],
    },
    pod: {
      volumes: ["old", "new"].map((name) => ({
        name,
        persistentVolumeClaim: { claimName: name === "old" ? "data" : name },
      })),
    },
  });
  const other = { image: "registry.test/cache:1" };
  holds([
    [
      "a renamed PVC",
      before,
      [claim("new"), server("new")],
      /^error: .*empty persistentvolumeclaim\/new, .* persistentvolumeclaim\/data$/,
    ],
    [
      "a renamed PVC at another path",
      before,
      [claim("new"), server("new", { mount: { mountPath: "/var" } })],
      /^error/,
    ],
    ["an emptyDir", before, [server({ emptyDir: {} })], /^error: would start on an emptyDir/],
    ["an ephemeral volume", before, [server({ ephemeral: {} })], /^error: would start on an ephemeral volume/],
    [
      "a renamed StatefulSet",
      [statefulSet()],
      [statefulSet({ name: "store" })],
      /^error: .*data-store-0, .*data-db-0$/,
    ],
    ["a renamed claim template", [statefulSet()], [statefulSet({ template: "files" })], /^error: .*files-db-0/],
    ["a Deployment that becomes a StatefulSet", before, [statefulSet()], /^error: .*data-db-0/],
    [
      "another namespace",
      before,
      before.map((each) => withMeta(each, { namespace: "other" })),
      /^error: .*data in default$/,
    ],
    [
      "another of the release's PVCs",
      [...before, claim("old")],
      [claim(), claim("old"), server("old")],
      /^error: would mount .*old in place/,
    ],
    ["another subPath", before, [claim(), server("data", { mount: { subPath: "pg" } })], /^error: would mount \/pg /],
    ["no volume at all", before, [deployment("db")], /^error: would start without/],
    ["a PVC that the user provides", before, [server("theirs")], /^info: would mount .*theirs/],
    ["a hostPath", before, [server({ hostPath: { path: "/data" } })], /^warning: .*another type/],
    [
      "an emptyDir, while a new reader mounts the PVC",
      before,
      [claim(), server({ emptyDir: {} }), server("data", { name: "reader" })],
      /^error/,
    ],
    [
      "a rename with a variant of the image",
      [statefulSet({ container: { image: "postgresql:1" } })],
      [statefulSet({ name: "pg", container: { image: "postgres:2" } })],
      /^error/,
    ],
    [
      "a PVC that passes to another workload",
      before,
      [claim(), deployment("db"), server("data", { name: "store" })],
      undefined,
    ],
    ["a clone", before, [clone, server("new")], undefined],
    ["a new PVC beside the old", before, [claim(), claim("new"), both], undefined],
    ["a renamed workload with its PVC", before, [claim(), server("data", { name: "store" })], undefined],
    ["a StatefulSet that takes the PVC on", [claim("data-db-0"), server("data-db-0")], [statefulSet()], undefined],
    ["an emptyDir that becomes a PVC", [server({ emptyDir: {} })], before, undefined],
    ["a workload that goes with no successor", before, [statefulSet({ name: "cache", container: other })], undefined],
  ]);
});

describe("a pruned object that owns data", () => {
  const live = (subject: any) => withMeta(subject, { uid: `${subject.kind}/${subject.metadata.name}` });
  const [owner, middle, staying] = ["owner", "middle", "settings"].map((name) => live(configMap(name)));
  const role = live(object("rbac.authorization.k8s.io/v1", "ClusterRole", "tenants"));
  const database = live(object("db.test/v1", "Database", "orders"));
  const tenant = live(object("v1", "Namespace", "tenant"));
  const inTenant = withMeta(live(claim()), { namespace: "tenant" });
  holds([
    [
      "a Namespace",
      [role],
      [],
      /^error: .*namespace\/tenant and persistentvolumeclaim\/data in tenant$/,
      [role, ownedBy(tenant, role), inTenant],
    ],
    [
      "a PVC, below a custom resource",
      [owner],
      [],
      /^error/,
      [owner, ownedBy(middle, owner), ownedBy(database, middle), ownedBy(live(claim()), database)],
    ],
    [
      "a PVC that only pawl would detach",
      [owner],
      [],
      /^warning: .*unless pawl applies/,
      [owner, ownedBy(middle, owner), ownedBy(live(claim()), middle)],
    ],
    [
      "a StatefulSet's PVCs",
      [statefulSet({ spec: retention({ whenDeleted: "Delete" }) })],
      [],
      /^warning: .*data-db-0/,
    ],
    [
      "a PVC with an owner that stays",
      [database],
      [],
      undefined,
      [database, staying, ownedBy(live(claim()), database, staying)],
    ],
    ["nothing but a ConfigMap", [database], [], undefined, [database, ownedBy(middle, database)]],
  ]);
});

describe("a class that goes", () => {
  const storage = (kind: string, more = {}) => object("storage.k8s.io/v1", kind, "x", more);
  const theirs = (pod: object) => deployment("theirs", { pod: pod as any });
  const ingress = (ingressClassName: string) =>
    object("networking.k8s.io/v1", "Ingress", "theirs", { spec: { ingressClassName } });
  const ingressClass = object("networking.k8s.io/v1", "IngressClass", "x");
  const own = (priorityClassName: string) => deployment("web", { pod: { priorityClassName } });
  holds([
    [
      "a CSIDriver",
      [storage("CSIDriver")],
      [],
      /^error: .*persistentvolume\/v$/,
      [object("v1", "PersistentVolume", "v", { spec: { csi: { driver: "x" } } })],
    ],
    [
      "a StorageClass",
      [storage("StorageClass")],
      [],
      /^error: .*claim\/theirs/,
      [{ ...claim("theirs"), spec: { storageClassName: "x" } }],
    ],
    [
      "a RuntimeClass",
      [object("node.k8s.io/v1", "RuntimeClass", "x")],
      [],
      /^error: .*theirs/,
      [theirs({ runtimeClassName: "x" })],
    ],
    ["a PriorityClass", [priorityClass("x")], [], /^error: .*theirs/, [theirs({ priorityClassName: "x" })]],
    ["an IngressClass", [ingressClass], [], /^error: .*ingress\/theirs/, [ingress("x")]],
    ["one that nobody uses", [ingressClass], [], undefined, [ingress("y")]],
    ["one that only the release used", [priorityClass("x"), own("x")], [priorityClass("y"), own("y")], undefined, []],
  ]);
});

describe("a LoadBalancer Service", () => {
  const edge = (name: string, spec = {}) => ({
    ...service(name),
    spec: { ...service().spec, type: "LoadBalancer", ...spec },
  });
  const fixed = { loadBalancerIP: "192.0.2.1" };
  holds([
    ["renamed", [edge("a")], [edge("b")], /^warning: would give up/],
    ["of another type", [edge("a")], [service("a")], /^warning/],
    [
      "at another fixed address",
      [edge("a", fixed)],
      [edge("a", { loadBalancerIP: "192.0.2.2" })],
      /^warning: .*192\.0\.2\.1/,
    ],
    ["renamed, at a fixed address", [edge("a", fixed)], [edge("b", fixed)], undefined],
    ["with another port", [edge("a")], [edge("a", { ports: [{ port: 80 }] })], undefined],
    ["that was none", [service("a")], [service("b")], undefined],
  ]);
});
