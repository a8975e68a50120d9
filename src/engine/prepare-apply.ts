import { surveyObjects } from "../kube/survey.js";
import type { Ledger } from "../ledger/ledger.js";
import type { RevisionRecord } from "../ledger/record.js";
import { InputError } from "../model/errors.js";
import { isKind, NAMESPACE, SERVICE_ACCOUNT } from "../model/kinds.js";
import { refOf } from "../model/object.js";
import type { Release } from "../model/release.js";
import type { Reader } from "../rollout/reading.js";
import type { Source } from "../sources/source.js";
import {
  type Intention,
  isNeedless,
  type PlanChoices,
  type PreparedRelease,
  prepareResumption,
  prepareRevision,
} from "./prepare.js";
import { renderRelease } from "./render.js";

export function validateChoices({ repair, convert }: PlanChoices): void {
  if (convert && !repair) throw new InputError("--convert maps objects during a repair, so it needs --repair");
}

async function isPartlyThere({ cluster, signal }: Reader, { manifests }: Release): Promise<boolean> {
  const refs = manifests.map(({ object }) => refOf(object)).filter((ref) => !isKind(ref, NAMESPACE, SERVICE_ACCOUNT));
  return (await surveyObjects(cluster, refs, { apis: await cluster.discover({ signal }), signal })).found.size > 0;
}

function isInstalled(revisions: readonly RevisionRecord[]): boolean {
  if (revisions.at(-1)?.operation === "uninstall") return false;
  return revisions.some(({ state, operation }) => state === "succeeded" || operation === "upgrade");
}

/** Taking over what another installer made is an upgrade, to a chart and to its hooks. */
async function renderFor(
  reader: Reader,
  ledger: Ledger,
  source: Source,
  { adopt }: PlanChoices,
): Promise<Pick<Intention, "release" | "operation">> {
  const render = (isUpgrade: boolean): Promise<Release> =>
    renderRelease(source, { ...reader, id: ledger.id, isUpgrade });
  if (!isInstalled(ledger.revisions)) {
    const release = await render(false);
    if (!adopt || !(await isPartlyThere(reader, release))) return { release, operation: "install" };
  }
  return { release: await render(true), operation: "upgrade" };
}

/** Decides whether applying a source installs, upgrades, resumes or does nothing, and prepares that. */
export async function prepareApply(
  reader: Reader,
  ledger: Ledger,
  source: Source,
  choices: PlanChoices,
): Promise<PreparedRelease> {
  const latest = ledger.revisions.at(-1);
  const isSameSource = latest?.sourceDigest === source.digest;
  if (isSameSource && latest.state !== "succeeded" && ["install", "upgrade"].includes(latest.operation)) {
    const resumed = await prepareResumption(reader, ledger, latest, choices);
    if (resumed) return resumed;
  }
  const isRepeat = isSameSource && latest.state === "succeeded";
  // Damage has to show now, and not on the day of a rollback.
  if (latest) await ledger.planOf(latest, reader);
  const rendered = await renderFor(reader, ledger, source, choices);
  // The caller looked before the lock was taken, and another writer may have changed the version since.
  const applied = ledger.revisions.findLast(({ state }) => state === "succeeded");
  const staysAtVersion = choices.sameVersion && applied?.version === rendered.release.version;
  const intention = { ...rendered, sourceDigest: source.digest, runsHooks: !isRepeat && !staysAtVersion };
  // A pipeline repeats its command, mapping and all, after the migration is over.
  const prepared = await prepareRevision(
    reader,
    ledger,
    intention,
    isRepeat ? { ...choices, convert: undefined } : choices,
  );
  if (!isRepeat || !(await isNeedless(reader, prepared))) return prepared;
  return { ...prepared, needless: `${ledger.id.name} is already at ${latest.version}, and nothing was changed.` };
}
