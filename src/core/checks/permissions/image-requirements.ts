import { isKind } from "../../k8s/kinds.js";
import type { KubeObject } from "../../k8s/object.js";
import { counted, formatOrigin, groupBy, listed } from "../../primitives/index.js";
import { ReadError } from "../../release/cluster-reader.js";
import type { NotChecked } from "../../release/finding.js";
import { type OperatorNeeds, permissionsOfNeed } from "../../release/need.js";
import type { Upgrade } from "../rule.js";
import { mainContainersIn } from "../workloads.js";
import { delegatedRequirements } from "./delegated-requirements.js";
import { CLUSTER_WIDE, type Scope } from "./policy.js";
import { type RequiredPermission, severityOf, watchedBy, workScopesOf } from "./requirement.js";
import { resourceOf } from "./resources.js";

function* requirementsOf(
  workload: KubeObject,
  { needs, watched }: OperatorNeeds,
  upgrade: Upgrade,
): Iterable<RequiredPermission> {
  for (const need of needs) {
    const { plural, namespaced } = resourceOf(need.type, upgrade);
    const scopesOf = (verb: string): Scope[] => {
      if (!namespaced) return [CLUSTER_WIDE];
      if (need.namespace) return [need.namespace];
      const fillsCache = ["list", "watch"].includes(verb) && isKind(need.type, ...watched);
      return fillsCache && watchedBy(workload) === "all" ? [CLUSTER_WIDE] : workScopesOf(workload);
    };
    for (const permission of permissionsOfNeed(need, plural)) {
      for (const scope of scopesOf(permission.verb)) {
        yield {
          workload,
          permission,
          scope,
          anyName: need.name === undefined && !["list", "watch"].includes(permission.verb),
          severity: severityOf(need.guard),
          reason: `${need.reason} (${formatOrigin(need.origin)}) needs it${need.guard ? ` ${need.guard.text}` : ""}`,
          origin: need.origin,
        };
      }
    }
  }
}

function undecidedIn(image: string, { undecided }: OperatorNeeds): NotChecked[] {
  return [...groupBy(undecided, ({ why }) => why)].map(([why, calls]) => ({
    what: `${counted(calls.length, "call")} of ${image}, at ${listed(calls.map(({ origin }) => formatOrigin(origin)))}`,
    why,
  }));
}

interface ImageRequirements {
  requirements: RequiredPermission[];
  undecided: NotChecked[];
  /** The images that showed nothing. */
  unread: { image: string; why: string }[];
}

export const NOTHING_READ: ImageRequirements = { requirements: [], undecided: [], unread: [] };

/** What the workload's images show it to need. */
export async function imageRequirements(workload: KubeObject, upgrade: Upgrade): Promise<ImageRequirements> {
  const result: ImageRequirements = { requirements: [], undecided: [], unread: [] };
  const needsOf = upgrade.evidence?.needsOf;
  for (const image of new Set(mainContainersIn(workload).map((container) => container.image))) {
    const needs = needsOf ? await needsOf(image) : new ReadError("pass --reference, --pull-images or --image-files");
    if (needs === undefined || needs instanceof ReadError) {
      result.unread.push({ image, why: needs?.why ?? "it is no Ansible or Helm operator; pass --reference" });
      continue;
    }
    const delegated = await delegatedRequirements(workload, needs.delegations, upgrade);
    result.requirements = [...result.requirements, ...requirementsOf(workload, needs, upgrade), ...delegated];
    result.undecided.push(...undecidedIn(image, needs));
  }
  return result;
}
