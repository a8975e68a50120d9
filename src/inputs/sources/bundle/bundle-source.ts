import { lazyDigestOf } from "../../../core/primitives/digest.js";
import type { Finding } from "../../../core/release/finding.js";
import { finishRelease } from "../finish.js";
import type { InputFile } from "../input/files.js";
import type { Located } from "../manifests.js";
import type { Source, SourceOptions } from "../source.js";
import { bundleNote, contentsOf } from "./contents.js";
import { infoOf } from "./info.js";
import { requestedTargets, type Targets, targetsIn, usableModes } from "./install-modes.js";
import { readDependencies } from "./metadata.js";
import { renderBundle } from "./render.js";

/** A bundle as it was found, in whichever layout. */
export interface FoundBundle {
  /** The CSV, its CRDs and the other objects. */
  documents: readonly Located[];
  packageName?: string | undefined;
  /** `dependencies.yaml` and `properties.yaml`. */
  dependencyFiles?: readonly InputFile[];
}

export function bundleSource(name: string, found: FoundBundle, options: SourceOptions): Source {
  const { documents, packageName, dependencyFiles = [] } = found;
  const contents = contentsOf(name, documents);
  const { csv, shipped } = contents;
  const requested = requestedTargets(options.watchNamespaces);
  const version = options.releaseVersion || csv.at("spec", "version").text();
  const { info, notes: infoNotes } = infoOf(contents);
  const dependencies = dependencyFiles.map((file) => readDependencies(file, csv));
  const apis = [...info.requiredApis, ...dependencies.flatMap((each) => each.requiredApis)];
  const requiredApis = apis.filter(
    (api) => api === apis.find(({ apiVersion, kind }) => apiVersion === api.apiVersion && kind === api.kind),
  );
  const bundle = { ...info, ...(packageName ? { packageName } : {}), requiredApis };
  const objects = shipped.map(({ object }) => object);
  const digest = lazyDigestOf({ kind: "bundle", csv: csv.value, objects, requested, version });
  const sourceFor = (targetsOf: (namespace: string) => Targets | undefined, more: Finding[]): Source => ({
    kind: "bundle",
    get digest() {
      return digest();
    },
    async render(context) {
      const { manifests, notes: renderNotes } = await renderBundle(contents, targetsOf(context.id.namespace), context);
      const notes = [
        ...contents.notes,
        ...infoNotes,
        ...dependencies.flatMap((each) => each.notes),
        ...renderNotes,
        ...more,
      ];
      return finishRelease({ kind: "bundle", name, digest, version, manifests, notes, bundle }, context);
    },
  });
  const source = sourceFor(() => requested, []);
  if (!requested) {
    source.installModes = {
      usable: () => usableModes(csv),
      in: (mode, note) =>
        sourceFor(
          (namespace) => targetsIn(mode, namespace),
          note ? [bundleNote(csv, csv.at("spec", "installModes").origin, note)] : [],
        ),
    };
  }
  return source;
}
