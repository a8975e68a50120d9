import { isKind } from "../../k8s/kinds.js";
import { fullNameOf, type KubeObject, type TypeRef } from "../../k8s/object.js";
import { digestOf } from "../../primitives/digest.js";
import { counted, formatOrigin, groupBy, listed } from "../../primitives/index.js";
import { ReadError } from "../../release/cluster-reader.js";
import type { ExistingObject } from "../../release/existing-objects.js";
import type { NotChecked } from "../../release/finding.js";
import { type Needs, type OperatorNeeds, permissionsOfNeed, type Undecided } from "../../release/need.js";
import { targetOf } from "../../release/permission-text.js";
import { mayQuoteFrom, type Upgrade } from "../rule.js";
import { mainContainersIn } from "../workloads.js";
import { delegatedRequirements } from "./delegated-requirements.js";
import { CLUSTER_WIDE, type Scope } from "./policy.js";
import { reconciledResources } from "./reconciled-resources.js";
import { type RequiredPermission, severityOf, watchedBy, workScopesOf } from "./requirement.js";
import { isExpectedGroup, resourceOf } from "./resources.js";

/** Each costs a reading of the operator's files. */
const MAX_SPECS = 200;

function* callRequirements(
  workload: KubeObject,
  { needs }: Needs,
  watched: readonly TypeRef[],
  upgrade: Upgrade,
): Iterable<RequiredPermission> {
  for (const need of needs) {
    const { guard } = need;
    const { group, plural, namespaced } = resourceOf(need.type, upgrade);
    const scopesOf = (verb: string): Scope[] => {
      if (!namespaced) return [CLUSTER_WIDE];
      if (need.namespace) return [need.namespace];
      const fillsCache = ["list", "watch"].includes(verb) && isKind(need.type, ...watched);
      return fillsCache && watchedBy(workload) === "all" ? [CLUSTER_WIDE] : workScopesOf(workload);
    };
    // What an operator looks for before it uses an add-on is, as a rule, whether the cluster has that add-on.
    const mayLackAddOn =
      guard?.kind === "state" && !isKind(need.type, ...watched) && !isExpectedGroup(group, upgrade.release, upgrade);
    const condition = `${guard ? ` ${guard.text}` : ""}${mayLackAddOn ? `, where ${group} is served` : ""}`;
    for (const permission of permissionsOfNeed(need, plural)) {
      for (const scope of scopesOf(permission.verb)) {
        yield {
          workload,
          permission,
          scope,
          anyName: need.name === undefined && !["list", "watch"].includes(permission.verb),
          severity: mayLackAddOn ? "warning" : severityOf(guard),
          guard,
          reason: `${need.reason} (${formatOrigin(need.origin)}) needs it${condition}`,
          origin: need.origin,
        };
      }
    }
  }
}

async function requirementsOf(
  workload: KubeObject,
  needs: Needs,
  { watched }: OperatorNeeds,
  upgrade: Upgrade,
): Promise<RequiredPermission[]> {
  const delegated = await delegatedRequirements(workload, needs.delegations, upgrade);
  return [...callRequirements(workload, needs, watched, upgrade), ...delegated];
}

function callOf({ origin, permission, scope, granting }: RequiredPermission): string {
  return JSON.stringify([origin, permission.verb, targetOf(permission), scope, granting?.what]);
}

const GRAVITY = { info: 0, warning: 1, error: 2 };

/** What one custom resource makes the operator need, in that resource's name. */
function onBehalfOf({ object, standIn }: ExistingObject, own: RequiredPermission[], upgrade: Upgrade): typeof own {
  const { namespace } = object.metadata;
  const name = mayQuoteFrom(namespace, upgrade) ? fullNameOf(object) : `a ${object.kind} in another namespace`;
  const isElsewhere = ({ workload, scope }: RequiredPermission): boolean => {
    const watched = watchedBy(workload);
    return (
      !standIn && namespace !== undefined && scope !== namespace && Array.isArray(watched) && watched.includes(scope)
    );
  };
  const lead = ({ guard }: RequiredPermission): string => (guard?.avoided ? ", which is not so" : guard ? "," : "");
  return own
    .filter((each) => !isElsewhere(each))
    .map((each) => ({
      ...each,
      // Nobody may be running an example.
      severity: standIn && each.severity === "error" ? "warning" : each.severity,
      reason: `${each.reason}${lead(each)} for ${standIn ? "the example " : ""}${name}`.trimStart(),
    }));
}

interface Judged {
  requirements: RequiredPermission[];
  undecided: Undecided[];
}

/** Reads the operator for the defaults and for each distinct custom resource. The gravest reading of a call counts. */
async function judged(workload: KubeObject, operator: OperatorNeeds, upgrade: Upgrade): Promise<Judged> {
  const byDefault = await requirementsOf(workload, operator, operator, upgrade);
  const byResources = new Map<string, RequiredPermission>();
  const undecided = new Map(operator.undecided.map((each) => [JSON.stringify(each), each]));
  const unseen = new Map<string, Set<string>>();
  const specs = new Set<string>();
  for (const type of operator.watched) {
    const leaveOut = (why: string): unknown => unseen.set(why, new Set(unseen.get(why)).add(type.kind));
    for await (const item of reconciledResources(workload, type, upgrade)) {
      if ("why" in item) leaveOut(item.why);
      if ("why" in item || !operator.selects(item.object)) continue;
      const { spec, metadata } = item.object;
      const key = digestOf([type, spec ?? {}, Array.isArray(watchedBy(workload)) ? (metadata.namespace ?? "") : ""]);
      if (specs.has(key)) continue;
      if (specs.size >= MAX_SPECS) {
        leaveOut(`only the first ${MAX_SPECS} that differ are read`);
        break;
      }
      specs.add(key);
      const needs = await operator.needsFor(item.object);
      for (const each of needs.undecided) undecided.set(JSON.stringify(each), each);
      for (const each of onBehalfOf(item, await requirementsOf(workload, needs, operator, upgrade), upgrade)) {
        const earlier = byResources.get(callOf(each));
        if (!earlier || GRAVITY[each.severity] > GRAVITY[earlier.severity]) byResources.set(callOf(each), each);
      }
    }
  }
  const gaps = [...unseen].map(([why, kinds]) => ({
    what: `the permissions that your ${listed([...kinds], 5)} resources call for`,
    why,
  }));
  const open = new Set(byDefault.filter(({ guard }) => guard?.kind === "setting" && !guard.avoided).map(callOf));
  // That a resource avoids a call is news only where the defaults leave it open.
  const telling = [...byResources].flatMap(([call, each]) => (!each.guard?.avoided || open.has(call) ? each : []));
  const requirements = byDefault.flatMap((each): RequiredPermission[] => {
    if (each.guard?.kind !== "setting") return [each];
    // The defaults leave a field that the CRD requires open, and the resources settle it.
    if (!each.guard.avoided) return gaps.length === 0 && byResources.has(callOf(each)) ? [] : [{ ...each, gaps }];
    const where = gaps.length > 0 ? "by default" : "by default, nor for any resource that exists";
    return [{ ...each, gaps, reason: `${each.reason}, which is not so ${where}` }];
  });
  return { requirements: [...requirements, ...telling], undecided: [...undecided.values()] };
}

function undecidedIn(image: string, undecided: readonly Undecided[]): NotChecked[] {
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
    const { requirements, undecided } = await judged(workload, needs, upgrade);
    result.requirements = [...result.requirements, ...requirements];
    result.undecided.push(...undecidedIn(image, undecided));
  }
  return result;
}
