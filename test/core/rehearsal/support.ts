import { POD, PVC, SECRET, STATEFUL_SET } from "../../../src/core/k8s/kinds.js";
import type { TypeRef } from "../../../src/core/k8s/object.js";
import { keyOf } from "../../../src/core/k8s/object.js";
import { Activity } from "../../../src/core/rehearsal/activity.js";
import type { PodRequest } from "../../../src/core/rehearsal/requests.js";
import { requestOf } from "../../../src/core/rehearsal/requests.js";

export const made = (type: TypeRef, name: string, rest: any = {}): any => ({
  ...type,
  ...rest,
  metadata: { name, namespace: "shop", uid: name, resourceVersion: "1", generation: 1, ...rest.metadata },
});
export const changed = (object: any, rest: any): any => ({
  ...object,
  ...rest,
  metadata: { ...object.metadata, resourceVersion: "2", generation: 2, ...rest.metadata },
});
export const snapshotOf = (...objects: any[]) => new Map(objects.map((object) => [keyOf(object), object]));
export const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }: any) => ({
  ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
});
export const encoded = (data: Record<string, string>) => ({
  data: Object.fromEntries(Object.entries(data).map(([key, value]) => [key, btoa(value)])),
});

export const DATABASE = { apiVersion: "rehearsal.pawl.dev/v1", kind: "Database" };
export const orders = made(DATABASE, "orders", { spec: { replicas: 3 } });
export const templateWith = (image: string) => ({ spec: { containers: [{ name: "db", image }] } });
export const set = made(STATEFUL_SET, "orders", {
  spec: { replicas: 3, template: templateWith("db:1") },
  metadata: { uid: "set", ...ownedBy(orders) },
});
export const pod = made(POD, "orders-0", { ...templateWith("db:1"), metadata: ownedBy(set) });
export const claim = made(PVC, "data", { metadata: ownedBy(set) });
export const login = made(SECRET, "login", encoded({ password: "old-password" }));
export const config = made(SECRET, "config", {
  ...encoded({ "db.yaml.gz": "a", password: "b" }),
  metadata: ownedBy(orders),
});

export const request = (
  second: number,
  verb: string,
  resource: string,
  code = 200,
  { from = "a", ...more }: any = {},
) =>
  requestOf({
    user: {
      username: "system:serviceaccount:db:operator",
      extra: { "authentication.kubernetes.io/pod-name": [from] },
    },
    stageTimestamp: new Date(second * 1000).toISOString(),
    verb,
    objectRef: { resource, namespace: "shop", name: "orders" },
    responseStatus: { code },
    ...more,
  })!;
export const activityOf = (...requests: PodRequest[]) => {
  const activity = new Activity();
  for (const each of requests) activity.note(each);
  return activity;
};
