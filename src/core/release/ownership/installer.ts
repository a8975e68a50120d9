import type { KubeObject } from "../../k8s/object.js";
import { isWorkload } from "../../k8s/workload.js";
import type { ClusterReader, ReadError } from "../cluster-reader.js";
import type { ReleaseId } from "../release.js";

/** Which installation of which tool made an object. A CRD from a chart's `crds/`, for one, records no name. */
export interface InstallerRef {
  tool: string;
  /** For a tool with several kinds of installation, such as Flux. */
  kind?: string;
  name?: string;
  namespace?: string;
}

/** What the rules need to know of a tool. `inputs/installers` has one for each tool. */
export interface InstallerTraits {
  tool: string;
  /** The tool in a sentence: `Argo CD`. */
  title: string;
  /** What the JSON and the command line call it, if not `tool`. */
  publicName?: string;
  /** What stands before an installation's name: `the Helm release`. */
  noun?: string;
  /** Undefined unless the object bears the tool's marks. Its metadata is enough. */
  recognize(live: KubeObject): Omit<InstallerRef, "tool"> | undefined;
  /** The package that a manifest's labels name, whichever tool applies it. */
  packageOf?(object: KubeObject): string | undefined;
  /** That package's version. */
  versionOf?(object: KubeObject): string | undefined;
  /** An installation has a release's name and namespace, and keeps them from one version to the next. */
  hasReleases?: boolean;
  /** An installation is one application. A Kustomization or an Application often holds many. */
  isExclusive?: boolean;
  /** It can list all that an installation made, so an adoption prunes what the new version lacks. */
  keepsList?: boolean;
  /** An upgrade by this tool removes a workload that the new version has renamed. */
  prunes?: boolean;
  /** It deletes a PVC that the new version lacks. */
  prunesData?: boolean;
  /** Where a change by hand has to be repeated to last, if not in the source. */
  settingsAdvice?: string;
  /** For a tool that would undo pawl's writes: the commands that stop it and leave its objects. None if it has stopped. */
  howToStop?(ref: InstallerRef, cluster: ClusterReader): Promise<string[] | ReadError>;
}

const UNKNOWN: InstallerTraits = { tool: "unknown", title: "an unknown installer", recognize: () => ({}) };

/** The known tools. Of two that recognise an object, the first installed it. */
export class Installers<T extends InstallerTraits = InstallerTraits> {
  readonly all: readonly T[];

  constructor(all: readonly T[]) {
    this.all = all;
  }

  of(live: KubeObject): InstallerRef {
    for (const installer of this.all) {
      const marks = installer.recognize(live);
      if (marks) return { tool: installer.tool, ...marks };
    }
    return { tool: UNKNOWN.tool };
  }

  traits({ tool }: InstallerRef): Partial<T> & InstallerTraits {
    return this.all.find((each) => each.tool === tool) ?? (UNKNOWN as T);
  }

  /** `the Helm release shop in web`. Equal for the objects of one installation. */
  describe(ref: InstallerRef): string {
    const { title, noun } = this.traits(ref);
    const words = [noun, ref.kind, ref.name, ref.namespace && `in ${ref.namespace}`];
    return ref.name ? words.filter(Boolean).join(" ") : title;
  }

  publicNameOf(ref: InstallerRef): string {
    return this.traits(ref).publicName ?? ref.tool;
  }

  /** Whether an adoption retires the installation, and prunes its other objects. */
  keepsList(ref: InstallerRef): ref is InstallerRef & ReleaseId {
    return Boolean(this.traits(ref).keepsList && ref.name && ref.namespace);
  }

  packageOf(object: KubeObject): string | undefined {
    return this.all.map((installer) => installer.packageOf?.(object)).find(Boolean);
  }

  /** Whether two objects have one name or come from one chart, whose names depend on its release's name. */
  areNamesakes(a: KubeObject, b: KubeObject): boolean {
    const name = this.packageOf(a);
    return a.metadata.name === b.metadata.name || (name !== undefined && name === this.packageOf(b));
  }
}

/** Whether a release in `namespace` succeeds the installation of which it ships `overlap`. A common CRD is no proof. */
export function isSucceededBy(installer: InstallerRef, namespace: string, overlap: readonly KubeObject[]): boolean {
  return installer.namespace === namespace || overlap.some(isWorkload);
}
