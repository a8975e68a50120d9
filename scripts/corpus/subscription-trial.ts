import { existsSync } from "node:fs";
import { join } from "node:path";
import { releaseNameOf } from "../../src/apps/controllers/olm/csv-chain.js";
import {
  CATALOG_SOURCE,
  CSV,
  DEPLOYMENT,
  isKind,
  NAMESPACE,
  OPERATOR_GROUP,
  SUBSCRIPTION,
} from "../../src/core/k8s/kinds.js";
import { keyOf, refOf } from "../../src/core/k8s/object.js";
import { messageOf } from "../../src/core/primitives/errors.js";
import { objectsAt, stringAt } from "../../src/core/primitives/json.js";
import { type Cluster, history } from "../../src/engine/index.js";
import { listAll } from "../../src/io/kube/reading.js";
import { filesOf, type TestRegistry } from "../../test/support/registry.js";
import type { Edge } from "./edges.js";
import { onceSettled, Props, removeAll } from "./props.js";
import { objectsOf, type Scene, type Side } from "./scene.js";
import type { Stage, Tally } from "./tally.js";

function csvNameOf({ release }: Side): string {
  return release.bundle?.csvName ?? "";
}

/** Installs an edge's old side through a Subscription, and then offers the new side in a newer catalog. */
export class SubscriptionTrial {
  readonly #cluster: Cluster;
  readonly #edge: Edge;
  readonly #scene: Scene;
  readonly #registry: TestRegistry;
  readonly #namespace: string;

  constructor(cluster: Cluster, edge: Edge, scene: Scene, registry: TestRegistry) {
    this.#cluster = cluster;
    this.#edge = edge;
    this.#scene = scene;
    this.#registry = registry;
    this.#namespace = scene.id.namespace;
  }

  async run(tally: Tally): Promise<void> {
    const [cluster, { from, to }, props] = [this.#cluster, this.#scene, new Props(this.#cluster)];
    const stage = async (name: Stage, work: () => Promise<string[]>): Promise<boolean> => {
      const misses = await work().catch((error: unknown) => [messageOf(error)]);
      tally.results.push({ edge: this.#edge.name, stage: name, misses });
      return misses.length === 0;
    };
    const home = await cluster.create({ ...NAMESPACE, metadata: { name: this.#namespace } });
    const shipped = new Set([...from.objects, ...to.objects].map(keyOf));
    const standIns = [...from.standIns, ...to.standIns]
      .flatMap(({ objects }) => objects)
      .filter((object) => !shipped.has(keyOf(object)));
    if (standIns.length > 0) tally.helped.add(this.#edge.name);
    await props.provide(standIns);
    if (await stage("subscribe", () => this.#subscribe())) await stage("follow", () => this.#follow());
    await cluster.delete({ ...SUBSCRIPTION, namespace: this.#namespace, name: "operator" });
    await stage("unsubscribe", async () => {
      const stuck = await removeAll(cluster, await listAll({ cluster }, { ...CSV, namespace: this.#namespace }));
      const running = await listAll({ cluster }, { ...DEPLOYMENT, namespace: this.#namespace });
      return [...stuck, ...running.map(({ metadata }) => `deployment/${metadata.name} is left`)];
    });
    const outside = objectsOf(this.#scene).filter(({ metadata }) => metadata.namespace !== this.#namespace);
    await removeAll(cluster, [refOf(home), ...outside.map(refOf), ...props.refs]);
  }

  async #offer(...sides: [Side, string][]): Promise<string> {
    const name = this.#edge.package;
    const bundles = sides.map(async ([side, folder], index) => {
      const files = filesOf(folder, existsSync(join(folder, "manifests")) ? "" : "manifests");
      const Labels = { "operators.operatorframework.io.bundle.mediatype.v1": "registry+v1" };
      const { image } = await this.#registry.push(`${this.#namespace}/bundle:${index}`, {
        layers: [files],
        config: { Labels },
      });
      const properties = [{ type: "olm.package", value: { packageName: name, version: side.release.version } }];
      return { schema: "olm.bundle", package: name, name: csvNameOf(side), image, properties };
    });
    const entries = sides.map(([side], index) => ({
      name: csvNameOf(side),
      replaces: index > 0 ? csvNameOf(this.#scene.from) : undefined,
    }));
    const documents = [
      { schema: "olm.package", name, defaultChannel: "stable" },
      { schema: "olm.channel", package: name, name: "stable", entries },
      ...(await Promise.all(bundles)),
    ];
    const layers = [{ "configs/catalog.json": documents.map((document) => JSON.stringify(document)).join("\n") }];
    const Labels = { "operators.operatorframework.io.index.configs.v1": "/configs" };
    return (await this.#registry.push(`${this.#namespace}/catalog:latest`, { layers, config: { Labels } })).image;
  }

  async #subscribe(): Promise<string[]> {
    const [cluster, namespace, { from }] = [this.#cluster, this.#namespace, this.#scene];
    const image = await this.#offer([from, this.#edge.from]);
    const deployment = from.objects.find((object) => isKind(object, DEPLOYMENT));
    const watched = stringAt(deployment, "spec", "template", "metadata", "annotations", "olm.targetNamespaces");
    const metadata = { namespace, name: "operator" };
    await cluster.create({ ...OPERATOR_GROUP, metadata, spec: { targetNamespaces: watched ? [watched] : [] } });
    await cluster.create({
      ...CATALOG_SOURCE,
      metadata,
      spec: { sourceType: "grpc", image, updateStrategy: { registryPoll: { interval: "2s" } } },
    });
    await cluster.create({
      ...SUBSCRIPTION,
      metadata,
      spec: { name: this.#edge.package, source: "operator", sourceNamespace: namespace },
    });
    return this.#shortfall(from);
  }

  async #follow(): Promise<string[]> {
    await this.#offer([this.#scene.from, this.#edge.from], [this.#scene.to, this.#edge.to]);
    return this.#shortfall(this.#scene.to);
  }

  /** Why this side is not the one installed CSV, with a release of its version behind it. */
  async #shortfall(side: Side): Promise<string[]> {
    const [cluster, namespace] = [this.#cluster, this.#namespace];
    let refusals: string[] = [];
    const pending = await onceSettled(async () => {
      const subscription = await cluster.get({ ...SUBSCRIPTION, namespace, name: "operator" });
      const raised = objectsAt(subscription, "status", "conditions").filter(({ status }) => status === "True");
      refusals = raised.filter(({ type }) => String(type).endsWith("Failed")).map(({ message }) => String(message));
      const phases = (await listAll({ cluster }, { ...CSV, namespace })).map(
        (csv) => `${csv.metadata.name} is ${stringAt(csv, "status", "phase")}`,
      );
      const isThere = phases.join() === `${csvNameOf(side)} is Succeeded`;
      return isThere || refusals.length > 0
        ? []
        : ["it does not converge", ...phases, ...raised.map(({ message }) => String(message))];
    });
    if (pending.length > 0 || refusals.length > 0) return [...refusals, ...pending];
    const last = (await history(cluster, { name: releaseNameOf(this.#edge.package), namespace })).at(-1);
    return last?.version === side.release.version && last.state === "succeeded"
      ? []
      : [`the release is ${last?.state} at ${last?.version}`];
  }
}
