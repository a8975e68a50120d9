import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { expect, vi } from "vitest";
import * as api from "../../../src/core/k8s/kinds.js";
import { DEPLOYMENT, EVENT, NAMESPACE, POD } from "../../../src/core/k8s/kinds.js";
import type { TypeRef } from "../../../src/core/k8s/object.js";
import { lockRelease } from "../../../src/engine/ledger/lock.js";
import type { Cluster } from "../../../src/io/kube/cluster.js";
import { connect } from "../../../src/io/kube/connect.js";
import { type Sandbox, startSandbox } from "../../../src/io/sandbox/sandbox.js";
import { documentsOf, jsonOf, nameOf, objectsOf, type Spec } from "../../inputs/repositories/olm/fixtures.js";
import { runPawl, startPawl } from "../../support/pawl.js";
import { TestRegistry } from "../../support/registry.js";

export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 150_000, interval: 500 });

/** A version, and changes to its CSV and further objects. */
export interface Version extends Spec {
  edit?: (csv: any) => void;
  extra?: object[];
}

export const podOf = (csv: any) => csv.spec.install.spec.deployments[0].spec.template;
export const crashing = (csv: any) => {
  podOf(csv).metadata.annotations = { "sandbox.pawl.dev/outcome": "crash" };
};

export function manifestsOf(version: Version): any[] {
  const [csv, ...others] = structuredClone(objectsOf(version));
  version.edit?.(csv);
  return [csv, ...others, ...(version.extra ?? [])];
}

/** The controller serves a whole cluster, so its tests have one of their own. */
export class Olm {
  readonly kubeconfig: string;
  readonly cluster: Cluster;
  readonly registry: TestRegistry;
  readonly #stopSandbox: () => Promise<void>;
  readonly #cache = mkdtempSync(join(tmpdir(), "pawl-olm-"));
  readonly #controllers: ReturnType<typeof startPawl>[] = [];

  private constructor(sandbox: Pick<Sandbox, "kubeconfig" | "stop">, cluster: Cluster, registry: TestRegistry) {
    this.kubeconfig = sandbox.kubeconfig;
    this.#stopSandbox = () => sandbox.stop();
    this.cluster = cluster;
    this.registry = registry;
  }

  /** `kubeconfig` names a cluster that the caller has to itself, and stops itself. */
  static async start(kubeconfig?: string): Promise<Olm> {
    const sandbox = kubeconfig ? { kubeconfig, stop: async () => {} } : await startSandbox();
    const registry = await TestRegistry.start({ auth: "basic", login: { username: "potter", password: "glaze" } });
    return new Olm(sandbox, await connect({ kubeconfig: sandbox.kubeconfig, onWarning() {} }), registry);
  }

