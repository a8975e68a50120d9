import { existsSync } from "node:fs";
import { isIPv6 } from "node:net";
import { join } from "node:path";
import { type Environment, InputError } from "../../core/primitives/index.js";
import { proxyFromEnvironment } from "../http/proxy.js";
import { KubeconfigEntry } from "./kubeconfig-entry.js";
import type { Settings } from "./settings.js";
import { storedCredentials } from "./user-credentials.js";

const MOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/** The pod's own ServiceAccount; undefined outside a pod, or in one that mounts no token. */
export async function inClusterSettings(env: Environment, folder = MOUNT): Promise<Settings | undefined> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const tokenFile = join(folder, "token");
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  const url = URL.parse(`https://${isIPv6(host) ? `[${host}]` : host}:${port}`);
  if (!url) throw new InputError("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT do not make an address");

  const ifMounted = (name: string): string | undefined => (existsSync(join(folder, name)) ? name : undefined);
  const mount = new KubeconfigEntry(
    "the pod's ServiceAccount",
    { tokenFile: "token", authority: ifMounted("ca.crt"), namespace: ifMounted("namespace") },
    { file: tokenFile, line: 1 },
  );
  return {
    endpoint: { url, authority: await mount.pem("authority"), proxy: proxyFromEnvironment(url, env) },
    namespace: env.POD_NAMESPACE || (await mount.file("namespace"))?.trim() || "default",
    credentials: await storedCredentials(mount),
    impersonation: {},
  };
}
