import { conditionOf, explain } from "../../k8s/conditions.js";
import { CATALOG_SOURCE, CSV, SUBSCRIPTION } from "../../k8s/kinds.js";
import { fullNameOf, type KubeObject, nameOf, refOf } from "../../k8s/object.js";
import { groupBy, listed } from "../../primitives/index.js";
import { stringAt } from "../../primitives/json.js";
import { ReadError } from "../../release/cluster-reader.js";
import { BRIEF, type DoctorContext, LONG } from "../context.js";
import type { Diagnosis, Problem, RemedyLine } from "../diagnosis.js";
import { olmObjects, reinstallAdvice, statusText } from "../olm.js";
import { ungroupedNamespaces } from "./operatorgroup-invalid.js";

type Explanation = Pick<Problem, "cause" | "evidence" | "remedy">;
type Explainer = (context: DoctorContext, subscription: KubeObject) => Promise<Explanation | undefined>;

const ofCatalog: Explainer = async (context, subscription) => {
  const { commands } = context;
  const namespace = stringAt(subscription, "spec", "sourceNamespace") || subscription.metadata.namespace;
  const ref = { ...CATALOG_SOURCE, namespace, name: stringAt(subscription, "spec", "source") ?? "" };
  const catalog = await context.cluster.get(ref);
  if (catalog instanceof ReadError) return context.received<undefined>("CatalogSource objects", catalog);
  if (!catalog) {
    const catalogs = commands.kubectl(undefined, "get", "catalogsources.operators.coreos.com", "-A");
    return {
      cause: `its ${fullNameOf(ref)} does not exist, so nothing is installed or upgraded`,
      evidence: [conditionOf(subscription, "CatalogSourcesUnhealthy", "True")?.message],
      remedy: [
        "Name one that does in spec.source and spec.sourceNamespace:",
        catalogs,
        commands.on("edit", subscription),
      ],
    };
  }
  const state = stringAt(catalog, "status", "connectionState", "lastObservedState");
  // A catalog drops its connection whenever it polls for a newer image, so OLM has to complain too.
  const complaint = ["ResolutionFailed", "CatalogSourcesUnhealthy"]
    .map((type) => conditionOf(subscription, type, "True"))
    .find(Boolean);
  if (state === "READY" || !complaint || (!state && complaint.type === "ResolutionFailed")) return undefined;
  return {
    cause: `its ${fullNameOf(ref)} gives no answer, so nothing is installed or upgraded`,
    evidence: [`the catalog's connection is ${state ?? "not made"}`, complaint.message],
    remedy: [
      "See why the catalog's pod does not serve:",
      commands.kubectl(namespace, "describe", "pods", "-l", `olm.catalogSource=${ref.name}`),
    ],
  };
};

function resolutionAdvice({ commands }: DoctorContext, subscription: KubeObject, message: string): RemedyLine[] {
  const { namespace } = subscription.metadata;
  const [, orphan] =
    /clusterserviceversion ([\w.+-]+) exists and is not referenced by a subscription/.exec(message) ?? [];
  if (orphan) {
    return [
      "A Subscription cannot adopt a ClusterServiceVersion that an earlier one left. Delete that, and OLM installs afresh. " +
        "The operator stops meanwhile; its CRDs and custom resources stay:",
      commands.on("delete", { ...CSV, namespace, name: orphan }),
    ];
  }
  const [, failing, inNamespace] = /(?:catalogsource|source) ([a-z0-9.-]+)\/([a-z0-9-]+)/.exec(message) ?? [];
  if (failing && /populate resolver cache|error using catalogsource/.test(message)) {
    const catalogs = commands.kubectl(undefined, "get", "catalogsources.operators.coreos.com", "-A");
    return [
      `One catalog that gives no answer stops all resolution. Fix or remove ${failing}/${inNamespace}:`,
      catalogs,
    ];
  }
  if (/no operators found/.test(message)) {
    const offered = commands.kubectl(
      namespace,
      "describe",
      `packagemanifest/${stringAt(subscription, "spec", "name")}`,
    );
    return [
      "Name a package, channel and startingCSV that the catalog has:",
      offered,
      commands.on("edit", subscription),
    ];
  }
  return [
    "Change or remove the Subscription whose requirement cannot be met:",
    commands.kubectl(namespace, "get", "subscriptions.operators.coreos.com"),
  ];
}

