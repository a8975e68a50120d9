import { expect } from "vitest";
import type { Discovery, Version } from "../../../examples/node-features/api.js";
import { RELEASES } from "../../../examples/node-features/releases.js";
import { CONFIG_MAP, POD } from "../../../src/core/k8s/kinds.js";
import { eventually, type Site } from "./site.js";
import { type SourceOptions, writeSource } from "./sources.js";
import { type Knobs, READY_FILE, variantOf } from "./variant/definition.js";
import { LOCK } from "./variant/leader-for-life.js";
import { overlapsIn, type Stint, stintsIn, WORK_RECORD } from "./variant/work-record.js";

export interface VariantOptions extends Knobs, SourceOptions {
  /** `file`, the Operator SDK's probe, is the default under the lock for life. `http` hides the cycle from a reader. */
  probe?: "file" | "http";
  /** Goes into the pod template, so that the same version can be rolled out again. */
  revision?: string | number;
}

function writeVariant(site: Site, version: Version, options: VariantOptions): string {
  const { lock = "for-life", startDelaySeconds, stopDelaySeconds, broken, revision } = options;
  const { probe = lock === "for-life" ? "file" : "http" } = options;
  const knobs: Knobs = { lock, startDelaySeconds, stopDelaySeconds, broken };
  const edit = (spec: any) => {
    const [container] = spec.template.spec.containers;
    container.command = ["node", "/app/variant.mjs"];
    container.env.push({ name: "KNOBS", value: JSON.stringify(knobs) });
    if (revision !== undefined) container.env.push({ name: "REVISION", value: String(revision) });
    // It serves nothing while it waits, and must not be restarted for that.
    delete container.livenessProbe;
    if (probe === "file") {
      delete container.readinessProbe.httpGet;
      container.readinessProbe.exec = { command: ["stat", READY_FILE] };
    }
    options.edit?.(spec);
  };
  return writeSource(site, { ...RELEASES[version], operator: variantOf(version, knobs) }, { ...options, edit });
}

/** The example `node-features` at a site, and its test-only variant. */
export function nodeFeatures(site: Site) {
  const { cluster, namespace } = site;
  const type = { apiVersion: `${site.group}/v1`, kind: "FeatureDiscovery" };
  const prefix = `feature.${site.group}/`;
  const stints = async (): Promise<Stint[]> => stintsIn(await site.get(CONFIG_MAP, WORK_RECORD));

  return {
    deployment: "node-features-operator",
    lock: LOCK,
    ref: { ...type, namespace, name: "default" },
    resource: () => site.get(type, "default"),
    source: (version: Version, options?: SourceOptions) => writeSource(site, RELEASES[version], options),
    variant: (version: Version, options: VariantOptions = {}) => writeVariant(site, version, options),
    operatorPods: () => site.list(POD, "app.kubernetes.io/name=node-features-operator"),

    /** Makes or changes the FeatureDiscovery. */
    discover: (spec: Partial<Discovery["spec"]> = {}) =>
      eventually(() => cluster.apply({ ...type, metadata: { namespace, name: "default" }, spec }, { force: true })),

    /** This site's labels on a node, without their prefix. */
    async labelsOf(node: string): Promise<Record<string, string>> {
      const labels: Record<string, string> = (await site.get({ apiVersion: "v1", kind: "Node" }, node)).metadata.labels;
      const own = Object.entries(labels).filter(([label]) => label.startsWith(prefix));
      return Object.fromEntries(own.map(([label, value]) => [label.slice(prefix.length), value]));
    },

    /** The pod that holds the variant's lock for life. */
    lockHolder: async (): Promise<string | undefined> =>
      (await site.get(CONFIG_MAP, LOCK))?.metadata.ownerReferences[0].name,
    /** The variant's record of its work, oldest first. */
    stints,
    /** Empty unless two leaders of the variant ever worked in turns. */
    overlaps: async (): Promise<string[]> => overlapsIn(await stints()),

    /** Waits until the record shows new work by a leader that fits, and returns its stint. */
    async working(fits: Partial<Stint> = {}): Promise<Stint> {
      const before = (await stints()).at(-1)?.until;
      return eventually(async () => {
        const last = (await stints()).at(-1);
        expect(last?.until).not.toBe(before);
        expect(last).toMatchObject(fits);
        return last as Stint;
      });
    },

    /** Once two pods are ready, deletes the leader and waits for a successor. Returns the deleted pod. */
    async deposeLeader(): Promise<string> {
      await eventually(async () => {
        const found = await this.operatorPods();
        expect(found.map(({ status }) => status.containerStatuses?.[0].ready)).toEqual([true, true]);
      });
      const { pod } = await this.working();
      await cluster.delete({ ...POD, namespace, name: pod });
      await eventually(async () => expect((await stints()).at(-1)?.pod).not.toBe(pod));
      return pod;
    },
  };
}
