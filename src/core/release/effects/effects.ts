import { type KubeObject, keyOf, type Ref } from "../../k8s/object.js";
import { releasedAddresses } from "./addresses.js";
import { Cascade, cascades } from "./cascade.js";
import type { Changes, Effect, Related } from "./effect.js";
import { neededSecrets } from "./needed-secrets.js";
import { regenerations } from "./regeneration.js";
import { scaleDowns } from "./scale-down.js";
import { strandings } from "./stranding.js";
import { usages } from "./usage.js";
import { Claims } from "./volumes.js";

/** What these changes would make Kubernetes delete, strand or replace. Every operation is checked by this alone. */
export function effectsOf(changes: Changes, related: Related): Effect[] {
  const [known, cascade] = [new Claims(related), new Cascade(changes, related)];
  const liveOf = (ref: Ref): KubeObject | undefined =>
    [...changes.written.flatMap(({ live }) => live ?? []), ...related.objects].find(
      (each) => keyOf(each) === keyOf(ref),
    );
  return [
    ...cascades(changes, related, cascade),
    ...scaleDowns(changes, liveOf, known),
    ...strandings(changes, known, cascade),
    ...regenerations(changes, related, known),
    ...usages(changes, related, known, cascade),
    ...releasedAddresses(changes),
    ...neededSecrets(changes, related, known, cascade),
  ];
}