const ofResolution: Explainer = async (context, subscription) => {
  const failure = conditionOf(subscription, "ResolutionFailed", "True");
  return (
    failure && {
      cause: "OLM cannot resolve it, which blocks every Subscription in its namespace",
      evidence: [explain(failure)],
      remedy: resolutionAdvice(context, subscription, failure.message),
    }
  );
};

const ofUnpacking: Explainer = async (context, subscription) => {
  const failure = conditionOf(subscription, "BundleUnpackFailed", "True");
  const jobs = context.commands.kubectl(stringAt(subscription, "spec", "sourceNamespace"), "get", "jobs");
  return (
    failure && {
      cause: "its bundle could not be unpacked, and OLM does not retry",
      evidence: [explain(failure)],
      remedy: [
        "See that the bundle's image can be pulled. Then delete the failed Job, and the ConfigMap of the same name:",
        jobs,
      ],
    }
  );
};

const ofLostParts: Explainer = async (context, subscription) => {
  const [installed, current] = [statusText(subscription, "installedCSV"), statusText(subscription, "currentCSV")];
  const noPlan = conditionOf(subscription, "InstallPlanMissing", "True");
  const remedy = reinstallAdvice(context, subscription, [current, installed]);
  // An old plan is often tidied away, which is harmless once it has done its work.
  if (noPlan && installed !== current)
    return { cause: `its InstallPlan is gone, so ${current} is never installed`, evidence: [explain(noPlan)], remedy };
  if (!installed || installed !== current) return undefined;
  const csv = await context.cluster.get({ ...CSV, namespace: subscription.metadata.namespace, name: installed });
  return csv
    ? undefined
    : {
        cause: `${installed} is gone, and OLM does not install it again`,
        evidence: [`status.installedCSV is ${installed}`],
        remedy,
      };
};

const ofSilence: Explainer = async (context, subscription) => {
  if (statusText(subscription, "currentCSV") || statusText(subscription, "state")) return undefined;
  if (!context.isOverdue(subscription, subscription.metadata.creationTimestamp, 2 * LONG)) return undefined;
  return {
    cause: "OLM has chosen no version for it",
    evidence: [
      conditionOf(subscription, "BundleUnpacking", "True")
        ? "its bundle is still being unpacked"
        : "its status names none",
    ],
    remedy: [
      "See that OLM's catalog operator runs:",
      context.commands.kubectl(undefined, "get", "pods", "-A", "-l", "app=catalog-operator"),
    ],
  };
};

async function problemOf(
  context: DoctorContext,
  subscription: KubeObject,
  isUngrouped: boolean,
): Promise<(Problem & { object: KubeObject })[]> {
  for (const explainer of [ofCatalog, ofResolution, ofUnpacking, ofLostParts, ...(isUngrouped ? [] : [ofSilence])]) {
    const explanation = await explainer(context, subscription);
    if (!explanation) continue;
    if (!context.isOverdue(subscription, subscription.metadata.creationTimestamp, BRIEF)) return [];
    return [{ rule: "subscription-stuck", severity: "error", object: subscription, ...explanation }];
  }
  return [];
}

export const subscriptionStuck: Diagnosis = async (context, earlier) => {
  const ungrouped = ungroupedNamespaces(earlier);
  const subscriptions = (await olmObjects(context, SUBSCRIPTION)) ?? [];
  const problems = await Promise.all(
    subscriptions.map((each) => problemOf(context, each, ungrouped.has(each.metadata.namespace ?? ""))),
  );
  // OLM writes one failure on all of a namespace's Subscriptions. The one that the message names is at fault.
  const isNamed = ({ object, evidence }: Problem): number =>
    Number(`${evidence.join(" ").replaceAll(",", " ")} `.includes(`subscription ${refOf(object).name} `));
  const sorted = problems.flat().sort((a, b) => isNamed(b) - isNamed(a));
  const same = groupBy(sorted, ({ object, cause }) => `${object.metadata.namespace} ${cause}`);
  return [...same.values()].map(([problem, ...others]) => ({
    ...problem,
    evidence: [
      ...problem.evidence,
      others.length > 0 ? `it also holds up ${listed(others.map(({ object }) => nameOf(object)))}` : undefined,
    ],
  }));
};
