import { mayBelongTo } from "../../health/pod.js";
import { hookOf } from "../../k8s/hooks.js";
import { runsOnce } from "../../k8s/jobs.js";
import { isKind, POD, SERVICE, SERVICE_ACCOUNT } from "../../k8s/kinds.js";
import { fullNameOf, type KubeObject, keyOf, nameOf, refOf } from "../../k8s/object.js";
import { roleRefOf, serviceAccountsBoundBy } from "../../k8s/rbac.js";
import type { MissedAccount } from "../../k8s/reference-graph.js";
import { losesHandles, ReferenceGraph } from "../../k8s/reference-graph.js";
import type { Reference } from "../../k8s/references.js";
import { REFERRERS, referencesOf, referrerOf } from "../../k8s/references.js";
import { accountOf, isWorkload, serviceAccountNameOf } from "../../k8s/workload.js";
import { formatPath, groupBy } from "../../primitives/index.js";
import { backendsOf } from "../../release/backends.js";
import { ReadError } from "../../release/cluster-reader.js";
import type { Finding, NotChecked } from "../../release/finding.js";
import { listKnown, lookUp, manifestOf } from "../neighbours.js";
import { type Found, mayQuoteFrom, placeOf, type Rule, type Upgrade } from "../rule.js";
import { serviceRef } from "../webhooks/servers.js";
import { prunedBy, replicasOf } from "../workloads.js";

/** The release and its neighbours, now and once the upgrade is done. */
interface Graphs {
  before: ReferenceGraph;
  after: ReferenceGraph;
}

function graphsOf(upgrade: Upgrade, neighbours: readonly KubeObject[]): Graphs {
  const { release, facts } = upgrade;
  const pruned = new Set(prunedBy(upgrade).map(keyOf));
  const now = [...neighbours, ...facts.live.values()];
  const staying = now.filter((object) => !pruned.has(keyOf(object)));
  return {
    before: new ReferenceGraph(now),
    after: new ReferenceGraph([...staying, ...release.manifests.map(({ object }) => object)]),
  };
}

/** The namespaces in which a workload or a Service goes, or changes its labels or ports. Elsewhere nothing can break. */
function namespacesAtRisk(upgrade: Upgrade): Set<string | undefined> {
  const isTarget = (object: KubeObject): boolean =>
    (isWorkload(object) || isKind(object, SERVICE)) && !hookOf(object) && !runsOnce(object);
  const changed = upgrade.release.manifests.flatMap(({ object }) => {
    const live = upgrade.facts.live.get(keyOf(object));
    return live && isTarget(object) && losesHandles(live, object) ? object : [];
  });
  return new Set([...prunedBy(upgrade).filter(isTarget), ...changed].map(({ metadata }) => metadata.namespace));
}

/** What others made to refer to the release. */
async function readNeighbours(upgrade: Upgrade): Promise<{ neighbours: KubeObject[]; gaps: NotChecked[] }> {
  const namespaces = [...namespacesAtRisk(upgrade)].filter((namespace) => mayQuoteFrom(namespace, upgrade));
  const collections = namespaces.flatMap((namespace) => REFERRERS.map(({ type }) => ({ ...type, namespace })));
  const lists = await Promise.all(collections.map((collection) => listKnown(collection, upgrade)));
  const unread = lists.find((list) => list instanceof ReadError);
  return {
    neighbours: lists.flatMap((list) => (list instanceof ReadError ? [] : list)),
    gaps: unread
      ? [{ what: "whether others' objects refer to what the upgrade renames or deletes", why: unread.why }]
      : [],
  };
}

/** Whether a reference still finds something that is not the release's. Undefined if that cannot be seen. */
async function leadsElsewhere(
  reference: Reference,
  former: readonly KubeObject[],
  upgrade: Upgrade,
): Promise<boolean | undefined> {
  const { to } = reference;
  const { cluster, live } = upgrade.facts;
  const answers =
    "ref" in to
      ? [await lookUp(to.ref, upgrade)]
      : await Promise.all(
          (to.namespaces ?? [undefined]).map(async (namespace) =>
            cluster?.list({ ...to.type, namespace }, { labels: to.selector }),
          ),
        );
  if (!cluster || answers.some((answer) => answer instanceof ReadError)) return undefined;
  const isOthers = (object: KubeObject): boolean =>
    !live.has(keyOf(object)) &&
    !(
      isKind(object, POD) &&
      object.metadata.ownerReferences &&
      former.some((workload) => mayBelongTo(workload, object))
    );
  const others = answers.flatMap((answer) => (answer instanceof ReadError ? [] : (answer ?? []))).filter(isOthers);
  return new ReferenceGraph(others).follow(reference).lack === undefined;
}

function placeOfReference(
  { from, path }: Pick<Reference, "from" | "path">,
  upgrade: Upgrade,
): Pick<Finding, "object" | "path" | "origin"> {
  const manifest = manifestOf(from, upgrade);
  return manifest ? placeOf(manifest, path) : { object: refOf(from), path: formatPath(path) };
}

