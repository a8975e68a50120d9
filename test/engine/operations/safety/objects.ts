import type { JsonObject } from "../../../../src/core/primitives/json.js";
import { claim, deployment, object } from "../apply/objects.js";

export const READS_LOGIN = { envFrom: [{ secretRef: { name: "login" } }] };

interface Choices {
  name?: string;
  container?: JsonObject;
  mount?: JsonObject;
  spec?: JsonObject;
}

const mountsData = ({ container, mount }: Choices) => ({
  volumeMounts: [{ name: "data", mountPath: "/data", ...mount }],
  ...container,
});

/** A Deployment that mounts the PVC of this name at /data, or else this source of a volume. */
export function server(volume: string | JsonObject, choices: Choices = {}): any {
  const source = typeof volume === "string" ? { persistentVolumeClaim: { claimName: volume } } : volume;
  return deployment(choices.name ?? "db", {
    container: mountsData(choices),
    pod: { volumes: [{ name: "data", ...source }] },
    spec: choices.spec,
  });
}

/** A StatefulSet whose PVCs are `TEMPLATE-NAME-N`. */
export function statefulSet(choices: Choices & { template?: string } = {}): any {
  const { name = "db", template = "data" } = choices;
  const volumeClaimTemplates = [{ metadata: { name: template }, spec: claim().spec }];
  const container = mountsData({ ...choices, mount: { name: template, ...choices.mount } });
  return {
    ...deployment(name, { container, spec: { serviceName: name, volumeClaimTemplates, ...choices.spec } }),
    kind: "StatefulSet",
  };
}

export const retention = (policy: JsonObject) => ({ persistentVolumeClaimRetentionPolicy: policy });

export function autoscaler(kind: string, name: string, maxReplicas: number): any {
  return object("autoscaling/v2", "HorizontalPodAutoscaler", name, {
    spec: { scaleTargetRef: { apiVersion: "apps/v1", kind, name }, maxReplicas },
  });
}

export function withMeta(subject: any, metadata: JsonObject): any {
  return { ...subject, metadata: { ...subject.metadata, ...metadata } };
}

export function ownedBy(subject: any, ...owners: any[]): any {
  const ownerReferences = owners.map(({ apiVersion, kind, metadata: { name, uid } }) => ({
    apiVersion,
    kind,
    name,
    uid,
  }));
  return withMeta(subject, { ownerReferences });
}

export const priorityClass = (name: string) => object("scheduling.k8s.io/v1", "PriorityClass", name, { value: 10 });
