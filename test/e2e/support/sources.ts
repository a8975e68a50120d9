import { bundleOf } from "../../../examples/packaging/bundle.js";
import { GROUP } from "../../../examples/packaging/crd.js";
import { manifestsOf } from "../../../examples/packaging/manifests.js";
import type { Release } from "../../../examples/packaging/release.js";
import type { Site } from "./site.js";

export interface SourceOptions {
  /** Manifests unless given. */
  as?: "manifests" | "bundle";
  /** Another image for the operator, with all else unchanged. */
  image?: string;
  /** Changes the spec of the operator's Deployment in place. */
  edit?: (spec: any) => void;
  /** More objects for the release. */
  extra?: object[];
}

/** Writes a release for the site, and returns the folder for `pawl apply` or `kubectl apply -f`. */
export function writeSource(site: Site, shipped: Release, options: SourceOptions = {}): string {
  const { as = "manifests", image = shipped.image, edit, extra = [] } = options;
  const release = { ...shipped, image };
  const localised = <T>(value: T): T => JSON.parse(JSON.stringify(value).replaceAll(GROUP, site.group));
  const adjust = (spec: any) => {
    spec.template.spec.containers[0].env.push({ name: "API_GROUP", value: site.group });
    edit?.(spec);
  };
  if (as === "manifests") {
    const objects = localised(manifestsOf(release, site.namespace));
    adjust(objects.find(({ kind }) => kind === "Deployment")?.spec);
    return site.write({ "manifests.yaml": [...objects, ...extra] });
  }
  const files: [string, any][] = Object.entries(localised(bundleOf(release)));
  adjust(files.find(([, { kind }]) => kind === "ClusterServiceVersion")?.[1].spec.install.spec.deployments[0].spec);
  const extras = extra.map((object, index) => [`manifests/extra-${index}.yaml`, object]);
  return site.write(Object.fromEntries([...files, ...extras].map(([path, document]) => [path, [document]])));
}
