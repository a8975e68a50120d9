import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import type { PodContext } from "../../core/k8s/container-env.js";
import { bytesOf, downwardValue } from "../../core/k8s/container-env.js";
import { CONFIG_MAP, isKind, POD, SECRET } from "../../core/k8s/kinds.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { ROOT_CERTIFICATE, referencesOfPod } from "../../core/k8s/pod-requirements.js";
import { serviceAccountNameOf } from "../../core/k8s/workload.js";
import { digestOf } from "../../core/primitives/digest.js";
import type { JsonObject } from "../../core/primitives/json.js";
import { objectAt, objectsAt, stringAt } from "../../core/primitives/json.js";
import type { Cluster } from "../kube/cluster.js";
import { partsBelow } from "./paths.js";

/** Longer than any rehearsal, and than a copy that is kept for a while. */
const TOKEN_SECONDS = 30 * 24 * 3600;

interface File {
  path: string;
  bytes: Buffer | string;
}

export interface VolumeSetting {
  cluster: Cluster;
  /** The API server's certificate. */
  authority: Buffer;
  /** Holds the volumes of all pods. */
  directory: string;
  signal: AbortSignal;
}

/** What a volume's files come from, in the form that a projected volume has. Undefined for storage. */
function projectionsOf(volume: JsonObject): JsonObject[] | undefined {
  const { configMap, downwardAPI, projected } = volume;
  const secret = objectAt(volume, "secret");
  if (projected) return objectsAt(projected, "sources");
  if (secret) return [{ secret: { ...secret, name: secret.secretName } }];
  return configMap || downwardAPI ? [{ configMap, downwardAPI }] : undefined;
}

function filesOfKeys(source: JsonObject, data: Map<string, Buffer>): File[] {
  const items = objectsAt(source, "items");
  if (items.length === 0) return [...data].map(([path, bytes]) => ({ path, bytes }));
  return items.flatMap((item) => {
    const bytes = data.get(stringAt(item, "key") ?? "");
    return bytes ? { path: stringAt(item, "path") ?? "", bytes } : [];
  });
}

/** A pod's volumes, as folders. Storage of any kind, a hostPath too, is a folder that starts empty. */
export class Volumes {
  readonly #pod: KubeObject;
  readonly #setting: VolumeSetting;
  readonly #tokens = new Map<string, Promise<string>>();
  /** The content of each file, by its path. */
  #written = new Map<string, Buffer>();

  constructor(pod: KubeObject, setting: VolumeSetting) {
    this.#pod = pod;
    this.#setting = setting;
  }

  /** The pods that share a PVC share its folder. Files that pawl writes are mounted read-only, so they are never links. */
  placeOf(name: string): { source: string; readOnly: boolean } {
    const { uid, namespace } = this.#pod.metadata;
    const volume = objectsAt(this.#pod, "spec", "volumes").find((each) => each.name === name) ?? {};
    const readOnly = projectionsOf(volume) !== undefined;
    const claim = readOnly ? undefined : stringAt(volume, "persistentVolumeClaim", "claimName");
    const source = join(this.#setting.directory, digestOf(claim === undefined ? { uid, name } : { namespace, claim }));
    fs.mkdirSync(source, { recursive: true });
    return { source, readOnly };
  }

  /** Reads the Secrets and ConfigMaps that the pod names, and brings its volumes up to date with them. */
  async refresh(): Promise<PodContext> {
    const { cluster, signal } = this.#setting;
    const refs = referencesOfPod(this.#pod).filter((ref) => isKind(ref, SECRET, CONFIG_MAP));
    const found = await Promise.all(refs.map((ref) => cluster.get(ref, { signal })));
    const lookUp: PodContext["lookUp"] = (type, name) =>
      found.find((object) => object && isKind(object, type) && object.metadata.name === name);
    const wanted = new Map<string, Buffer>();
    for (const volume of objectsAt(this.#pod, "spec", "volumes")) {
      const files = await Promise.all((projectionsOf(volume) ?? []).map((source) => this.#readFiles(source, lookUp)));
      const { source, readOnly } = this.placeOf(stringAt(volume, "name") ?? "");
      if (!readOnly) continue;
      for (const { path, bytes } of files.flat()) wanted.set(join(source, ...partsBelow(path)), Buffer.from(bytes));
    }
    this.#write(wanted);
    return { pod: this.#pod, lookUp };
  }

  #write(wanted: Map<string, Buffer>): void {
    for (const path of this.#written.keys()) if (!wanted.has(path)) fs.rmSync(path, { force: true });
    for (const [path, bytes] of wanted) {
      if (this.#written.get(path)?.equals(bytes)) continue;
      const draft = join(this.#setting.directory, randomUUID());
      fs.mkdirSync(dirname(path), { recursive: true });
      fs.writeFileSync(draft, bytes, { mode: 0o755 });
      fs.renameSync(draft, path);
    }
    this.#written = wanted;
  }

  async #readFiles(source: JsonObject, lookUp: PodContext["lookUp"]): Promise<File[]> {
    const [secret, configMap, token] = ["secret", "configMap", "serviceAccountToken"].map((key) =>
      objectAt(source, key),
    );
    if (token)
      return [
        { path: stringAt(token, "path") ?? "", bytes: await this.#requestToken(stringAt(token, "audience") ?? "") },
      ];
    if (secret) return filesOfKeys(secret, bytesOf(lookUp(SECRET, stringAt(secret, "name") ?? "")));
    // The controller that publishes it may be refused by a webhook that this very pod serves.
    if (configMap?.name === ROOT_CERTIFICATE)
      return filesOfKeys(configMap, new Map([["ca.crt", this.#setting.authority]]));
    if (configMap) return filesOfKeys(configMap, bytesOf(lookUp(CONFIG_MAP, stringAt(configMap, "name") ?? "")));
    return objectsAt(source, "downwardAPI", "items").map((item) => ({
      path: stringAt(item, "path") ?? "",
      bytes: downwardValue(this.#pod, item) ?? "",
    }));
  }

  /** It is bound to the pod, so the audit log tells one pod's requests from another's. */
  #requestToken(audience: string): Promise<string> {
    const { cluster, signal } = this.#setting;
    const { name, namespace, uid } = this.#pod.metadata;
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${serviceAccountNameOf(this.#pod)}/token`;
    const spec = {
      audiences: audience ? [audience] : [],
      expirationSeconds: TOKEN_SECONDS,
      boundObjectRef: { ...POD, name, uid },
    };
    const token =
      this.#tokens.get(audience) ??
      cluster
        .request({
          method: "POST",
          path,
          body: { apiVersion: "authentication.k8s.io/v1", kind: "TokenRequest", spec },
          signal,
        })
        .then(({ body }) => stringAt(body, "status", "token") ?? "");
    this.#tokens.set(audience, token);
    token.catch(() => this.#tokens.delete(audience));
    return token;
  }
}
