import { expect } from "vitest";
import { imageOf, type Version } from "../../../examples/webapp/api.js";
import { RELEASES } from "../../../examples/webapp/releases.js";
import { type Condition, storedCondition } from "../../../src/core/k8s/conditions.js";
import { POD, VOLUME } from "../../../src/core/k8s/kinds.js";
import { eventually, type Site } from "./site.js";
import { type SourceOptions, writeSource } from "./sources.js";

const NAME = "notes";

/** The example `webapp` at a site, with one WebApp. */
export function webapp(site: Site) {
  const { cluster, namespace } = site;
  const type = { apiVersion: `${site.group}/v1`, kind: "WebApp" };
  const proxy = `/api/v1/namespaces/${namespace}/services/${NAME}-web:http/proxy`;
  const get = async (path: string): Promise<any> =>
    (await cluster.request({ method: "GET", path: `${proxy}${path}` })).body;
  const resource = () => site.get(type, NAME);
  const ready = async (): Promise<Condition | undefined> => storedCondition(await resource(), "Ready");

  return {
    deployment: "webapp-operator",
    ref: { ...type, namespace, name: NAME },
    imageOf,
    resource,
    ready,
    source: (version: Version, options?: SourceOptions) => writeSource(site, RELEASES[version], options),
    operatorPods: () => site.list(POD, "app.kubernetes.io/name=webapp-operator"),

    /** Makes the WebApp, and a volume for it, since the cluster may have no provisioner. */
    async create(): Promise<void> {
      const spec = {
        storageClassName: namespace,
        accessModes: ["ReadWriteOnce"],
        capacity: { storage: "1Gi" },
        hostPath: { path: `/var/lib/pawl-e2e/${namespace}/data`, type: "DirectoryOrCreate" },
      };
      await cluster.create({ ...VOLUME, metadata: { name: namespace }, spec });
      const app = { ...type, metadata: { namespace, name: NAME }, spec: { database: { storageClassName: namespace } } };
      await eventually(() => cluster.apply(app));
    },

    /** Waits until the resource and the service both say so. */
    serving: (version: Version) =>
      eventually(async () => {
        expect((await resource()).status).toMatchObject({ version, conditions: [{ type: "Ready", status: "True" }] });
        expect(await get("/version")).toEqual({ version });
      }, 180),

    servedVersion: async (): Promise<string> => (await get("/version")).version,
    /** `stars` comes with 2.0.0, whose migration adds one to each existing note. */
    notes: (): Promise<{ id: number; text: string; stars?: number }[]> => get("/notes"),
    /** `applied_by` is the name of a pod. */
    migrations: (): Promise<{ name: string; applied_by: string }[]> => get("/migrations"),
    addNote: (text: string) => cluster.request({ method: "POST", path: `${proxy}/notes`, body: { text } }),
  };
}
