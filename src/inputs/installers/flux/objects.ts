import { createHash } from "node:crypto";
import { bytesOf } from "../../../core/k8s/container-env.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { withStringDataEncoded } from "../../../core/k8s/secrets.js";
import { InputError, stringifyJson } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { booleanAt, objectAt, objectsAt, stringAt, stringsIn, valueAt } from "../../../core/primitives/json.js";
import type { ReleaseId } from "../../../core/release/release.js";
import { jsonOf } from "../../../io/oci/exchange.js";
import { inlinePatches } from "../../gitops/kustomize.js";
import type { RepositoryLogin } from "../../sources/helm/repositories.js";

export const HELM_RELEASE = { apiVersion: "helm.toolkit.fluxcd.io/v2", kind: "HelmRelease" };
export const KUSTOMIZATION = { apiVersion: "kustomize.toolkit.fluxcd.io/v1", kind: "Kustomization" };
export const SOURCE_API = "source.toolkit.fluxcd.io/v1";

const MAX_RELEASE_NAME = 53;

export function releaseOfHelmRelease({
  metadata,
  spec,
}: KubeObject): ReleaseId & { storageNamespace: string | undefined } {
  const target = stringAt(spec, "targetNamespace");
  const whole = stringAt(spec, "releaseName") || (target ? `${target}-${metadata.name}` : metadata.name);
  const name =
    whole.length <= MAX_RELEASE_NAME
      ? whole
      : `${whole.slice(0, 40)}-${createHash("sha256").update(whole).digest("hex").slice(0, 12)}`;
  return {
    name,
    namespace: target || (metadata.namespace ?? "default"),
    storageNamespace: stringAt(spec, "storageNamespace") || metadata.namespace,
  };
}

/** Before Flux's v2, patches had two more fields. */
export function patchesIn(holder: unknown): JsonObject[] {
  return inlinePatches([
    ...objectsAt(holder, "patches"),
    ...objectsAt(holder, "patchesStrategicMerge").map((patch) => ({ patch: stringifyJson(patch) })),
    ...objectsAt(holder, "patchesJson6902").map(({ patch, target }) => ({ patch: stringifyJson(patch), target })),
  ]);
}

export type Find = (kind: string, name: string, namespace: string | undefined) => KubeObject | undefined;

/** Follows a `sourceRef` or a `chartRef`. */
export function requireSource(ref: unknown, from: KubeObject, find: Find): KubeObject {
  const [kind = "source", name = "", namespace = from.metadata.namespace] = ["kind", "name", "namespace"].map((key) =>
    stringAt(ref, key),
  );
  const source = find(kind, name, namespace);
  if (!source)
    throw new InputError(`its ${kind} ${name}${namespace ? ` in ${namespace}` : ""} was not found`, undefined, {
      code: "source-missing",
    });
  return source;
}

/** Where a HelmRelease's chart comes from. */
export interface ChartOrigin {
  /** A HelmRepository, an OCIRepository, a GitRepository or another source. */
  source: KubeObject;
  /** Present for the first two. */
  repository?: string;
  /** Its name, or its path in the source. */
  chart: string;
  /** A version or a range. */
  version?: string;
  /** Present if an OCIRepository pins one image, as `:TAG` or `@DIGEST`. */
  pin?: string;
  valuesFiles: string[];
  mayLackFiles: boolean;
}

export function originOfImage(source: KubeObject): ChartOrigin {
  const url = (stringAt(source, "spec", "url") ?? "").replace(/\/+$/, "");
  const [digest, range, tag] = ["digest", "semver", "tag"].map((key) => stringAt(source, "spec", "ref", key));
  const pin = digest ? `@${digest}` : range ? undefined : `:${tag ?? "latest"}`;
  const slash = url.lastIndexOf("/");
  return {
    source,
    repository: url.slice(0, slash),
    chart: url.slice(slash + 1),
    version: range ?? tag,
    pin,
    valuesFiles: [],
    mayLackFiles: false,
  };
}

export function chartOriginOf(helmRelease: KubeObject, find: Find): ChartOrigin {
  const chartRef = objectAt(helmRelease, "spec", "chartRef");
  const referred = chartRef && requireSource(chartRef, helmRelease, find);
  if (referred?.kind === "OCIRepository") return originOfImage(referred);
  if (referred && referred.kind !== "HelmChart")
    return { source: referred, chart: ".", valuesFiles: [], mayLackFiles: false };
  const spec = referred ? objectAt(referred, "spec") : objectAt(helmRelease, "spec", "chart", "spec");
  if (!spec) throw new InputError("it names no chart");
  const ref = objectAt(spec, "sourceRef");
  const isBootstrap = ref?.kind === "GitRepository" && ref.name === "flux-system";
  const source = requireSource(
    ref,
    referred ?? helmRelease,
    (...query) => find(...query) ?? (isBootstrap ? BOOTSTRAP : undefined),
  );
  const version = valueAt(spec, "version");
  return {
    source,
    repository: source.kind === "HelmRepository" ? stringAt(source, "spec", "url") : undefined,
    chart: stringAt(spec, "chart") ?? "",
    version: typeof version === "number" ? String(version) : stringAt(version),
    valuesFiles: stringsIn([spec.valuesFile, spec.valuesFiles]),
    mayLackFiles: booleanAt(spec, "ignoreMissingValuesFiles") ?? false,
  };
}

/** `flux bootstrap` and the Flux Operator make it, for the repository itself. */
const BOOTSTRAP = { apiVersion: SOURCE_API, kind: "GitRepository", metadata: { name: "flux-system" } };

/** The login in a source's Secret, for that source's own address. */
export function loginIn(secret: KubeObject | undefined, url: string): RepositoryLogin | undefined {
  const data = bytesOf(secret && withStringDataEncoded(secret));
  const [username, password, config] = ["username", "password", ".dockerconfigjson"].map((key) => data.get(key));
  if (username && password) return { username: username.toString(), password: password.toString() };
  const host = url.split("/")[2];
  const [, entry] =
    Object.entries(objectAt(config && jsonOf(config), "auths") ?? {}).find(
      ([key]) => key.replace(/^\w+:\/\//, "").split("/")[0] === host,
    ) ?? [];
  const [, user = stringAt(entry, "username"), word = stringAt(entry, "password")] =
    /^([^:]*):(.*)$/s.exec(Buffer.from(stringAt(entry, "auth") ?? "", "base64").toString()) ?? [];
  return user && word ? { username: user, password: word } : undefined;
}
