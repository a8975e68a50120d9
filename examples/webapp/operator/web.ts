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
} from "pawl/operator";
import { imageOf, type Version, type WebApp } from "../api.js";
import { WEB_PORT } from "../app/server.js";
import type { Database } from "./database.js";

/** Services are among the database's rules. */
export const WEB_RULES: Rule[] = [allow([...READ, ...APPLY], "apps", "deployments")];

export function appContainer(version: Version, steps: ("migrate" | "serve")[], database: Database): JsonObject {
  return {
    name: "app",
    image: imageOf(version),
    command: ["node", "/app/web.mjs", version, ...steps],
    env: database.containerEnv,
    securityContext: { runAsUser: 65532 },
  };
}

function hasRolledOut(deployment: KubeObject, replicas: number): boolean {
  const count = (field: string): number => numberAt(deployment, "status", field) ?? 0;
  return (
    count("observedGeneration") === deployment.metadata.generation &&
    ["replicas", "updatedReplicas", "availableReplicas"].every((field) => count(field) === replicas)
  );
}

/** Makes or rolls the web service, and tells whether only pods of this container serve it. */
export async function ensureWeb(cluster: Cluster, app: WebApp, container: JsonObject): Promise<boolean> {
  const name = `${app.metadata.name}-web`;
  const labels = { app: name };
  const { replicas } = app.spec;
  const ports = [{ name: "http", port: 80, targetPort: WEB_PORT }];
  const readinessProbe = { httpGet: { path: "/version", port: WEB_PORT }, periodSeconds: 1, timeoutSeconds: 3 };
  const template = { metadata: { labels }, spec: { containers: [{ ...container, readinessProbe }] } };

  const service = { ...kinds.SERVICE, metadata: { name }, spec: { selector: labels, ports } };
  const deployment = {
    ...kinds.DEPLOYMENT,
    metadata: { name },
    spec: { replicas, selector: { matchLabels: labels }, template },
  };
  await cluster.apply(ownedBy(app, service), { force: true });
  const { object } = await cluster.apply(ownedBy(app, deployment), { force: true });
  return hasRolledOut(object, replicas);
}
