import { allow, type Cluster, READ, type Rule, setConditions } from "pawl/operator";
import { GROUP } from "../../packaging/crd.js";
import type { Version, WebApp } from "../api.js";

export const RESOURCE_RULES: Rule[] = [allow(READ, GROUP, "webapps"), allow(["update"], GROUP, "webapps/status")];

/** Nothing polls: the change that ends the wait is that of an owned object, which brings the next reconcile. */
export async function reportWaiting(cluster: Cluster, app: WebApp, reason: string, message: string): Promise<void> {
  await setConditions(cluster, app, [{ type: "Ready", status: "False", reason, message }]);
}

export async function reportServing(cluster: Cluster, app: WebApp, version: Version): Promise<void> {
  const message = `Version ${version} is serving`;
  await setConditions(cluster, app, [{ type: "Ready", status: "True", reason: "Serving", message }], { version });
}
