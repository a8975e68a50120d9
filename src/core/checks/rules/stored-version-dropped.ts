import { storageVersionOf } from "../../k8s/crd.js";
import { CRD, isKind } from "../../k8s/kinds.js";
import { keyOf } from "../../k8s/object.js";
import { advice, CONVERT, listed, REPAIR } from "../../primitives/index.js";
import { remedyOf } from "../../release/finding.js";
import { crdChanges, droppedStoredVersions, versionNamed } from "../crd-changes.js";
import { placeOf, type Rule } from "../rule.js";

export const storedVersionDropped: Rule = {
  name: "stored-version-dropped",
  summary: "A version in which objects are or were stored leaves the CRD",
  *check(upgrade) {
    const unsure: string[] = [];
    for (const change of crdChanges(upgrade)) {
      const { manifest, before, after } = change;
      const dropped = droppedStoredVersions(change);
      for (const version of dropped) {
        const role =
          version === storageVersionOf(before) ? "is the storage version now" : "is in status.storedVersions";
        yield {
          severity: "error",
          ...placeOf(manifest, ["spec", "versions"]),
          message: `drops ${version}, which ${role}, so the server will refuse the CRD`,
          ...remedyOf([
            ...advice`Use ${REPAIR}, and ${CONVERT} if fields move between the versions. By hand: go through a CRD `,
            `that has both and stores ${storageVersionOf(after)}, rewrite every object, and remove ${version} from `,
            "status.storedVersions. Do not delete the CRD: that deletes its objects.",
          ]),
          repairCost: `every object is rewritten as ${storageVersionOf(after)}, and the operator may be stopped meanwhile`,
        };
      }
      if (before.storedVersions.length > 0) continue;
      const others = before.versions.filter(({ name }) => !versionNamed(after, name) && !dropped.includes(name));
      unsure.push(...others.map(({ name }) => `${name} of ${before.name}`));
    }
    if (unsure.length > 0) {
      yield {
        what: `whether an earlier release stored objects in ${listed(unsure)}`,
        why: "only a cluster's CRD has status.storedVersions; include the CRDs in --objects",
      };
    }
    for (const { object } of upgrade.release.manifests) {
      const why = isKind(object, CRD) && upgrade.facts.unreadable.get(keyOf(object));
      if (why) yield { what: `the stored versions and existing objects of ${object.metadata.name}`, why };
    }
  },
};
