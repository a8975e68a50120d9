import { conditionIn } from "../../../core/k8s/conditions.js";
import { parseImage } from "../../../core/k8s/image.js";
import { DEPLOYMENT, isKind } from "../../../core/k8s/kinds.js";
import { fullNameOf } from "../../../core/k8s/object.js";
import { ClusterAccessError, InputError, listed, PawlError } from "../../../core/primitives/index.js";
import type { VersionStatus } from "../../../core/release/cluster-version.js";
import type { Finding } from "../../../core/release/finding.js";
import { plan } from "../../../engine/operations/plan.js";
import type { ReleaseOptions } from "../../../engine/operations/prepare.js";
import type { Payload } from "../../../inputs/sources/payload/payload.js";
import { isDeletion, isUnmanaged } from "../../../inputs/sources/payload/selection.js";
import type { Context } from "../../../io/runtime/context.js";
import { type ConflictingController, isConflictingController } from "../conflicting-controllers.js";
import { withAnnotations } from "../options.js";
import type { Platform } from "./platform.js";
import { type Blocker, unmetPreconditions } from "./preconditions.js";
import type { Target, VersionSpec } from "./spec.js";
import type { Acceptance } from "./status.js";
import { UnverifiedError, verifyDigest } from "./verification.js";

export const ORIGINAL: ConflictingController = {
  title: "A cluster-version operator",
  names: ["cluster-version-operator"],
  label: "k8s-app",
};

const STAGES = {
  RetrievePayload: "Retrieving payload failed",
  LoadPayload: "Loading payload failed",
  VerifyPayloadVersion: "Verifying payload failed",
  PreconditionChecks: "Preconditions failed",
};

/** Unless this is waived, planning stops at a kind that nothing serves, and gives no findings for `force` to waive. */
const UNKNOWN_KINDS = { rule: "api-missing", reason: "spec.desiredUpdate.force" };

/** What `ReleaseAccepted` says when it is False. */
export class Refusal extends PawlError {
  readonly reason: keyof typeof STAGES;

  constructor(reason: keyof typeof STAGES, { version = "", image }: Omit<Target, "force">, cause: string) {
    super(`${STAGES[reason]} version=${JSON.stringify(version)} image=${JSON.stringify(image)} failure=${cause}`);
    this.reason = reason;
  }
}

/** A cluster that is out of reach says nothing about the payload. */
export function refusalFor(error: unknown, target: Omit<Target, "force">): Refusal {
  if (error instanceof Refusal) return error;
  if (!(error instanceof PawlError) || error instanceof ClusterAccessError) throw error;
  return new Refusal(error instanceof InputError ? "LoadPayload" : "RetrievePayload", target, error.message);
}

export function refuseOtherVersion(target: Target, version: string): void {
  if (target.version !== undefined && target.version !== version)
    throw new Refusal("VerifyPayloadVersion", target, `the image holds the version ${version}`);
}

export interface Request {
  target: Target;
  spec: VersionSpec;
  status: VersionStatus;
  choices: ReleaseOptions;
  blockers: readonly Blocker[];
}

/** Undefined if it is verified. */
async function whyUnverified(
  context: Context,
  platform: Platform,
  { target, spec }: Request,
): Promise<string | undefined> {
  const { digest } = parseImage(target.image);
  if (digest === undefined) return "a tag can be moved; name the image by its digest";
  try {
    await verifyDigest(context, digest, { running: await platform.runningObjects(), stores: spec.signatureStores });
    return undefined;
  } catch (error) {
    if (error instanceof UnverifiedError || error instanceof InputError) return error.message;
    throw error;
  }
}

function conflictingControllersIn({ manifests }: Payload, { unmanaged }: VersionSpec): string[] {
  return manifests
    .filter((manifest) => isKind(manifest.object, DEPLOYMENT) && !isDeletion(manifest))
    .filter(({ object }) => isConflictingController(object, ORIGINAL) && !isUnmanaged(object, { unmanaged }))
    .map(({ object }) => `it starts ${fullNameOf(object)}, beside which this controller ends`);
}

function describeFinding({ rule, object, message, remedy, remedyParts }: Finding): string {
  return `${rule} in ${fullNameOf(object)}: ${message}. ${withAnnotations(remedyParts ?? remedy, "ClusterVersion").replace(/\.$/, "")}`;
}

function riskNamedByGraph(status: VersionStatus, image: string): string[] {
  const update = status.conditionalUpdates?.find(({ release }) => release.image === image);
  const recommended = update && conditionIn(update, "Recommended");
  return recommended && recommended.status !== "True" ? [`The update is not recommended: ${recommended.message}`] : [];
}

async function evaluate(context: Context, platform: Platform, request: Request): Promise<Acceptance> {
  const { target, spec, status, choices, blockers } = request;
  const { image, force } = target;
  // Nothing of an image is parsed before it is verified.
  const unverified = await whyUnverified(context, platform, request);
  if (unverified && !force)
    throw new Refusal("RetrievePayload", target, `The update cannot be verified: ${unverified}`);
  const payload = await platform.pull(image);
  const { version, url, channels } = payload;
  refuseOtherVersion(target, version);
  const refuseUnlessForced = (faults: readonly string[]): void => {
    if (faults.length > 0 && !force) throw new Refusal("PreconditionChecks", { version, image }, listed(faults, 10));
  };
  const unmet = [...unmetPreconditions(payload, status.history, blockers), ...conflictingControllersIn(payload, spec)];
  refuseUnlessForced(unmet);
  const { source } = await platform.select(payload, spec, status.capabilities?.enabledCapabilities);
  const waivers = [...(choices.waivers ?? []), ...(force ? [UNKNOWN_KINDS] : [])];
  const { findings } = await plan(context.cluster, platform.id, source, {
    ...choices,
    waivers,
    signal: context.signal,
  });
  const errors = findings.filter(
    ({ severity, waived, waiverReason }) => (waiverReason === UNKNOWN_KINDS.reason ? waived : severity) === "error",
  );
  refuseUnlessForced(errors.map(describeFinding));
  const waived = [
    ...(unverified ? [`the update cannot be verified: ${unverified}`] : []),
    ...unmet,
    ...errors.map(describeFinding),
  ];
  const risks = [...waived.map((fault) => `Forced, though ${fault}`), ...riskNamedByGraph(status, image)];
  return {
    version,
    image,
    url,
    channels: channels.length > 0 ? channels : undefined,
    verified: unverified === undefined,
    acceptedRisks: risks.join("\n") || undefined,
    digest: image.includes("@") ? undefined : parseImage(payload.image ?? image).digest,
    waivedRules: errors.length > 0 ? [...new Set(errors.map(({ rule }) => rule))] : undefined,
  };
}

/** Verifies, loads and checks a target, and writes nothing. Rejects with a `Refusal`. */
export async function admit(context: Context, platform: Platform, request: Request): Promise<Acceptance> {
  try {
    return await evaluate(context, platform, request);
  } catch (error) {
    context.signal.throwIfAborted();
    throw refusalFor(error, request.target);
  }
}
