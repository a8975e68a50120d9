import { CRD, isKind } from "../../../core/k8s/kinds.js";
import { fullNameOf } from "../../../core/k8s/object.js";
import { ADOPT, advice, InputError, shortened } from "../../../core/primitives/index.js";
import { type Finding, fixesOf } from "../../../core/release/finding.js";
import { belongsTo } from "../../../core/release/ownership/labels.js";
import type { ReleaseId } from "../../../core/release/release.js";
import type { ReleaseOptions } from "../../../engine/operations/prepare.js";
import { readRevisions } from "../../../engine/operations/status.js";
import { INSTALLERS } from "../../../inputs/installers/index.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import { connect } from "../../../io/kube/connect.js";
import type { Context } from "../../../io/runtime/context.js";
import { withAnnotations } from "../options.js";
import type { Scope } from "./operator-group.js";

/** Runs the engine as the OperatorGroup's account, if it names one. */
export async function asInstaller<T>(
  id: ReleaseId,
  { account }: Pick<Scope, "account">,
  context: Context,
  work: (cluster: Cluster) => Promise<T>,
): Promise<T> {
  if (!account) {
    // The engine trusts a connection's discovery, and this connection is as old as the process.
    await context.cluster.discover({ refresh: true });
    return work(context.lingering);
  }
  const as = `system:serviceaccount:${id.namespace}:${account}`;
  const limited = await connect({
    ...context.cluster.access,
    as,
    asGroups: undefined,
    onWarning: (warning) => context.log.info(warning),
  });
  return work(limited).finally(() => limited.close());
}

/** Who made the release of this name, if there is one. */
export async function makerOf(id: ReleaseId, { cluster, signal }: Context): Promise<"controller" | "user" | undefined> {
  const { revisions } = await readRevisions(cluster, id, { signal });
  if (revisions.length === 0) return undefined;
  return revisions.some(({ choices }) => choices.includes("olm")) ? "controller" : "user";
}

export function errorsIn(findings: readonly Finding[]): Finding[] {
  return findings.filter(({ severity }) => severity === "error");
}

/**
 * Whether all that stands in the way is what a Subscription's user expects to be taken over: OLM's objects, CRDs
 * that were made by hand or kept by an uninstall, and hand edits of the release's own objects.
 */
async function isExpectedToAdopt(findings: readonly Finding[], id: ReleaseId, { cluster }: Context): Promise<boolean> {
  const foreign = errorsIn(findings).filter(({ rule }) => rule === "owned-elsewhere");
  for (const { object } of foreign) {
    const live = await cluster.get(object, { metadataOnly: true });
    if (!live || belongsTo(live, id)) continue;
    const { tool } = INSTALLERS.of(live);
    if (tool !== "olm" && !(isKind(live, CRD) && ["kubectl", "unknown", "pawl"].includes(tool))) return false;
  }
  return foreign.length > 0;
}

/** Plans or applies, and does so again with `adopt` if that is all that was lacking. */
export async function adoptingAsExpected<T extends { findings: readonly Finding[] }>(
  id: ReleaseId,
  choices: ReleaseOptions,
  context: Context,
  attempt: (choices: ReleaseOptions) => Promise<T>,
): Promise<T> {
  if (!choices.adopt && (await makerOf(id, context)) === "user") {
    throw new InputError(
      advice`${id.namespace} has a pawl release ${id.name} that no CSV made, and this would replace it. If it is the same operator, use ${ADOPT}.`,
    );
  }
  const first = await attempt({ ...choices, replacesOlm: true });
  const adopts = !choices.adopt && (await isExpectedToAdopt(first.findings, id, context));
  return adopts ? attempt({ ...choices, replacesOlm: true, adopt: true }) : first;
}

export function describeFinding(finding: Finding): string {
  const { severity, rule, object, path, message } = finding;
  const fix =
    severity === "info"
      ? ""
      : ` Fix: ${fixesOf(finding)
          .map((parts) => withAnnotations(parts, "Subscription"))
          .join(" ")}`;
  const who = rule === "installer-forbidden" ? " (as the OperatorGroup's account, if it names one)" : "";
  return `${severity} [${rule}] ${fullNameOf(object)}${path ? ` ${path}` : ""}${who}: ${message}.${fix}`;
}

export function describeFindings(findings: readonly Finding[]): string {
  return shortened(findings.map(describeFinding).join("\n"), 16_000);
}