  run(kubeconfig = this.kubeconfig) {
    const env = { KUBECONFIG: kubeconfig, PAWL_CACHE_DIR: this.#cache };
    const controller = startPawl(["controller", "run", "--serve=olm", "--settle=0", "--timeout=20s"], { env });
    if (process.env.PAWL_TEST_LOG) controller.child.stderr.pipe(process.stderr);
    this.#controllers.push(controller);
    return controller;
  }

  served() {
    return vi.waitUntil(
      async () => (await this.cluster.discover({ refresh: true })).find(api.OPERATOR_CONDITION),
      60_000,
    );
  }

  /** A namespace with an OperatorGroup for itself, unless that is null. */
  async tenant(namespace: string, group: object | null = { targetNamespaces: [namespace] }): Promise<Tenant> {
    await this.cluster.create({ ...NAMESPACE, metadata: { name: namespace } });
    const tenant = new Tenant(this, namespace);
    if (group) await tenant.put(api.OPERATOR_GROUP, "group", { spec: group });
    return tenant;
  }

  async stop(): Promise<void> {
    for (const { child } of this.#controllers) child.kill("SIGKILL");
    this.cluster.close();
    await Promise.all([this.registry.stop(), this.#stopSandbox()]);
    rmSync(this.#cache, { recursive: true, force: true });
  }
}

export class Tenant {
  readonly olm: Olm;
  readonly namespace: string;

  constructor(olm: Olm, namespace: string) {
    this.olm = olm;
    this.namespace = namespace;
  }

  ref(type: TypeRef, name: string) {
    return { ...type, namespace: this.namespace, name };
  }

  async put(type: TypeRef, name: string, { metadata, ...fields }: any = {}, fieldManager = "user"): Promise<any> {
    const object = { ...type, metadata: { namespace: this.namespace, name, ...metadata }, ...fields };
    return (await this.olm.cluster.apply(object, { force: true, fieldManager })).object;
  }

  edit(type: TypeRef, name: string, body: any, subresource?: string) {
    return this.olm.cluster.patch(
      this.ref(type, name),
      { type: "merge", body },
      { fieldManager: "kubectl-edit", subresource },
    );
  }

  delete(type: TypeRef, name: string) {
    return this.olm.cluster.delete(this.ref(type, name));
  }

  get(type: TypeRef, name: string): Promise<any> {
    return this.olm.cluster.get(this.ref(type, name));
  }

  async list(type: TypeRef): Promise<any[]> {
    const objects = [];
    for await (const object of this.olm.cluster.list({ ...type, namespace: this.namespace })) objects.push(object);
    return objects;
  }

  /** Pushes the bundles and a catalog of them to the private registry. The CatalogSource polls for it. */
  async offer(versions: Version[], more: object[] = []): Promise<void> {
    const { registry } = this.olm;
    const repositoryOf = (version: Spec) => `${this.namespace}/bundle:${nameOf(version)}`;
    const Labels = {
      "operators.operatorframework.io.bundle.mediatype.v1": "registry+v1",
      "operators.operatorframework.io.bundle.manifests.v1": "manifests/",
    };
    for (const version of versions) {
      const files = manifestsOf(version).map((object, index) => [`manifests/${index}.json`, JSON.stringify(object)]);
      await registry.push(repositoryOf(version), { layers: [Object.fromEntries(files)], config: { Labels } });
    }
    const documents = [...documentsOf(versions, (version) => `${registry.host}/${repositoryOf(version)}`), ...more];
    const { image } = await registry.push(`${this.namespace}/catalog:latest`, {
      layers: [{ "configs/catalog.json": jsonOf(documents) }],
      config: { Labels: { "operators.operatorframework.io.index.configs.v1": "/configs" } },
    });
    const auths = { [registry.host]: { auth: btoa("potter:glaze") } };
    await this.put({ apiVersion: "v1", kind: "Secret" }, "pull", {
      type: "kubernetes.io/dockerconfigjson",
      stringData: { ".dockerconfigjson": JSON.stringify({ auths }) },
    });
    const spec = { sourceType: "grpc", image, secrets: ["pull"], updateStrategy: { registryPoll: { interval: "2s" } } };
    await this.put(api.CATALOG_SOURCE, "hub", { spec });
  }

  subscribe(spec: object = {}, name = "kiln") {
    return this.put(api.SUBSCRIPTION, name, {
      spec: { name, source: "hub", sourceNamespace: this.namespace, ...spec },
    });
  }

  /** Waits until the CSVs are exactly these, in these phases. */
  shows(phases: Record<string, string>) {
    return eventually(async () => {
      const csvs = await this.list(api.CSV);
      const found = Object.fromEntries(csvs.map(({ metadata, status }) => [metadata.name, status?.phase]));
      if (JSON.stringify(found) === JSON.stringify(phases)) return;
      const reasons = [...csvs, ...(await this.list(api.SUBSCRIPTION))].map(
        ({ status }) => status?.message ?? status?.conditions,
      );
      expect(found, JSON.stringify(reasons)).toEqual(phases);
    });
  }

  /** Waits for a Subscription's condition to be true, and gives it. */
  condition(type: string, name = "kiln"): Promise<any> {
    return eventually(async () => {
      const { status } = await this.get(api.SUBSCRIPTION, name);
      expect(status?.conditions).toContainEqual(expect.objectContaining({ type, status: "True" }));
      return status.conditions.find((condition: any) => condition.type === type);
    });
  }

  /** The Subscription's InstallPlan, once it is for this CSV and in this phase. */
  plan(csv: string, phase: string, name = "kiln"): Promise<any> {
    return eventually(async () => {
      const plan = await this.get(
        api.INSTALL_PLAN,
        (await this.get(api.SUBSCRIPTION, name)).status.installPlanRef.name,
      );
      expect(plan).toMatchObject({ spec: { clusterServiceVersionNames: [csv] }, status: { phase } });
      return plan;
    });
  }

  async pod(name = "kiln") {
    return (await this.get(DEPLOYMENT, name)).spec.template;
  }

  /** Waits until the operator's Deployment has exactly these owners, each as `KIND NAME`. */
  isOwnedBy(...expected: string[]) {
    return eventually(async () => {
      const { ownerReferences: owners = [] } = (await this.get(DEPLOYMENT, "kiln")).metadata;
      expect(owners.map(({ kind, name }: any) => `${kind} ${name}`)).toEqual(expected);
      for (const owner of owners) expect((await this.get(owner, owner.name)).metadata.uid).toBe(owner.uid);
    });
  }

  async podUids(): Promise<string[]> {
    return (await this.list(POD)).map(({ metadata }) => metadata.uid);
  }

  async warnings(): Promise<string> {
    return (await this.list(EVENT))
      .flatMap(({ type, involvedObject, message }) => (type === "Warning" ? `${involvedObject.kind}: ${message}` : []))
      .join("\n");
  }

  async history(name = "kiln"): Promise<string[]> {
    const { stdout } = await runPawl(["history", name, "-n", this.namespace, "-o", "json"], {
      KUBECONFIG: this.olm.kubeconfig,
    });
    return JSON.parse(stdout).map(({ operation, version, state }: any) => `${operation} ${version} ${state}`);
  }

  async kubectl(...args: string[]): Promise<string> {
    return (await promisify(execFile)("kubectl", ["--kubeconfig", this.olm.kubeconfig, "-n", this.namespace, ...args]))
      .stdout;
  }
}

/** An operator of pots, in an API group that is the namespace's own. */
export function potterIn(namespace: string): Version {
  return { version: "1.0.0", owns: "Pot", group: `${namespace}.test` };
}

/** Deletes the CSV of `potterIn`. A pot that its Deployment owns outlives pawl's uninstall, and would not the collector's. */
export async function expectSafeTeardown(tenant: Tenant, cascade: string): Promise<void> {
  const pot = { apiVersion: `${tenant.namespace}.test/v1`, kind: "Pot" };
  const { uid } = (await tenant.get(DEPLOYMENT, "kiln")).metadata;
  const metadata = { ownerReferences: [{ ...DEPLOYMENT, name: "kiln", uid }] };
  await eventually(() => tenant.put(pot, "default", { metadata }));
  // The uninstall waits for the lock, which gives the collector all the time that it needs.
  const lock = await lockRelease(tenant.olm.cluster, { name: "kiln", namespace: tenant.namespace }, {});

  await tenant.kubectl("delete", "csv", "kiln.v1.0.0", `--cascade=${cascade}`, "--wait=false");

  await eventually(async () =>
    expect((await tenant.get(api.CSV, "kiln.v1.0.0")).metadata.finalizers).toEqual(["pawl.dev/uninstall"]),
  );
  await sleep(1000);
  const during = await tenant.get(DEPLOYMENT, "kiln");
  await lock.release({ remove: true });
  expect([during?.metadata.uid, during?.metadata.deletionTimestamp]).toEqual([uid, undefined]);
  await tenant.shows({});
  expect(await tenant.list(DEPLOYMENT)).toEqual([]);
  expect((await tenant.get(pot, "default")).metadata).not.toHaveProperty("ownerReferences");
}
