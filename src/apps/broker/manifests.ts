import { relative, sep } from "node:path";
import { CONFIG_MAP, SECRET, SERVICE } from "../../core/k8s/kinds.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { digestOf } from "../../core/primitives/digest.js";
import { InputError } from "../../core/primitives/index.js";
import type { JsonObject } from "../../core/primitives/json.js";
import { readFolder } from "../../inputs/sources/input/files.js";
import { programManifests } from "../serve/manifests.js";
import { readLogins } from "./api/logins.js";
import { loadServices } from "./services/load.js";

const NAME = "pawl-broker";
export const AUTH_SECRET = `${NAME}-auth`;
const PORT = 8080;
const MAX_CONFIG_MAP_BYTES = 1_000_000;

export interface BrokerManifestOptions {
  image: string;
  namespace: string;
  /** Without it, the image holds the services at `/services`. */
  servicesFolder?: string;
  /** Without it, the user makes the Secret. */
  authFile?: string;
  /** A Secret of type `kubernetes.io/tls`. */
  tlsSecret?: string;
  /** Further flags of `pawl broker run`. */
  args: readonly string[];
}

/** Its name follows its content, so a changed service rolls the pods, and an old pod never sees half of a new folder. */
async function servicesVolume(folder: string, namespace: string): Promise<{ object: KubeObject; source: JsonObject }> {
  await loadServices(folder);
  const files = await readFolder(folder, { wants: () => true });
  if (files.reduce((sum, { bytes }) => sum + bytes.length, 0) > MAX_CONFIG_MAP_BYTES)
    throw new InputError(
      `${folder} is too large for a ConfigMap; put it in the image at /services, and leave --services out`,
    );
  const entries = files.map(({ file, bytes }, index) => {
    const path = relative(folder, file).replaceAll(sep, "/");
    return {
      key: `${index}.${path.replace(/[^\w.-]/g, "_").slice(-200)}`,
      path,
      content: Buffer.from(bytes).toString("base64"),
    };
  });
  const name = `${NAME}-services-${digestOf(entries).slice(0, 10)}`;
  const binaryData = Object.fromEntries(entries.map(({ key, content }) => [key, content]));
  return {
    object: { ...CONFIG_MAP, metadata: { name, namespace }, binaryData },
    source: { configMap: { name, items: entries.map(({ key, path }) => ({ key, path })) } },
  };
}

async function authSecret(file: string, namespace: string): Promise<KubeObject> {
  const [login, other] = await readLogins(file);
  if (other)
    throw new InputError(`${file} has several logins, and the Secret ${AUTH_SECRET} holds one; give a file with one`);
  return {
    ...SECRET,
    metadata: { name: AUTH_SECRET, namespace },
    type: "kubernetes.io/basic-auth",
    stringData: { ...login },
  };
}

/** What runs the broker in a cluster. */
export async function brokerManifests(options: BrokerManifestOptions): Promise<KubeObject[]> {
  const { image, namespace, servicesFolder, authFile, tlsSecret } = options;
  const services = servicesFolder === undefined ? undefined : await servicesVolume(servicesFolder, namespace);
  const program = programManifests({
    name: NAME,
    subcommand: "broker",
    image,
    namespace,
    args: [
      "--services=/services",
      `--listen=:${PORT}`,
      "--auth-file=/auth",
      ...(tlsSecret ? ["--tls-cert=/tls/tls.crt", "--tls-key=/tls/tls.key"] : []),
      ...options.args,
    ],
    port: { name: "api", number: PORT, scheme: tlsSecret ? "HTTPS" : undefined },
    volumes: {
      auth: { secret: { secretName: AUTH_SECRET } },
      // Helm renders through a scratch folder.
      tmp: { emptyDir: {} },
      ...(services && { services: services.source }),
      ...(tlsSecret && { tls: { secret: { secretName: tlsSecret } } }),
    },
  });
  const ports = [{ name: tlsSecret ? "https" : "http", port: tlsSecret ? 443 : 80, targetPort: "api" }];
  return [
    ...program,
    ...(services ? [services.object] : []),
    ...(authFile === undefined ? [] : [await authSecret(authFile, namespace)]),
    { ...SERVICE, metadata: { name: NAME, namespace }, spec: { selector: { "app.kubernetes.io/name": NAME }, ports } },
  ];
}
