import { type KubeObject, permissionsOf, rbacObjects } from "pawl/operator";
import { deploymentOf, type Release } from "./release.js";

/** The release as plain objects. The operator serves the namespace that it runs in. */
export function manifestsOf(release: Release, namespace: string): KubeObject[] {
  const { operator, crds, accounts = {} } = release;
  const deployment = deploymentOf(release, "metadata.namespace");
  return [
    ...crds,
    ...rbacObjects(operator.name, permissionsOf(operator), { namespace }),
    ...Object.entries(accounts).flatMap(([name, permissions]) => rbacObjects(name, permissions, { namespace })),
    { ...deployment, metadata: { ...deployment.metadata, namespace } },
  ];
}
