import { execFileSync } from "node:child_process";
import { join } from "node:path";
import * as pawl from "../../../src/engine/index.js";
import { deployment, object } from "../../engine/operations/apply/objects.js";
import { type Files, type Shop, writeFiles } from "./shop.js";

export const REMOTE = "https://git.example.test/team/fleet.git";

export function git(folder: string, ...args: string[]): string {
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.test"];
  return execFileSync("git", ["-C", folder, ...identity, ...args], { encoding: "utf8" }).trim();
}

/** A git repository that has `before` committed, and `after` written over it. */
export function checkout(shop: Shop, before: Files, after: Files = {}): string {
  const folder = writeFiles(shop.newFolder(), before);
  git(folder, "init", "--quiet", "--initial-branch=main");
  git(folder, "remote", "add", "origin", REMOTE);
  git(folder, "add", "--all");
  git(folder, "commit", "--quiet", "--message=base");
  return writeFiles(folder, after);
}

export function checkChange(
  shop: Shop,
  before: Files,
  after: Files,
  options: pawl.DeclarationsOptions & { path?: string } = {},
) {
  return pawl.checkDeclarations("main", join(checkout(shop, before, after), options.path ?? "."), {
    env: shop.envWith(),
    ...options,
  });
}

/** `ledger changed: error immutable-field` for each declaration that was checked. */
export function outcomesOf({ declarations }: pawl.DeclarationsReport): string[] {
  return declarations.map(({ name, change, findings }) => {
    const alarms = findings.flatMap(({ severity, rule }) => (severity === "info" ? [] : `${severity} ${rule}`));
    return `${name} ${change}: ${alarms.join(", ") || "passes"}`;
  });
}

/** `spec.replicas: 1 → 2` for each field that differs. */
export function fieldsOf({ declarations }: pawl.DeclarationsReport): string[] {
  const fields = declarations.flatMap(({ changes }) => changes).flatMap((change) => change.fields);
  return fields.map(({ path, before, after }) => `${path}: ${before} → ${after}`);
}

export function inNamespace(namespace: string, { metadata, ...rest }: any): any {
  return { ...rest, metadata: { ...metadata, namespace } };
}

export const fluxSource = (kind: string, name: string, spec: object) =>
  inNamespace("finance", object("source.toolkit.fluxcd.io/v1", kind, name, { spec }));

export function helmRelease(version: string, spec: object = {}, name = "ledger"): any {
  const chart = { spec: { chart: "ledger", version, sourceRef: { kind: "HelmRepository", name: "shop" } } };
  return inNamespace("finance", object("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, { spec: { chart, ...spec } }));
}

export function kustomization(name: string, spec: object): any {
  const sourceRef = { kind: "GitRepository", name: "flux-system" };
  return inNamespace(
    "flux-system",
    object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, {
      spec: { interval: "1m", prune: true, sourceRef, ...spec },
    }),
  );
}

export function application(name: string, spec: object, metadata: object = {}): any {
  const destination = { server: "https://kubernetes.default.svc", namespace: "finance" };
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Application",
    metadata: { name, namespace: "argocd", ...metadata },
    spec: { destination, ...spec },
  };
}

/** A Deployment that is like the chart `ledger`: from version 2 on, its selector differs. */
export function web(version: string) {
  const made = deployment("web", { spec: { replicas: Number(version[2]) + 1 } });
  if (version >= "2") made.spec.selector.matchLabels.tier = made.spec.template.metadata.labels.tier = "main";
  return made;
}
