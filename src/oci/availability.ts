import type { ImageAvailability } from "../model/image.js";
import type { PullOptions } from "./options.js";

/** Whether the image can be pulled now. Downloads no layer, and throws only when aborted. */
export function imageAvailability(image: string, _options: PullOptions = {}): Promise<ImageAvailability> {
  return Promise.resolve({ state: "unknown", reason: `the registry of ${image} was not asked` });
}
