import { type KubeObject, keyOf, refOf } from "../../k8s/object.js";
import { type OperatingSystem, operatingSystemsOf } from "../../k8s/operating-system.js";
import { isWorkload, podSpecOf } from "../../k8s/workload.js";
import type { NotChecked } from "../../release/finding.js";
import { type Found, placeOf, type Rule, type Upgrade } from "../rule.js";
import { type Container, containersIn, prunedBy, replacesPods, writtenWorkloads } from "../workloads.js";

/** An image, and the finding that its absence would be. */
interface Use {
  image: string;
  systems: readonly OperatingSystem[];
  finding: (reason: string) => Found;
}

function pulledIn(workload: KubeObject): Container[] {
  return containersIn(workload).filter(({ image, spec }) => image !== "" && spec.imagePullPolicy !== "Never");
}

function usesIn(upgrade: Upgrade): { arriving: Use[]; leaving: Use[] } {
  const { facts } = upgrade;
  const replaced = writtenWorkloads(upgrade).filter((manifest) => replacesPods(manifest, facts));
  const arriving = replaced.flatMap((manifest) =>
    pulledIn(manifest.object).map(
      ({ image, path }): Use => ({
        image,
        systems: operatingSystemsOf(podSpecOf(manifest.object)),
        finding: (reason) => ({
          severity: "error",
          ...placeOf(manifest, [...path, "image"]),
          message: `its new pods need ${image}, which cannot be pulled: ${reason}`,
          remedy: "Correct the image's name or tag, or point it at a registry that has it.",
        }),
      }),
    ),
  );
  const old = [
    ...replaced.flatMap(({ object }) => facts.live.get(keyOf(object)) ?? []),
    ...prunedBy(upgrade).filter(isWorkload),
  ];
  const leaving = old.flatMap((workload) =>
    pulledIn(workload)
      .filter(({ image }) => !arriving.some((use) => use.image === image))
      .map(
        ({ image }): Use => ({
          image,
          systems: operatingSystemsOf(podSpecOf(workload)),
          // The upgrade itself does not need it, and is often the cure for a retired image.
          finding: (reason) => ({
            severity: "warning",
            object: refOf(workload),
            message: `a rollback needs ${image}, which can no longer be pulled: ${reason}`,
            remedy: "To keep a way back, copy the image from a node or a mirror to a registry of your own.",
          }),
        }),
      ),
  );
  return { arriving, leaving };
}

export const imageUnavailable: Rule = {
  name: "image-unavailable",
  summary: "A new image, or an old one that a rollback needs, that cannot be pulled",
  async *check(upgrade): AsyncIterable<Found | NotChecked> {
    const { arriving, leaving } = usesIn(upgrade);
    const uses = [...arriving, ...leaving];
    const images = [...new Set(uses.map(({ image }) => image))];
    const availabilityOf = upgrade.evidence?.availabilityOf;
    if (!availabilityOf) {
      if (images.length > 0) yield { what: "whether the images can be pulled", why: "pass --pull-images" };
      return;
    }
    const judged = await Promise.all(
      uses.map(async (use) => ({
        use,
        answers: await Promise.all(use.systems.map((system) => availabilityOf(use.image, system))),
      })),
    );
    const unknown = new Set<string>();
    for (const { use, answers } of judged) {
      const answer =
        answers.find(({ state }) => state === "available") ??
        answers.find(({ state }) => state === "unknown") ??
        answers[0];
      if (answer?.state === "unavailable") yield use.finding(answer.reason);
      if (answer?.state !== "unknown" || unknown.has(use.image)) continue;
      unknown.add(use.image);
      yield { what: `whether ${use.image} can be pulled`, why: answer.reason };
    }
  },
};
