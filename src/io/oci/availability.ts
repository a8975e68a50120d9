import { type ImageAvailability, parseImage } from "../../core/k8s/image.js";
import { InputError } from "../../core/primitives/index.js";
import { fetchManifest } from "./manifest.js";
import type { PullOptions } from "./options.js";
import { PullError } from "./pull-error.js";
import { Repository } from "./repository.js";

/** Whether the image can be pulled now. Downloads no layer, and throws only when aborted. */
export async function imageAvailability(image: string, options: PullOptions = {}): Promise<ImageAvailability> {
  try {
    const ref = parseImage(image);
    const repository = new Repository(ref, options);
    const { digest, config, layers } = await fetchManifest(repository, ref, options.platform);
    // A half-finished mirror, or a registry's garbage collection, leaves manifests whose blobs are gone.
    for (const blob of new Set([config, ...layers.filter((layer) => !layer.foreign)].map((part) => part.digest))) {
      await repository.ask(`blobs/${blob}`, { method: "HEAD", headers: {} }, () => Promise.resolve());
    }
    return { state: "available", digest };
  } catch (error) {
    if (error instanceof InputError) return { state: "unavailable", reason: error.message };
    if (!(error instanceof PullError)) throw error;
    const certain = error.failure === "absent" || error.failure === "corrupt";
    return { state: certain ? "unavailable" : "unknown", reason: error.message };
  }
}
