import { spawn } from "node:child_process";
import { basename } from "node:path";
import { isatty } from "node:tty";
import {
  ClusterAccessError,
  codeOf,
  decodeText,
  type Environment,
  parseJson,
  stringifyJson,
} from "../../core/primitives/index.js";
import { type JsonObject, stringAt } from "../../core/primitives/json.js";
import { onAbort } from "../http/abort.js";
import { onEnd } from "../http/program.js";
import { bearer, type CredentialSource, type Credentials, clientCertificate } from "./credentials.js";
import { describeFileError, type KubeconfigEntry } from "./kubeconfig-entry.js";
import { addressOf, type Endpoint } from "./settings.js";

export interface PluginSurroundings {
  cluster: KubeconfigEntry;
  endpoint: Endpoint;
  env: Environment;
}

interface Plugin {
  apiVersion: string;
  command: string;
  args: string[];
  env: Environment;
  interactive: boolean;
  installHint: string | undefined;
}

const GROUP = "client.authentication.k8s.io";
const API_VERSIONS = [`${GROUP}/v1`, `${GROUP}/v1beta1`];
const MAX_OUTPUT_BYTES = 1 << 20;
const UNATTENDED_LIMIT_SECONDS = 120;

function failure(plugin: Plugin, problem: string): ClusterAccessError {
  return new ClusterAccessError(`credential plugin ${plugin.command}: ${problem}`);
}

function clusterInfo({ cluster, endpoint }: PluginSurroundings): JsonObject {
  const extension = cluster.children("extensions").find((entry) => entry.text("name") === `${GROUP}/exec`);
  return {
    server: addressOf(endpoint),
    "tls-server-name": endpoint.serverName,
    "insecure-skip-tls-verify": endpoint.insecure || undefined,
    "certificate-authority-data": endpoint.authority && Buffer.from(endpoint.authority).toString("base64"),
    "proxy-url": cluster.text("proxy-url"),
    "disable-compression": endpoint.disableCompression || undefined,
    config: extension?.fields.extension,
  };
}

function pluginOf(exec: KubeconfigEntry, around: PluginSurroundings): Plugin {
  const command = exec.text("command");
  if (!command) throw exec.error("it has no command");
  const apiVersion = exec.text("apiVersion") ?? "";
  if (!API_VERSIONS.includes(apiVersion)) throw exec.error(`apiVersion must be ${API_VERSIONS.join(" or ")}`);
  const mode = exec.text("interactiveMode") ?? "IfAvailable";
  if (!["Never", "IfAvailable", "Always"].includes(mode)) {
    throw exec.error("interactiveMode must be Never, IfAvailable or Always");
  }
  const interactive = mode !== "Never" && isatty(0);
  if (mode === "Always" && !interactive) {
    throw new ClusterAccessError(`credential plugin ${command}: it needs a terminal, and standard input is not one`);
  }
  const spec = { interactive, cluster: exec.flag("provideClusterInfo") ? clusterInfo(around) : undefined };
  const variables = exec.children("env").map((entry) => [entry.text("name") ?? "", entry.text("value") ?? ""] as const);
  return {
    apiVersion,
    command: basename(command) === command ? command : exec.resolvePath(command),
    args: exec.texts("args"),
    env: {
      ...around.env,
      ...Object.fromEntries(variables),
      KUBERNETES_EXEC_INFO: stringifyJson({ apiVersion, kind: "ExecCredential", spec }),
    },
    interactive,
    installHint: exec.text("installHint"),
  };
}

function run(plugin: Plugin, signal: AbortSignal): Promise<Buffer> {
  // At a terminal a plugin may show a login prompt and wait for it. Elsewhere its complaint goes into the error.
  const attended = plugin.interactive || isatty(2);
  const child = spawn(plugin.command, plugin.args, {
    env: plugin.env,
    stdio: [plugin.interactive ? "inherit" : "ignore", "pipe", attended ? "inherit" : "pipe"],
  });
  let timer: NodeJS.Timeout | undefined;
  let unsubscribe: () => void;
  return new Promise<Buffer>((resolve, reject) => {
    const stop = (error: unknown): void => {
      child.kill();
      child.stdout?.destroy();
      child.stderr?.destroy();
      child.unref();
      reject(error);
    };
    unsubscribe = onAbort(signal, () => stop(signal.reason));
    if (!attended) {
      const problem = `no answer in ${UNATTENDED_LIMIT_SECONDS} s`;
      timer = setTimeout(() => stop(failure(plugin, problem)), UNATTENDED_LIMIT_SECONDS * 1000);
    }
    let output = Buffer.alloc(0);
    let complaint = "";
    child.stdout?.on("data", (chunk: Buffer) => {
      output = Buffer.concat([output, chunk]);
      if (output.length > MAX_OUTPUT_BYTES) stop(failure(plugin, "it printed more than 1 MiB"));
    });
    child.stderr?.setEncoding("utf8").on("data", (text: string) => (complaint = (complaint + text).slice(-1000)));
    child.on("error", (error) => {
      const hint = plugin.installHint ? `\n${plugin.installHint.trim()}` : "";
      reject(failure(plugin, codeOf(error) === "ENOENT" ? `it is not installed${hint}` : describeFileError(error)));
    });
    onEnd(child, (status, killedBy) => {
      const ending = killedBy ? `it was ended by ${killedBy}` : `it exited with status ${status}`;
      if (status === 0) resolve(output);
      else reject(failure(plugin, complaint.trim() ? `${ending}: ${complaint.trim()}` : ending));
    });
  }).finally(() => {
    clearTimeout(timer);
    unsubscribe();
  });
}

function credentialsIn(output: Buffer, plugin: Plugin): Credentials {
  const refuse = (problem: string): Error => failure(plugin, problem);
  let answer: unknown;
  try {
    answer = parseJson(decodeText(output, plugin.command));
  } catch {
    // The parser's message would quote the output.
    throw refuse("its output is not JSON");
  }
  if (stringAt(answer, "kind") !== "ExecCredential" || stringAt(answer, "apiVersion") !== plugin.apiVersion) {
    throw refuse(`its output is not an ExecCredential of ${plugin.apiVersion}`);
  }
  const field = (name: string): string | undefined => stringAt(answer, "status", name);
  const token = field("token");
  const certificate = clientCertificate({ cert: field("clientCertificateData"), key: field("clientKeyData") }, refuse);
  if (!token && !certificate) throw refuse("it gave neither a token nor a certificate");
  const expiresAt = Date.parse(field("expirationTimestamp") ?? "") || undefined;
  return { authorization: token ? bearer(token, refuse) : undefined, certificate, expiresAt };
}

/** A user's `exec` entry. It is checked now, and run when credentials are first needed. */
export function execPlugin(exec: KubeconfigEntry, around: PluginSurroundings): CredentialSource {
  const plugin = pluginOf(exec, around);
  return async (signal) => credentialsIn(await run(plugin, signal), plugin);
}
