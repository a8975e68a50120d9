import { APPLY, allow, HEALTH_PORT, type KubeObject, kinds, ownedBy, type Permissions } from "pawl/operator";
import { GROUP } from "../../packaging/crd.js";
import { fromField } from "../../packaging/release.js";
import { DISCOVERY, type Discovery, imageOf, type Version } from "../api.js";
import { LOCAL_MOUNT } from "../worker/sources.js";

export const WORKER = "node-features-worker";
export const WORKER_PERMISSIONS: Permissions = { home: [allow(APPLY, GROUP, "featurereports")] };

export function workersOf(discovery: Discovery, version: Version): KubeObject {
  const { name, namespace, uid } = discovery.metadata;
  const { sources, localDirectory } = discovery.spec;
  const labels = { app: `${name}-worker` };
  const container = {
    name: "worker",
    image: imageOf(version),
    command: ["node", "/app/worker.mjs"],
    env: [
      fromField("NODE_NAME", "spec.nodeName"),
      { name: "API_GROUP", value: GROUP },
      { name: "OWNER", value: JSON.stringify({ ...DISCOVERY, metadata: { name, namespace, uid } }) },
      { name: "SOURCES", value: [...sources, ...(localDirectory ? ["local"] : [])].join(",") },
    ],
    readinessProbe: { httpGet: { path: "/readyz", port: HEALTH_PORT }, periodSeconds: 2, timeoutSeconds: 3 },
    securityContext: { runAsUser: 65532 },
    ...(localDirectory && { volumeMounts: [{ name: "local", mountPath: LOCAL_MOUNT, readOnly: true }] }),
  };
  const pod = {
    serviceAccountName: WORKER,
    containers: [container],
    ...(localDirectory && {
      volumes: [{ name: "local", hostPath: { path: localDirectory, type: "DirectoryOrCreate" } }],
    }),
  };
  return ownedBy(discovery, {
    ...kinds.DAEMON_SET,
    metadata: { name: labels.app },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
  });
}
