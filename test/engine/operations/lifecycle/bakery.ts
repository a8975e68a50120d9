import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { test as baseTest, inject, vi } from "vitest";
import { CRD, LEASE, MUTATING_WEBHOOK, NAMESPACE, POD, VALIDATING_WEBHOOK } from "../../../../src/core/k8s/kinds.js";
import { type KubeObject, nameOf, type Ref, refOf, type TypeRef } from "../../../../src/core/k8s/object.js";
import type { JsonObject } from "../../../../src/core/primitives/json.js";
import type { Finished, ReleaseEvent } from "../../../../src/core/release/events.js";
import type { Finding } from "../../../../src/core/release/finding.js";
import type { PlanReport } from "../../../../src/core/release/reports/plan-report.js";
import { history } from "../../../../src/engine/index.js";
import { takeCensus } from "../../../../src/engine/rollout/cascade.js";
import { hasStatus } from "../../../../src/io/kube/api-error.js";
import type { Cluster } from "../../../../src/io/kube/cluster.js";
import { connect } from "../../../../src/io/kube/connect.js";
import { listAll, readLive } from "../../../../src/io/kube/reading.js";
import { type Intercept, type ProxiedRequest, startProxy } from "../../../support/fault-proxy.js";
import { KillPoints } from "../../../support/kill-points.js";
import { type Ended, startPawl } from "../../../support/pawl.js";
import { Ovens } from "./ovens.js";

export interface Result extends Ended {
  findings: Finding[];
  finished: Finished | undefined;
  /** The names of what was reported as kept. */
  kept: string[];
}

function resultOf(ended: Ended): Result {
  const events = ended.stdout
    .split("\n")
    .filter((line) => line.startsWith('{"type"'))
    .map((line) => JSON.parse(line) as ReleaseEvent);
  const finished = events.find((event) => event.type === "finished");
  const kept = (finished?.kept ?? []).map(({ object }) => nameOf(object)).sort();
  return { ...ended, findings: events.filter((event) => event.type === "finding"), finished, kept };
}

export const MANY_RUNS = { timeout: 540_000 };

export function eventually<T>(check: () => Promise<T>): Promise<T> {
  return vi.waitFor(check, { timeout: 90_000, interval: 200 });
}

export function isWrite({ method, path, query }: ProxiedRequest): boolean {
  return method !== "GET" && !query.dryRun && !/reviews$|\/leases/.test(path);
}

/** Alike for the attempts at one write. The journal's own writes follow the clock, so they all count as one. */
function identityOf({ method, path, body }: ProxiedRequest): string {
  if (path.includes("/secrets")) return `${method} ${method === "DELETE" ? path : ""}`;
  return `${method} ${path} ${JSON.stringify(body, (key, value: unknown) => (/^(resourceVersion|uid|managedFields)$/.test(key) ? undefined : value))}`;
}

/** One test's own namespace and API group, with the release `app` in it. */
export class Bakery extends Ovens {
  readonly cluster: Cluster;
  readonly #folder = mkdtempSync(join(tmpdir(), "pawl-bakery-"));
  #files = 0;

  constructor(cluster: Cluster) {
    super(`bake${randomBytes(4).toString("hex")}`);
    this.cluster = cluster;
  }

  file(text: string, name = `${++this.#files}.yaml`): string {
    const path = join(this.#folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
    return path;
  }

  source(objects: readonly object[], name?: string): string {
    return this.file(objects.map((object) => `---\n${JSON.stringify(object)}\n`).join(""), name);
  }

  /** The flags that repair with this mapping. */
  converting(steps: JsonObject[], crd = this.crdName): string[] {
    return ["--repair", "--convert", this.source([{ format: 1, conversions: [{ crd, steps }] }])];
  }

  #start(args: string[], kubeconfig: string) {
    const settle = args[0] === "apply" || args[0] === "rollback" ? ["--settle", "0"] : [];
    const output = args[0] === "saved" && ["show", "delete"].includes(args[1] ?? "") ? [] : ["-o", "json"];
    return startPawl([...args, ...settle, ...output, "-n", this.home, "--kubeconfig", kubeconfig]);
  }

