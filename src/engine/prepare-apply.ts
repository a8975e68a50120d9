import { surveyMetadata } from "../kube/survey.js";
import type { Ledger } from "../ledger/ledger.js";
import { InputError } from "../model/errors.js";
import { isKind, NAMESPACE, SERVICE_ACCOUNT } from "../model/kinds.js";
import { refOf } from "../model/object.js";
import type { Release } from "../model/release.js";
import { writesNothing } from "../plan/plan-release.js";
import { isAtRest } from "../rollout/at-rest.js";
import type { Reader } from "../rollout/reading.js";
import type { Source } from "../sources/source.js";
import { type PlanChoices, type PreparedRelease, prepareResumption, prepareRevision } from "./prepare.js";
import { renderRelease } from "./render.js";

export function validateChoices({ repair, convert }: PlanChoices): void {
  if (convert && !repair) throw new InputError("--convert maps objects during a repair, so it needs --repair");
}

async function isPartlyThere({ cluster, signal }: Reader, { manifests }: Release): Promise<boolean> {
  const refs = manifests.map(({ object }) => refOf(object)).filter((ref) => !isKind(ref, NAMESPACE, SERVICE_ACCOUNT));
  return (await surveyMetadata(cluster, refs, { apis: await cluster.discover({ signal }), signal })).found.size > 0;
}

/** Decides whether applying a source installs, upgrades, resumes or does nothing, and prepares that. */
export async function prepareApply(
  reader: Reader,
  ledger: Ledger,
  source: Source,
  choices: PlanChoices,
): Promise<PreparedRelease> {
  const { id, record } = ledger;
  const revisions = record?.erasing ? [] : (record?.revisions ?? []);
  const latest = revisions.at(-1);
  const isSameSource = latest?.sourceDigest === source.digest;
  if (isSameSource && latest.state !== "succeeded" && ["install", "upgrade"].includes(latest.operation)) {
    const resumed = await prepareResumption(reader, ledger, latest, choices);
    if (resumed) return resumed;
  }
  const isRepeat = isSameSource && latest.state === "succeeded";
  // Damage has to show now, and not on the day of a rollback.
  if (latest) await ledger.planOf(latest, reader);
  const render = (isUpgrade: boolean): Promise<Release> => renderRelease(source, { ...reader, id, isUpgrade });
  let isUpgrade =
    latest?.operation !== "uninstall" &&
    revisions.some(({ state, operation }) => state === "succeeded" || operation === "upgrade");
  let release = await render(isUpgrade);
  if (!isUpgrade && choices.adopt && (await isPartlyThere(reader, release))) release = await render((isUpgrade = true));
  const intention = {
    release,
    operation: isUpgrade ? ("upgrade" as const) : ("install" as const),
    sourceDigest: source.digest,
    runsHooks: !isRepeat,
  };
  // A pipeline repeats its command, mapping and all, after the migration is over.
  const prepared = await prepareRevision(
    reader,
    ledger,
    intention,
    isRepeat ? { ...choices, convert: undefined } : choices,
  );
  const { plan, seen } = prepared.work;
  const isDone = isRepeat && writesNothing(plan) && (await isAtRest(reader, plan, seen));
  return isDone
    ? { ...prepared, needless: `${id.name} is already at ${latest.version}, and nothing was changed.` }
    : prepared;
}
