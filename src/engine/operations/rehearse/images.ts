import { existsSync } from "node:fs";
import { containersIn } from "../../../core/checks/workloads.js";
import { hookOf, hookPhasesOf } from "../../../core/k8s/hooks.js";
import { DAEMON_SET, DEPLOYMENT, isKind, JOB, STATEFUL_SET } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { nameOf } from "../../../core/k8s/object.js";
import { isWorkload } from "../../../core/k8s/workload.js";
import { InputError, listed } from "../../../core/primitives/index.js";
import { stringsAt } from "../../../core/primitives/json.js";
import { hasOwnRoles, imagesOf, operatorsAmong } from "../../../core/rehearsal/workloads.js";
import type { NotChecked } from "../../../core/release/finding.js";
import type { Release } from "../../../core/release/release.js";
import type { UnpackedImage } from "../../../io/oci/image-cache.js";
import { ImageCache } from "../../../io/oci/image-cache.js";
import { PullError } from "../../../io/oci/pull-error.js";
import { loadImage, pullImage } from "../../../io/oci/unpack.js";
import type { EvidenceOptions, LocalImage } from "../evidence.js";
import { standsFor } from "../evidence.js";

/** Whose pods run in a copy. */
export interface Cast {
  /** The long-running workloads of each version. */
  old: KubeObject[];
  next: KubeObject[];
  /** Those and the Jobs, the new version's first. */
  running: KubeObject[];
  notChecked: NotChecked[];
}

/** `related` holds objects outside the release that give it roles or call it. */
export type ChooseCast = (installation: readonly KubeObject[], related: readonly KubeObject[]) => Cast;

type ImageOptions = Pick<EvidenceOptions, "images" | "pullImages" | "env" | "signal">;

function localOf(image: string, { images = [] }: ImageOptions): LocalImage | undefined {
  return images.findLast((local) => standsFor(local, image));
}

/** A mistyped image would be pulled instead, or leave its pod simulated. */
function refuseUnused(workloads: readonly KubeObject[], { images = [] }: ImageOptions): void {
  const used = [...new Set(workloads.flatMap(imagesOf))];
  for (const local of images) {
    const flag = `--image ${local.image}=${local.path}`;
    if (!used.some((image) => standsFor(local, image)))
      throw new InputError(`${flag}: neither version runs this image. They run ${listed(used, 10) || "none"}`);
    if (!existsSync(local.path)) throw new InputError(`${flag}: ${local.path} does not exist`);
  }
}

/**
 * The operators must run. So does any other workload whose images were all given, and a Job that has roles and whose
 * images can be had, such as one that makes a webhook's certificate.
 */
export function castChooser({ manifests }: Release, options: ImageOptions): ChooseCast {
  const wanted = manifests.map(({ object }) => object);
  const isGiven = (workload: KubeObject): boolean => imagesOf(workload).every((image) => localOf(image, options));
  const serversIn = (objects: readonly KubeObject[], related: readonly KubeObject[]): KubeObject[] => {
    const operators = operatorsAmong(objects, related);
    return objects.filter(
      (object) =>
        operators.includes(object) || (isKind(object, DEPLOYMENT, STATEFUL_SET, DAEMON_SET) && isGiven(object)),
    );
  };
  return (installation, related) => {
    refuseUnused([...installation, ...wanted], options);
    const [old, next] = [serversIn(installation, related), serversIn(wanted, related)];
    if (next.length === 0)
      throw new InputError(
        "the new version has no Deployment, StatefulSet or DaemonSet, so there is no operator to rehearse",
      );
    const missing = [...new Set([...old, ...next].flatMap(imagesOf))].filter((image) => !localOf(image, options));
    if (missing.length > 0 && !options.pullImages)
      throw new InputError(
        `a rehearsal runs ${listed(missing, 10)}. Pass --pull-images, or --image IMAGE=PATH for each`,
      );
    // A Job that the cluster has is over.
    const jobs = [...wanted, ...installation].filter((object) => isKind(object, JOB) && !object.metadata.uid);
    const real = jobs.filter(
      (job) => (options.pullImages || isGiven(job)) && hasOwnRoles(job, [...related, ...installation, ...wanted]),
    );
    const running = [...next, ...old, ...real];
    const isUsed = (object: KubeObject): boolean => !hookOf(object) || hookPhasesOf(object, "upgrade").length > 0;
    const simulated = [
      ...new Set(
        wanted.filter((object) => isWorkload(object) && isUsed(object) && !running.includes(object)).map(nameOf),
      ),
    ];
    const gap = {
      what: `what the code of ${listed(simulated, 5)} does`,
      why: "only the operator's pods run in the copy, and the others are simulated",
    };
    return { old, next, running, notChecked: simulated.length > 0 ? [gap] : [] };
  };
}

/** Pulls or unpacks the images of these workloads. They stay in the cache until it is released. */
export async function provideImages(
  workloads: readonly KubeObject[],
  cache: ImageCache,
  options: ImageOptions & { onNotice?: (text: string) => void },
): Promise<Map<string, UnpackedImage>> {
  const { env, signal } = options;
  const images = new Map<string, UnpackedImage>();
  for (const image of new Set(workloads.flatMap(imagesOf))) {
    const local = localOf(image, options);
    if (!local) options.onNotice?.(`Pulling ${image}.`);
    const unpacked = await (local
      ? loadImage(image, local.path, cache, { env, signal })
      : pullImage(image, cache, { env, signal })
    ).catch((error: unknown) => {
      throw local && error instanceof PullError ? new InputError(error.message) : error;
    });
    images.set(image, unpacked);
  }
  for (const { name, image, spec } of workloads.flatMap((workload) => containersIn(workload))) {
    const { entrypoint = [], command = [] } = images.get(image)?.config ?? {};
    if (entrypoint.length + command.length + stringsAt(spec, "command").length === 0)
      throw new InputError(
        `nothing says what the container ${name} runs: it has no command, and ${image} no entrypoint. A root file system has none, so give an OCI layout or an archive`,
      );
  }
  return images;
}
