import { isKind, PVC } from "../../k8s/kinds.js";
import { fullNameOf, type KubeObject, keyOf, nameOf, type ObjectKey, type Ref, refOf } from "../../k8s/object.js";
import { type Advice, advice, allow, listed } from "../../primitives/index.js";
import { type Finding, remedyOf } from "../finding.js";
import type { Effect, EffectOf } from "./effect.js";

export const DATA_AT_STAKE = "data-at-stake";

type Wording = Pick<Finding, "severity" | "message"> & { remedy: Advice | string };

const MAX_NAMED = 10;

/** Those in another namespace than `subject` are named with theirs. */
export function namesBeside(subject: KubeObject | Ref, objects: readonly (KubeObject | Ref)[]): string {
  const { namespace } = refOf(subject);
  return listed(
    objects.map((object) => (refOf(object).namespace === namespace ? nameOf(object) : fullNameOf(object))),
    MAX_NAMED,
  );
}

function orWaive(object: KubeObject, intention: string): Advice {
  return advice`${intention}, use ${allow(`${DATA_AT_STAKE}:${nameOf(object)}`)}.`;
}

function stranded({ manifest: { object }, claims, replacement }: EffectOf<"stranded">): Wording {
  const names = namesBeside(object, claims);
  switch (replacement.type) {
    case "empty":
      return {
        severity: "error",
        message: `would start on ${replacement.description}, while its data stays in ${names}`,
        remedy: advice`Keep the old names, so that it mounts ${names} again, or copy the data to a PVC and mount that. ${orWaive(object, "To start empty")}`,
      };
    case "existing":
      return {
        severity: replacement.isOwn ? "error" : "info",
        message: `would mount ${nameOf(replacement.claim)} in place of ${names}, where its present data stays`,
        remedy: advice`Make sure that ${nameOf(replacement.claim)} holds the data that it needs.${replacement.isOwn ? advice` ${orWaive(object, "If it does")}` : ""}`,
      };
    case "sub-path":
      return {
        severity: "error",
        message: `would mount /${replacement.after} of ${names}, while its data is in /${replacement.before}`,
        remedy: advice`Keep the old subPath. ${orWaive(object, "Once you have moved the data")}`,
      };
    case "other":
      return {
        severity: "warning",
        message: `would mount a volume of another type in place of ${names}, where its present data stays`,
        remedy: "Make sure that the new volume holds the data that it needs.",
      };
    case "none":
      return {
        severity: "error",
        message: `would start without ${names}, where its data stays`,
        remedy: advice`Keep the volume and its mount. ${orWaive(object, "If it no longer needs that data")}`,
      };
  }
}

function regenerated({ manifest: { object }, keys, workloads, claims }: EffectOf<"regenerated">): Wording {
  const what = `would get a new value for ${listed(keys, MAX_NAMED)}, which the chart generates each time it is rendered`;
  const keep = "To keep the present value, set it in the chart's values.";
  if (claims.length === 0) return { severity: "info", message: what, remedy: keep };
  return {
    severity: "error",
    message: `${what}. The data of ${namesBeside(object, workloads)}, in ${namesBeside(object, claims)}, may open only with the present one`,
    remedy: advice`${keep} ${orWaive(object, "To replace it")}`,
  };
}

function wordingOf(effect: Exclude<Effect, { type: "secret-needed" }>): Wording {
  switch (effect.type) {
    case "secret-collected":
      return {
        severity: "info",
        message: `would go with its owner, and the data in ${namesBeside(effect.object, effect.neededBy)} may need it`,
        remedy: 'Pawl saves a copy first, which "pawl saved restore" brings back.',
      };
    case "cascade":
      return {
        severity: "error",
        message: `would be deleted, and Kubernetes would then delete ${namesBeside(effect.object, effect.data)}`,
        remedy: advice`Keep it in the source, or annotate the live object with helm.sh/resource-policy=keep. ${orWaive(effect.object, "To delete all of these")}`,
      };
    case "detached":
      return {
        severity: "info",
        message: `would be deleted. It owns ${namesBeside(effect.object, effect.claims)}, which pawl detaches first and keeps`,
        remedy: "Delete those yourself once nothing needs them.",
      };
    case "scale-down": {
      const { object } = effect.manifest;
      return {
        severity: "error",
        message: `would scale from ${effect.from} to ${effect.to} under whenScaled: Delete, so Kubernetes would delete ${namesBeside(object, effect.claims)}`,
        remedy: advice`Keep the replicas, or set spec.persistentVolumeClaimRetentionPolicy.whenScaled to Retain. ${orWaive(object, "To delete the data")}`,
      };
    }
    case "stranded":
      return stranded(effect);
    case "regenerated":
      return regenerated(effect);
    case "in-use": {
      const keep = isKind(effect.object, PVC) ? "have the release that mounts it adopt it" : "leave it installed";
      return {
        severity: "error",
        message: `would be deleted while it is in use by ${namesBeside(effect.object, effect.users)}`,
        remedy: advice`Move or delete its users first, or ${keep}. ${orWaive(effect.object, "To delete it all the same")}`,
      };
    }
    case "address-released":
      return {
        severity: "warning",
        message: `would give up its load balancer's address${effect.addresses.length > 0 ? ` ${listed(effect.addresses)}` : ""}, and may never get it back`,
        remedy:
          "Keep the Service's name and type, or reserve the address and ask for it, or update the DNS records that name it.",
      };
  }
}

function placeOf(effect: Effect): Pick<Finding, "object" | "origin"> {
  if ("object" in effect) return { object: refOf(effect.object) };
  return { object: refOf(effect.manifest.object), origin: effect.manifest.origin };
}

/** Undefined for an effect that pawl averts by keeping the object, which is then reported as kept. */
export function findingOf(effect: Effect): Finding | undefined {
  if (effect.type === "secret-needed") return undefined;
  const { remedy, ...wording } = wordingOf(effect);
  return { rule: DATA_AT_STAKE, ...placeOf(effect), ...wording, ...remedyOf(remedy) };
}

export function reasonsToKeepSecrets(effects: readonly Effect[]): Map<ObjectKey, string> {
  const needed = effects.filter((effect) => effect.type === "secret-needed");
  return new Map(
    needed.map(({ object, neededBy }) => [keyOf(object), `the data in ${namesBeside(object, neededBy)} may need it`]),
  );
}
