import { randomBytes } from "node:crypto";
import {
  APPLY,
  allow,
  type Cluster,
  type JsonObject,
  type KubeObject,
  kinds,
  numberAt,
  ownedBy,
  READ,
  type Rule,
  stringAt,
} from "pawl/operator";
import type { WebApp } from "../api.js";

/** Each part declares what it needs beside the code that needs it. */
export const DATABASE_RULES: Rule[] = [
  allow(["get", "create"], "", "secrets"),
  allow([...READ, ...APPLY], "", "services"),
  allow([...READ, ...APPLY], "apps", "statefulsets"),
];

export interface Database {
  isReady: boolean;
  /** libpq's variables, for the operator's own queries. */
  env: Record<string, string>;
  /** The same for a container, with the password by reference. */
  containerEnv: JsonObject[];
}

const DATA = "/var/lib/postgresql/data";

const passwordFrom = (secret: string, name: string): JsonObject => ({
  name,
  valueFrom: { secretKeyRef: { name: secret, key: "password" } },
});

/** The Secret has no owner: like the claim it outlives the WebApp, or the data that is kept could not be opened. */
async function ensurePassword(cluster: Cluster, metadata: { namespace?: string; name: string }): Promise<string> {
  const secret =
    (await cluster.get({ ...kinds.SECRET, ...metadata })) ??
    (await cluster.create({ ...kinds.SECRET, metadata, stringData: { password: randomBytes(16).toString("hex") } }));
  return Buffer.from(stringAt(secret, "data", "password") ?? "", "base64").toString();
}

function statefulSetOf({ spec: { database } }: WebApp, name: string): KubeObject {
  const labels = { app: name };
  const container = {
    name: "postgres",
    image: database.image,
    command: ["docker-entrypoint.sh", "postgres"],
    env: [passwordFrom(name, "POSTGRES_PASSWORD"), { name: "PGDATA", value: `${DATA}/pgdata` }],
    readinessProbe: { exec: { command: ["pg_isready", "--host=127.0.0.1"] }, periodSeconds: 2, timeoutSeconds: 5 },
    volumeMounts: [{ name: "data", mountPath: DATA }],
  };
  const claim = {
    accessModes: ["ReadWriteOnce"],
    storageClassName: database.storageClassName,
    resources: { requests: { storage: database.size } },
  };
  return {
    ...kinds.STATEFUL_SET,
    metadata: { name },
    spec: {
      serviceName: name,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [container] } },
      volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claim }],
    },
  };
}

export async function ensureDatabase(cluster: Cluster, app: WebApp): Promise<Database> {
  const name = `${app.metadata.name}-postgres`;
  const password = await ensurePassword(cluster, { namespace: app.metadata.namespace, name });
  const service = { ...kinds.SERVICE, metadata: { name }, spec: { selector: { app: name }, ports: [{ port: 5432 }] } };
  const { object: liveService } = await cluster.apply(ownedBy(app, service), { force: true });
  const { object: liveSet } = await cluster.apply(ownedBy(app, statefulSetOf(app, name)), { force: true });

  // By address, so that it needs no cluster DNS.
  const address = { PGHOST: stringAt(liveService, "spec", "clusterIP") ?? "", PGUSER: "postgres" };
  return {
    isReady: numberAt(liveSet, "status", "readyReplicas") === 1,
    env: { ...address, PGPASSWORD: password },
    containerEnv: [
      ...Object.entries(address).map(([variable, value]) => ({ name: variable, value })),
      passwordFrom(name, "PGPASSWORD"),
    ],
  };
}
