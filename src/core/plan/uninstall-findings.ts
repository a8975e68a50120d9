import { crdShape } from "../k8s/crd.js";
import { CRD, CSI_DRIVER, INGRESS_CLASS, isKind, SERVICE, STORAGE_CLASS } from "../k8s/kinds.js";
import { type KubeObject, keyOf, nameOf, type ObjectKey, refOf } from "../k8s/object.js";
import { counted, listed } from "../primitives/index.js";
import { backendsOf } from "../release/backends.js";
import { DATA_AT_STAKE, findingOf, namesBeside } from "../release/effects/findings.js";
import type { Finding } from "../release/finding.js";
import { holdsData } from "../release/retention.js";
import type { DataChoice, OwnerTree, UninstallFacts } from "../release/uninstall-facts.js";

const MAX_SHOWN = 100;
const CHOICE = "Pass --keep-data to leave it in place, or --delete-data to delete it with all that it owns.";

function cascadeOf({ owns }: OwnerTree): string {
  const claims = owns.filter(holdsData).map(nameOf);
  const others = owns.filter((object) => !holdsData(object)).map(nameOf);
  const parts = [
    claims.length > 0 && `its data is in ${listed(claims, 20)}`,
    others.length > 0 && `it owns ${listed(others, 8)}`,
  ];
  return parts.map((part) => (part ? `; ${part}` : "")).join("");
}

function holdingFinding(holding: OwnerTree, what: string, data: DataChoice | undefined): Finding {
  const { object } = holding;
  const base = { rule: DATA_AT_STAKE, object: refOf(object) };
  const cascade = cascadeOf(holding);
  if (data === undefined) return { ...base, severity: "error", message: `${what}${cascade}`, remedy: CHOICE };
  if (data === "delete") return { ...base, severity: "info", message: `will be deleted${cascade}`, remedy: "" };
  const finalizers = object.metadata.finalizers ?? [];
  if (finalizers.length === 0)
    return { ...base, severity: "info", message: `stays, with no operator${cascade}`, remedy: "" };
  return {
    ...base,
    severity: "warning",
    message: `stays, and no operator will be there to clear ${listed(finalizers)}, so deleting it will hang`,
    remedy: "Install the operator again before you delete it, or remove the finalizer yourself.",
  };
}

function bystanderFinding(object: KubeObject): Finding {
  return {
    rule: DATA_AT_STAKE,
    severity: "warning",
    object: refOf(object),
    message: `stays with its shared CRD, and deleting it will hang unless another operator clears ${listed(object.metadata.finalizers ?? [])}`,
    remedy: "If only this release's operator serves it, delete it before the uninstall.",
  };
}

/** The plan has a step to delete such a CRD, which hands it over or spares it. A dry run must not hide that. */
function sharingFindings({ live, usedByOthers }: UninstallFacts, kept: ReadonlySet<ObjectKey>): Finding[] {
  const message = "stays for as long as another release uses it";
  return [...usedByOthers]
    .flatMap((key) => (kept.has(key) ? [] : (live.get(key) ?? [])))
    .map((crd) => ({ rule: DATA_AT_STAKE, severity: "info", object: refOf(crd), message, remedy: "" }));
}

function losesConverter(crd: KubeObject, { live }: UninstallFacts, kept: ReadonlySet<ObjectKey>): boolean {
  return backendsOf(crd).some(({ backend: { namespace, name } }) => {
    const service = keyOf({ ...SERVICE, namespace, name });
    return live.has(service) && !kept.has(service);
  });
}

function* converterFindings(facts: UninstallFacts, kept: ReadonlySet<ObjectKey>): Iterable<Finding> {
  for (const [key, crd] of facts.live) {
    const stays = kept.has(key) || facts.usedByOthers.has(key);
    if (!stays || !isKind(crd, CRD) || !losesConverter(crd, facts, kept)) continue;
    const stored = listed(crdShape(crd).storedVersions);
    yield {
      rule: DATA_AT_STAKE,
      severity: "warning",
      object: refOf(crd),
      path: "spec.conversion",
      message: `stays, and its converter goes: objects can be read only in the version that they are stored in (${stored}), and deleting their namespaces may hang`,
      remedy: "Install the operator again, or set spec.conversion.strategy to None.",
    };
  }
}

function effectFindings({ effects }: UninstallFacts, kept: ReadonlySet<ObjectKey>): Finding[] {
  return effects.flatMap((effect): Finding[] => {
    if (effect.type !== "in-use") return [];
    if (!kept.has(keyOf(effect.object))) return [findingOf(effect) ?? []].flat();
    const users = namesBeside(effect.object, effect.users);
    const needsServer = isKind(effect.object, CSI_DRIVER, STORAGE_CLASS, INGRESS_CLASS);
    if (!needsServer) return [];
    return [
      {
        rule: DATA_AT_STAKE,
        severity: "warning",
        object: refOf(effect.object),
        message: `stays for ${users}, but any controller that this release runs for it goes`,
        remedy: "Install the controller again before they need it.",
      },
    ];
  });
}

/** What an uninstall would take with it or leave behind. Without a choice, any such thing is an error. */
export function uninstallFindings(
  facts: UninstallFacts,
  data: DataChoice | undefined,
  kept: ReadonlySet<ObjectKey>,
): Finding[] {
  const { foreign, shippedOwners, unknowns } = facts;
  const all = [
    ...foreign.map((holding) => ({ holding, what: "the release did not ship it" })),
    ...shippedOwners.map((holding) => ({ holding, what: "deleting it would delete data" })),
  ];
  const findings = all.slice(0, MAX_SHOWN).map(({ holding, what }) => holdingFinding(holding, what, data));
  const last = findings.at(-1);
  if (last && all.length > MAX_SHOWN)
    last.message += `. The same goes for ${counted(all.length - MAX_SHOWN, "more object")}`;
  const unknown = unknowns.map(
    ({ object, reason }): Finding => ({
      rule: DATA_AT_STAKE,
      severity: "error",
      object,
      message: `pawl cannot tell what deleting it would lose: ${reason}`,
      remedy: "Run the uninstall as a user who may read it and list its objects, or fix what the server names.",
    }),
  );
  findings.unshift(...effectFindings(facts, kept));
  if (data === undefined && all.length > 0) return [...unknown, ...findings];
  const bystanders = facts.bystanders.slice(0, MAX_SHOWN).map(bystanderFinding);
  return [...unknown, ...findings, ...sharingFindings(facts, kept), ...bystanders, ...converterFindings(facts, kept)];
}
