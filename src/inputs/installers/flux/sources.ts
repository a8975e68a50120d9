import * as fs from "node:fs";
import { dirname, join, relative } from "node:path";
import type { KubeObject } from "../../../core/k8s/object.js";
import { InputError } from "../../../core/primitives/index.js";
import { objectsAt, stringAt } from "../../../core/primitives/json.js";
import type { Checkout, Site } from "../../gitops/declaration.js";
import { Tree } from "../../gitops/tree.js";
import { withImage } from "../../sources/input/image.js";
import type { Find } from "./objects.js";
import { originOfImage, SOURCE_API } from "./objects.js";

/** A source's files. One that is not declared, or that Flux was bootstrapped with, is the repository itself. */
export async function checkOutSource(source: KubeObject | undefined, path: string, site: Site): Promise<Checkout> {
  if (!source || source.metadata.name === "flux-system") return site.checkOut({ path });
  if (source.kind === "ExternalArtifact") return assembleArtifact(source, site);
  if (source.kind === "OCIRepository") return checkOutImage(source, site);
  if (source.kind !== "GitRepository") throw new InputError(`its source is a ${source.kind}, which pawl does not read`);
  const [commit, name, range, tag, branch] = ["commit", "name", "semver", "tag", "branch"].map((key) =>
    stringAt(source, "spec", "ref", key),
  );
  const pinned = commit ?? (name?.startsWith("refs/tags/") ? name : undefined) ?? (range ? { range } : tag);
  return site.checkOut({ url: stringAt(source, "spec", "url"), branch: name ?? branch, pinned, path });
}

function checkOutImage(source: KubeObject, site: Site): Checkout {
  const { repository, chart, version, pin } = originOfImage(source);
  const location = `${repository}/${chart}${pin ?? ""}`;
  const open = (): Promise<Tree> =>
    withImage(location, { ...site.options, chartVersion: pin ? undefined : version }, async (image) => {
      const root = join(site.newFolder(), "files");
      for (const [path, bytes] of await image.files(["/"])) {
        fs.mkdirSync(dirname(root + path), { recursive: true });
        fs.writeFileSync(root + path, bytes);
      }
      return new Tree(root, location);
    });
  return { identity: [location, version], open };
}

/** Finds what a declaration refers to. An ArtifactGenerator's artifact stands for the ExternalArtifact that it makes. */
export function finderFor(site: Site, scope: string): Find {
  return (kind, name, namespace) => {
    if (kind !== "ExternalArtifact") return site.find(kind, name, namespace, scope);
    const artifact = site
      .findAll("ArtifactGenerator", scope)
      .flatMap((generator) => objectsAt(generator, "spec", "artifacts"))
      .find((each) => each.name === name);
    return artifact && { apiVersion: SOURCE_API, kind, metadata: { name }, spec: artifact };
  };
}

/** Copies whole folders and single files of the repository itself, which is what generators are mostly for. */
function assembleArtifact(artifact: KubeObject, site: Site): Checkout {
  const root = site.newFolder();
  const originals = new Map<string, string>();
  const tree = new Tree(root, "", originals);
  for (const copy of objectsAt(artifact, "spec", "copy")) {
    const [from = "", to = ""] = ["from", "to"].map((key) => stringAt(copy, key)?.replace(/^@[^/]*\/?/, ""));
    const path = from.replace(/(^|\/)\*\*$/, "");
    const start = site.tree.pathOf(path);
    if (/[*?[]/.test(path) || !fs.existsSync(start) || (copy.strategy ?? "Overwrite") !== "Overwrite" || copy.exclude)
      throw new InputError(
        `its artifact ${artifact.metadata.name} is put together from ${stringAt(copy, "from")} in a way that pawl does not follow`,
      );
    const isWhole = path === from && (to === "" || to.endsWith("/"));
    for (const file of site.tree.filesUnder(start)) {
      const target = tree.pathOf(join(to, relative(isWhole ? dirname(start) : start, file)));
      fs.mkdirSync(dirname(target), { recursive: true });
      fs.copyFileSync(file, target);
      originals.set(target, file);
    }
  }
  return { tree, open: () => Promise.resolve(tree) };
}
