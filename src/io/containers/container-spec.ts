import * as fs from "node:fs";
import { join } from "node:path";
import type { PodContext } from "../../core/k8s/container-env.js";
import { expanded, variablesOf } from "../../core/k8s/container-env.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { PawlError } from "../../core/primitives/index.js";
import type { JsonObject } from "../../core/primitives/json.js";
import { booleanAt, numberAt, objectsAt, stringAt, stringsAt } from "../../core/primitives/json.js";
import type { UnpackedImage } from "../oci/image-cache.js";
import type { ContainerSpec, Mount } from "./container.js";
import { resolveInRoot } from "./paths.js";
import { API_ADDRESS, API_PORT } from "./pod-network.js";
import { Volumes } from "./volumes.js";

const DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const MAX_PASSWD_BYTES = 2 ** 20;

function readPasswd(root: string): string[][] {
  const path = join(root, resolveInRoot(root, "/etc/passwd"));
  const stats = fs.lstatSync(path, { throwIfNoEntry: false });
  const text = stats?.isFile() && stats.size < MAX_PASSWD_BYTES ? fs.readFileSync(path, "utf8") : "";
  return text.split("\n").map((line) => line.split(":"));
}

function readUser(
  pod: KubeObject,
  container: JsonObject,
  { root, config }: UnpackedImage,
): { uid: number; gid: number; home: string } {
  const setting = (field: string): number | undefined =>
    numberAt(container, "securityContext", field) ?? numberAt(pod, "spec", "securityContext", field);
  const [user = "", group] = (setting("runAsUser")?.toString() ?? (config.user || "0")).split(":");
  const [, , uid = user, gid = "0", , home = "/"] =
    readPasswd(root).find(([name, , id]) => user === name || user === id) ?? [];
  if (!/^\d+$/.test(uid)) throw new PawlError(`the image's /etc/passwd has no user ${user}`);
  return { uid: Number(uid), gid: setting("runAsGroup") ?? (Number(group) || Number(gid) || 0), home };
}

/** Writes the files that a kubelet gives every container. No name but the API server's resolves, and none is waited for. */
function writeNetworkFiles(directory: string, hostname: string): Mount[] {
  const files = {
    hosts: `127.0.0.1 localhost ${hostname}\n${API_ADDRESS} kubernetes.default.svc kubernetes.default kubernetes\n`,
    "resolv.conf": "nameserver 127.0.0.1\nsearch default.svc.cluster.local svc.cluster.local cluster.local\n",
  };
  const source = fs.mkdtempSync(join(directory, "etc-"));
  return Object.entries(files).map(([name, text]) => {
    fs.writeFileSync(join(source, name), text);
    return { source, subPath: name, target: `/etc/${name}`, readOnly: true };
  });
}

/** What a kubelet would hand to its runtime. `directory` holds the volumes. */
export function prepareContainer(
  container: JsonObject,
  image: UnpackedImage,
  context: PodContext,
  { volumes, directory }: { volumes: Volumes; directory: string },
): { spec: ContainerSpec; command: string[] } {
  const { pod } = context;
  const { config, root } = image;
  const { uid, gid, home } = readUser(pod, container, image);
  const hostname = (stringAt(pod, "spec", "hostname") ?? pod.metadata.name).slice(0, 63);
  const server = { KUBERNETES_SERVICE_HOST: API_ADDRESS, KUBERNETES_SERVICE_PORT: String(API_PORT) };
  // A pod may name the real server's address itself, as one on the host's network has to.
  const variables = new Map([...variablesOf(container, context, server), ...Object.entries(server)]);
  const [own = [], args = []] = ["command", "args"].map((field) =>
    stringsAt(container, field).map((arg) => expanded(arg, variables)),
  );
  const command =
    own.length > 0 ? [...own, ...args] : [...config.entrypoint, ...(args.length > 0 ? args : config.command)];
  const mounts = objectsAt(container, "volumeMounts").map((mount): Mount => {
    const { source, readOnly } = volumes.placeOf(stringAt(mount, "name") ?? "");
    const subPath = stringAt(mount, "subPath") || expanded(stringAt(mount, "subPathExpr") ?? "", variables);
    return {
      source,
      subPath,
      target: stringAt(mount, "mountPath") ?? "",
      readOnly: readOnly || mount.readOnly === true,
    };
  });
  const mountPoint = join(directory, "root");
  fs.mkdirSync(mountPoint, { recursive: true });
  const spec = {
    root,
    directory,
    mountPoint,
    mounts: [...writeNetworkFiles(directory, hostname), ...mounts],
    readOnlyRoot: booleanAt(container, "securityContext", "readOnlyRootFilesystem") ?? false,
    hostname,
    uid,
    gid,
    workingDirectory: stringAt(container, "workingDir") || config.workingDirectory,
    env: new Map([
      ...Object.entries({ PATH: DEFAULT_PATH, HOME: home, HOSTNAME: hostname, ...config.env }),
      ...variables,
    ]),
  };
  return { spec, command };
}