/** Pawl's own rollout does not succeed while a Service has lost its endpoints. */
function failsRollout(from: KubeObject, lost: KubeObject, { facts, options }: Upgrade): boolean {
  return isKind(from, SERVICE) && !facts.method && options.operation !== "rollback" && replicasOf(lost) > 0;
}

async function judge(reference: Reference, { before, after }: Graphs, upgrade: Upgrade): Promise<Found | undefined> {
  const { from, role } = reference;
  const { targets, lack } = after.follow(reference);
  // A selector that picks nothing is told once, and not again for each port.
  if (lack === undefined || (targets.length === 0 && reference.port !== undefined && !("ref" in reference.to)))
    return undefined;
  const old = before.get(from);
  const earlier = (old ? referencesOf(old) : []).filter((each) => each.role === role);
  const former = [reference, ...earlier]
    .map((each) => before.follow(each))
    .find((each) => each.lack === undefined)?.targets;
  const [lost] = former ?? [];
  const elsewhere = former && (await leadsElsewhere(reference, former, upgrade));
  if (!lost || elsewhere) return undefined;
  const fails = old !== undefined && elsewhere === false && failsRollout(from, lost, upgrade);
  return {
    severity: fails ? "error" : "warning",
    ...placeOfReference(reference, upgrade),
    message: `leads to ${nameOf(lost)} now. After the upgrade it ${referrerOf(from)?.effect}, since ${lack}`,
    remedy: manifestOf(from, upgrade)
      ? "Make it match the new version's objects, or remove it."
      : "It is not a part of the release. Change it to match the new version's objects, or delete it.",
  };
}

/** The bindings that gave a role to a workload which has since changed its account, or that have changed their subject. */
function abandonedAccounts({ before, after }: Graphs, upgrade: Upgrade): MissedAccount[] {
  const changesAccounts = upgrade.release.manifests.some(
    ({ object }) =>
      isWorkload(object) && serviceAccountNameOf(object) !== serviceAccountNameOf(before.get(object) ?? object),
  );
  return after.bindings.flatMap((binding) => {
    const [old, [subject]] = [before.get(binding), serviceAccountsBoundBy(binding)];
    if (!old || !subject || !manifestOf(binding, upgrade)) return [];
    const isUntouched = upgrade.facts.upToDate.has(keyOf(binding)) && !changesAccounts;
    if (isUntouched || after.usersOf(binding).length > 0) return [];
    const workload = before
      .usersOf(old)
      .flatMap((user) => manifestOf(user, upgrade)?.object ?? [])
      .find((user) => !after.grants(binding, user));
    return workload ? { binding, subject, workload } : [];
  });
}

function* judgeBindings(graphs: Graphs, upgrade: Upgrade): Iterable<Found> {
  const known = new Set(graphs.before.misplacedSubjects().map(({ binding }) => keyOf(binding)));
  const misplaced = graphs.after.misplacedSubjects().filter(({ binding }) => !known.has(keyOf(binding)));
  const all = [...misplaced, ...abandonedAccounts(graphs, upgrade)];
  for (const [{ binding, subject, workload }] of groupBy(all, (each) => keyOf(each.binding)).values()) {
    const account = accountOf(workload);
    yield {
      severity: "warning",
      ...placeOfReference({ from: binding, path: ["subjects"] }, upgrade),
      message: `grants ${nameOf(roleRefOf(binding))} to ${fullNameOf({ ...SERVICE_ACCOUNT, ...subject })}, but the pods of ${nameOf(workload)} use ${fullNameOf({ ...SERVICE_ACCOUNT, ...account })}, and so lack that role`,
      remedy: `Give the subject the name ${account.name} and the namespace ${account.namespace}${subject.name === account.name ? `, or install into ${subject.namespace}` : ""}.`,
    };
  }
}

export const referenceBroken: Rule = {
  name: "reference-broken",
  summary: "A Service, Ingress, binding, autoscaler, budget or monitor that would no longer reach its target",
  async *check(upgrade, earlier) {
    const { neighbours, gaps } = await readNeighbours(upgrade);
    const graphs = graphsOf(upgrade, neighbours);
    const callers = earlier.flatMap(
      ({ rule, severity, object }) =>
        (rule === "webhook-unsafe" && severity === "error" && graphs.after.get(object)) || [],
    );
    const told = new Set(callers.flatMap(backendsOf).map(({ backend }) => keyOf(serviceRef(backend))));
    // An operator corrects what it has made.
    const references = graphs.after.references.filter(
      ({ from }) =>
        !told.has(keyOf(from)) &&
        !hookOf(from) &&
        (manifestOf(from, upgrade) ?? !from.metadata.ownerReferences?.length),
    );
    yield* (await Promise.all(references.map((reference) => judge(reference, graphs, upgrade)))).filter(
      (each) => each !== undefined,
    );
    yield* judgeBindings(graphs, upgrade);
    yield* gaps;
  },
};
