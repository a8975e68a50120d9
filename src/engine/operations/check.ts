import type { Upgrade } from "../../core/checks/rule.js";
import { runChecks } from "../../core/checks/run-checks.js";
import { withoutSkippedCrds } from "../../core/checks/skipped-crds.js";
import { CRD, isKind } from "../../core/k8s/kinds.js";
import { isKubeVersion } from "../../core/k8s/kube-version.js";
import { keyOf } from "../../core/k8s/object.js";
import { formatOrigin, InputError } from "../../core/primitives/index.js";
import type { CheckResult, Finding } from "../../core/release/finding.js";
import type { CheckReport, Installation } from "../../core/release/installation.js";
import { type Manifest, type Release, type ReleaseId, releaseRef } from "../../core/release/release.js";
import type { DetailOptions } from "../../core/release/reports/details.js";
import type { UpgradeScene } from "../../inputs/installers/installer.js";
import type { Source } from "../../inputs/sources/source.js";
import type { CallOptions } from "../../io/kube/cluster.js";
import { validateReleaseId } from "../ledger/names.js";
import { apisIn, offlineFacts } from "../observe/offline.js";
import { detailsIfAsked, type RuleOptions } from "./assess.js";
import { evidenceFor } from "./evidence.js";
import { inCommonMode } from "./install-mode.js";
import { chooseInstaller } from "./installer-choice.js";
import { renderRelease } from "./render.js";
import { withFindings } from "./values/choose-values.js";
import { valueFindings } from "./values/value-findings.js";

const UNNAMED_RELEASE = "release";

export interface CommonOptions extends RuleOptions, CallOptions, DetailOptions {
  /** The release's name. Against a cluster it is inferred unless given. */
  release?: string;
  namespace?: string;
  /** The Kubernetes version that the new release is to run on, such as `1.34`. A cluster's own unless given. */
  kubeVersion?: string;
  /** Whose upgrade to judge, such as `helm` or `flux`. Unless given, the release's own installer, and offline pawl. */
  installer?: string;
}

export interface OfflineCheckOptions extends CommonOptions {
  /** What exists, as `readObjects` gives it. Without it, the old bundle's examples stand in. */
  objects?: readonly Manifest[];
  /** A new chart that was given no values gets the old one's, as in `helm upgrade`. */
  inheritsValues?: boolean;
}

/** What a repository or a scan knows of an installation, and a source does not. */
export interface Known extends Pick<UpgradeScene, "declared" | "previous" | "uninstalls"> {
  /** Against a cluster, it is then not searched for. */
  installation?: Installation;
  /** Offline, the old version's name and namespace, if they differ. */
  formerId?: ReleaseId;
}

export interface Checked {
  report: CheckReport;
  /** Absent if the new version did not render. */
  upgrade?: Pick<Upgrade, "release" | "facts"> & { source: Source };
}

export function assumedId({ release, namespace }: CommonOptions, defaultNamespace: string): ReleaseId {
  const id = { name: release ?? UNNAMED_RELEASE, namespace: namespace ?? defaultNamespace };
  validateReleaseId(id);
  return id;
}

export function validateKubeVersion(text: string | undefined): void {
  if (text !== undefined && !isKubeVersion(text)) {
    throw new InputError(`"${text}" is not a Kubernetes version; give one such as 1.34 or v1.34.3`);
  }
}

export function withoutGeneratedKeys(release: Release): Release {
  const manifests = release.manifests.map((manifest) => ({ ...manifest, generatedKeys: undefined }));
  return { ...release, manifests, notChecked: [] };
}

/** A chart that does not render is what the check found, and no fault of its input. */
export function renderFailure(error: unknown, id: ReleaseId, { waivers }: RuleOptions): CheckResult {
  if (!(error instanceof InputError) || error.code !== "render-failed") throw error;
  const { origin } = error;
  const finding: Finding = {
    rule: "render-failed",
    severity: "error",
    object: releaseRef(id),
    ...(origin && { origin }),
    message: origin ? error.message.slice(`${formatOrigin(origin)}: `.length) : error.message,
    remedy: "Compare your values with the new chart's values.yaml and its upgrade notes, and correct them.",
  };
  const notChecked = [{ what: "the new version's objects", why: "the chart did not render" }];
  return withFindings({ verdict: "pass", findings: [], notChecked }, [finding], waivers);
}

/** `checkOffline`, with the upgrade that it judged. */
export async function examineOffline(
  from: Source,
  next: Source,
  options: OfflineCheckOptions = {},
  { formerId, declared, uninstalls }: Known = {},
): Promise<Checked> {
  const inherits = next.chart?.mode === "reuse" || (next.chart?.mode === "inherit" && options.inheritsValues);
  const to = from.chart && next.chart && inherits ? next.chart.over(from.chart.values) : next;
  const { kubeVersion, objects, signal } = options;
  validateKubeVersion(kubeVersion);
  const id = assumedId(options, "default");
  const rendering = { id, kubeVersion, apiVersions: apisIn(objects), signal };
  const previous = await renderRelease(from, { ...rendering, id: formerId ?? id, isUpgrade: false });
  const scene = { id, kind: to.kind, previous, declared, uninstalls };
  const { method, ...choice } = await chooseInstaller(options.installer, undefined, scene);
  // The old version's CRDs are served by now.
  const apiVersions = [
    ...rendering.apiVersions,
    ...apisIn(previous.manifests.filter(({ object }) => isKind(object, CRD))),
  ];
  const asUpgrade = { ...rendering, apiVersions, isUpgrade: true, revision: 2, method };
  const rendered = await renderRelease(to, asUpgrade).catch((error: unknown) => renderFailure(error, id, options));
  if ("verdict" in rendered) return { report: { ...rendered, ...choice } };
  const known = new Map([...previous.manifests, ...(objects ?? [])].map(({ object }) => [keyOf(object), object]));
  // Applying the same chart with the same values again keeps what it has generated.
  const whole = to.kind === "helm" && from.digest === to.digest && !method ? withoutGeneratedKeys(rendered) : rendered;
  const { release, skippedCrds } = withoutSkippedCrds(whole, method, (key) => known.get(key), previous.manifests);
  const facts = { ...offlineFacts(previous, release, { id, kubeVersion, objects }), method, skippedCrds };
  const evidence = await evidenceFor(release, facts, options);
  const upgrade = { release, facts, evidence, options: { ...options, installs: false } };
  const result = await runChecks(upgrade, options.waivers);
  const aboutValues = from.chart
    ? await valueFindings(to, { values: from.chart.values, chart: from.chart }, asUpgrade)
    : [];
  const report = {
    ...withFindings(result, aboutValues, options.waivers),
    ...choice,
    ...(release.chartNotes && { notes: release.chartNotes }),
    ...(await detailsIfAsked(upgrade, result, options)),
  };
  return { report, upgrade: { release, facts, source: to } };
}

/** What upgrading from one source to another would break. Needs no cluster. */
export async function checkOffline(from: Source, to: Source, options: OfflineCheckOptions = {}): Promise<CheckReport> {
  return (await examineOffline(...inCommonMode(from, to), options)).report;
}