  async pawl(...args: string[]): Promise<Result> {
    return resultOf(await this.#start(args, inject("kubeconfig")).ended);
  }

  async succeeds(...args: string[]): Promise<Result> {
    const result = await this.pawl(...args);
    if (result.status !== 0) throw new Error(`pawl ${args.join(" ")}:\n${result.stdout}${result.stderr}`);
    return result;
  }

  apply(objects: readonly object[], ...flags: string[]): Promise<Result> {
    return this.succeeds("apply", "app", this.source(objects), ...flags);
  }

  async plan(objects: readonly object[], ...flags: string[]): Promise<PlanReport> {
    return JSON.parse((await this.pawl("plan", "app", this.source(objects), ...flags)).stdout) as PlanReport;
  }

  /** Of each revision. */
  async states(): Promise<string[]> {
    return (await history(this.cluster, { name: "app", namespace: this.home })).map(({ state }) => state);
  }

  /** Also gives all that pawl wrote. */
  async watched(args: string[], intercept?: Intercept): Promise<Result & { writes: ProxiedRequest[] }> {
    const proxy = await startProxy(inject("kubeconfig"), intercept);
    const ended = await this.#start(args, proxy.kubeconfig).ended.finally(() => proxy.close());
    return { ...resultOf(ended), writes: proxy.requests.filter(isWrite) };
  }

  /** Kills pawl once the server has carried out the first request that `isFatal` picks. Undefined if it was killed. */
  async killedAt(args: string[], isFatal: (request: ProxiedRequest) => boolean): Promise<Result | undefined> {
    const proxy = await startProxy(inject("kubeconfig"));
    const { child, ended } = this.#start(args, proxy.kubeconfig);
    let fatal: ProxiedRequest | undefined;
    proxy.intercept = (request) => {
      if (fatal) return "drop";
      if (!isWrite(request) || !isFatal(request)) return "pass";
      fatal = request;
      child.kill("SIGKILL");
      return "drop-answer";
    };
    const result = await ended;
    await vi.waitUntil(() => !fatal || fatal.status !== undefined, { timeout: 60_000, interval: 10 });
    await proxy.close();
    if (!fatal) return resultOf(result);
    // As if its time had run out.
    const expiry = { spec: { holderIdentity: null } };
    await this.edit({ ...LEASE, namespace: this.home, name: "pawl.app" }, expiry).catch((error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
    });
    return undefined;
  }

  /** Reruns a command until it ends, and kills it at its `KillPoints`. `points` counts those, sampled or not. */
  async killedAtWrites(args: string[], afterKill?: () => Promise<void>): Promise<Result & { points: number }> {
    const points = new KillPoints();
    for (let kills = 0; ; kills++) {
      const result = await this.killedAt(args, (request) => points.isFatal(identityOf(request)));
      if (result && kills === 0) throw new Error(`pawl ${args[0]} ended before it could be killed:\n${result.stderr}`);
      if (result) return { ...result, points: points.seen.size };
      await afterKill?.();
    }
  }

  /** Retries while a new CRD is not yet served. */
  create(object: KubeObject): Promise<KubeObject> {
    return eventually(() => this.cluster.create(object, { fieldManager: "someone" }));
  }

  get(subject: KubeObject | Ref): Promise<any> {
    return readLive({ cluster: this.cluster }, refOf(subject));
  }

  list({ apiVersion, kind }: TypeRef, labelSelector?: string): Promise<any[]> {
    return listAll({ cluster: this.cluster }, { apiVersion, kind, namespace: this.home }, { labelSelector });
  }

  edit(subject: KubeObject | Ref, body: JsonObject, subresource?: string): Promise<KubeObject> {
    return this.cluster.patch(refOf(subject), { type: "merge", body }, { fieldManager: "someone", subresource });
  }

  async podUids(app = "baker"): Promise<string[]> {
    return (await this.list(POD, `app=${app}`)).map(({ metadata }) => metadata.uid);
  }

  /** Of every kind. Other tests share the cluster, so only what is in this namespace or named after it counts. */
  async names(): Promise<string[]> {
    const isOurs = ({ metadata }: KubeObject): boolean => `${metadata.namespace} ${metadata.name}`.includes(this.home);
    return (await takeCensus({ cluster: this.cluster }, undefined, isOurs)).objects.map(nameOf).sort();
  }

  /** Makes the namespace, and gives the names that there then are. */
  async open(): Promise<string[]> {
    await this.cluster.create({ ...NAMESPACE, metadata: { name: this.home } });
    const furniture = [this.settings("kube-root-ca.crt"), this.object("v1", "ServiceAccount", "default")];
    await vi.waitUntil(async () => (await Promise.all(furniture.map((each) => this.get(each)))).every(Boolean), 60_000);
    return this.names();
  }

  /** Makes the namespace, and gives the flags that act as its admin. */
  async asAdmin(): Promise<string[]> {
    await this.open();
    const apiGroup = "rbac.authorization.k8s.io";
    await this.create(
      this.object(`${apiGroup}/v1`, "RoleBinding", "admin", {
        roleRef: { apiGroup, kind: "ClusterRole", name: "admin" },
        subjects: [{ apiGroup, kind: "User", name: this.home }],
      }),
    );
    return ["--as", this.home];
  }

  removeFiles(): void {
    rmSync(this.#folder, { recursive: true, force: true });
  }

  async close(): Promise<void> {
    this.removeFiles();
    for (const type of [VALIDATING_WEBHOOK, MUTATING_WEBHOOK, CRD, NAMESPACE]) {
      for await (const object of this.cluster.list(type, { metadataOnly: true }))
        if (object.metadata.name.includes(this.home)) await this.cluster.delete(refOf(object));
    }
    this.cluster.close();
  }
}

export const test = baseTest.extend<{ bakery: Bakery }>({
  bakery: async ({ onTestFinished }, use) => {
    const bakery = new Bakery(await connect({ kubeconfig: inject("kubeconfig") }));
    onTestFinished(() => bakery.close());
    await use(bakery);
  },
});
