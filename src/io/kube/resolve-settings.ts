import { ClusterAccessError, type Environment, InputError, listed } from "../../core/primitives/index.js";
import { parseProxy, proxyFromEnvironment } from "../http/proxy.js";
import type { ConnectOptions } from "./cluster.js";
import { ANONYMOUS } from "./credentials.js";
import { inClusterSettings } from "./in-cluster.js";
import { type Kubeconfig, loadKubeconfig } from "./kubeconfig.js";
import type { KubeconfigEntry } from "./kubeconfig-entry.js";
import type { Endpoint, Impersonation, Settings } from "./settings.js";
import { credentialsOf } from "./user-credentials.js";

async function endpointOf(cluster: KubeconfigEntry, env: Environment): Promise<Endpoint> {
  const server = cluster.text("server");
  if (!server) throw cluster.error("it has no server");
  const url = URL.parse(server.includes("://") ? server : `https://${server}`);
  if (!url || !["https:", "http:"].includes(url.protocol)) throw cluster.error("server is not an https or http URL");
  const authority = await cluster.pem("certificate-authority");
  const insecure = cluster.flag("insecure-skip-tls-verify");
  if (authority && insecure) {
    throw cluster.error("a certificate authority and insecure-skip-tls-verify are both set; keep one");
  }
  const proxyUrl = cluster.text("proxy-url");
  return {
    url,
    authority,
    insecure,
    serverName: cluster.text("tls-server-name"),
    proxy: proxyUrl
      ? parseProxy(proxyUrl, (problem) => cluster.error(`proxy-url ${problem}`))
      : proxyFromEnvironment(url, env),
    disableCompression: cluster.flag("disable-compression"),
  };
}

function impersonationOf(user: KubeconfigEntry): Impersonation {
  const extra = user.child("as-user-extra");
  return {
    user: user.text("as"),
    uid: user.text("as-uid"),
    groups: user.texts("as-groups"),
    extra: extra && Object.fromEntries(Object.keys(extra.fields).map((key) => [key, extra.texts(key)])),
  };
}

function entryNamedBy(context: KubeconfigEntry, section: "cluster" | "user", config: Kubeconfig): KubeconfigEntry {
  const name = context.text(section) ?? "";
  const entry = config[section].get(name);
  if (!entry) throw context.error(name ? `its ${section} "${name}" is not defined` : `it names no ${section}`);
  return entry;
}

async function contextSettings(context: KubeconfigEntry, config: Kubeconfig, env: Environment): Promise<Settings> {
  const cluster = entryNamedBy(context, "cluster", config);
  const user = context.text("user") ? entryNamedBy(context, "user", config) : undefined;
  const endpoint = await endpointOf(cluster, env);
  // Like kubectl, never send credentials in the clear.
  const signsIn = user && endpoint.url.protocol === "https:";
  return {
    endpoint,
    namespace: context.text("namespace") ?? "default",
    credentials: signsIn
      ? await credentialsOf(user, context.text("user") ?? "", { cluster, endpoint, env })
      : ANONYMOUS,
    impersonation: user ? impersonationOf(user) : {},
  };
}

async function configuredSettings(options: ConnectOptions, env: Environment): Promise<Settings> {
  const config = await loadKubeconfig(options.kubeconfig, env);
  const name = options.context || config.currentContext;
  const context = name ? config.context.get(name) : undefined;
  if (context) return contextSettings(context, config, env);

  const files = listed(config.files);
  const known = [...config.context.keys()].sort();
  const choice = known.length > 0 ? `; choose with --context from ${listed(known, 8)}` : "";
  if (name) throw new InputError(`there is no context ${JSON.stringify(name)} in ${files}${choice}`);
  if (choice) throw new InputError(`no current context is set in ${files}${choice}`);
  const inCluster = options.kubeconfig ? undefined : await inClusterSettings(env);
  if (inCluster) return inCluster;
  throw new ClusterAccessError(
    `no cluster is configured (looked in ${files}); ` +
      "pass --kubeconfig, set KUBECONFIG, or start a local one with `pawl sandbox up`",
  );
}

/** Reads files only: it makes no request and runs no plugin. */
export async function resolveSettings(options: ConnectOptions): Promise<Settings> {
  const settings = await configuredSettings(options, options.env ?? process.env);
  const impersonation = {
    ...settings.impersonation,
    ...(options.as ? { user: options.as } : {}),
    ...(options.asGroups?.length ? { groups: options.asGroups } : {}),
  };
  const { user, ...details } = impersonation;
  if (!user && (details.uid || details.groups?.length || details.extra)) {
    throw new InputError("impersonating a group, a UID or extra fields needs a user too; add --as");
  }
  return { ...settings, impersonation };
}
