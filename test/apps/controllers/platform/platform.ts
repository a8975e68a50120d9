import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, vi } from "vitest";
import { healthOf } from "../../../../src/core/health/health-of.js";
import { conditionIn } from "../../../../src/core/k8s/conditions.js";
import * as kinds from "../../../../src/core/k8s/kinds.js";
import { type VersionStatus, versionStatusOf } from "../../../../src/core/release/cluster-version.js";
import { pause } from "../../../../src/io/http/abort.js";
import type { Cluster } from "../../../../src/io/kube/cluster.js";
import { connect } from "../../../../src/io/kube/connect.js";
import { Informer, type NewCondition, reportClusterOperator } from "../../../../src/io/runtime/index.js";
import { type Sandbox, startSandbox } from "../../../../src/io/sandbox/sandbox.js";
import { type Files, payloadFiles } from "../../../inputs/sources/payload/fixtures.js";
import { startPawl } from "../../../support/pawl.js";
import { TestRegistry } from "../../../support/registry.js";
import { claimFor, Signer } from "../signer.js";

export const HOME = "pawl-system";
const VERSION = { ...kinds.CLUSTER_VERSION, name: "version" };

export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 150_000, interval: 200 });

const WELL: NewCondition[] = [
  { type: "Available", status: "True", reason: "AsExpected" },
  { type: "Degraded", status: "False", reason: "AsExpected" },
  { type: "Upgradeable", status: "True", reason: "AsExpected" },
];

/** A cluster of its own, a registry, a web server for signatures and graphs, and stand-ins for a payload's operators. */
export class Platform {
  /** Every status that a watcher saw. */
  readonly seen: VersionStatus[] = [];
  /** What an operator reports in place of being well. */
  readonly ailments = new Map<string, NewCondition>();
  /** What the web server serves, by path. */
  readonly pages = new Map<string, Uint8Array | string>();
  readonly asked: URL[] = [];
  sandbox!: Sandbox;
  cluster!: Cluster;
  registry!: TestRegistry;
  signer!: Signer;
  readonly #end = new AbortController();
  readonly #cache = mkdtempSync(join(tmpdir(), "pawl-platform-"));
  readonly #processes: ReturnType<typeof startPawl>[] = [];
  readonly #server = createServer((request, response) => {
    const url = new URL(request.url!, this.web);
    const page = this.pages.get(url.pathname);
    this.asked.push(url);
    response.writeHead(page === undefined ? 404 : 200).end(page);
  });

  static async start(): Promise<Platform> {
    const platform = new Platform();
    [platform.sandbox, platform.registry, platform.signer] = await Promise.all([
      startSandbox(),
      TestRegistry.start(),
      Signer.make(),
    ]);
    platform.cluster = await connect({ kubeconfig: platform.sandbox.kubeconfig, onWarning() {} });
    await once(platform.#server.listen(0, "127.0.0.1"), "listening");
    await platform.cluster.create({ ...kinds.NAMESPACE, metadata: { name: HOME } });
    const data = { "verifier-public-key-test": platform.signer.publicKey, "store-test": `${platform.web}/signatures` };
    await platform.cluster.create({
      ...kinds.CONFIG_MAP,
      metadata: { namespace: HOME, name: "release-verification" },
      data,
    });
    void platform.#playOperators();
    return platform;
  }

  get web(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  pawl(...args: string[]) {
    const process = startPawl(args, { env: { KUBECONFIG: this.sandbox.kubeconfig, PAWL_CACHE_DIR: this.#cache } });
    this.#processes.push(process);
    return process;
  }

  async kubectl(...args: string[]): Promise<string> {
    return (
      await promisify(execFile)("kubectl", [
        "--kubeconfig",
        this.sandbox.kubeconfig,
        "--cache-dir",
        this.#cache,
        ...args,
      ])
    ).stdout;
  }

  runController(...flags: string[]) {
    const controller = this.pawl("controller", "run", "--serve=cluster-version", "--settle=0", ...flags);
    if (process.env.PAWL_TEST_LOG) controller.child.stderr.pipe(process.stderr);
    return controller;
  }

  /** Makes the ClusterVersion once its kind is served, and watches it. */
  async begin(): Promise<void> {
    await eventually(() => this.cluster.create({ ...kinds.CLUSTER_VERSION, metadata: { name: "version" }, spec: {} }));
    const watcher = new Informer(this.cluster, kinds.CLUSTER_VERSION);
    watcher.subscribe(({ after }) => after && this.seen.push(versionStatusOf(after)));
    void watcher.run(this.#end.signal);
  }

  /** Gives the image, pinned by its digest. */
  async publish(version: string, files: Files, signer: Signer | null = this.signer): Promise<string> {
    const { pinned, digest } = await this.registry.push(`os:${version}`, { layers: [payloadFiles(version, files)] });
    if (signer)
      this.pages.set(`/signatures/${digest.replace(":", "=")}/signature-1`, await signer.sign(claimFor(digest)));
    return pinned;
  }

  /** Merges into the spec, and resolves once the controller has checked that. */
  async ask(spec: object): Promise<void> {
    const { metadata } = await this.cluster.patch(VERSION, { type: "merge", body: { spec } });
    await eventually(async () => expect((await this.status()).observedGeneration).toBe(metadata.generation));
  }

  update(desiredUpdate: object): Promise<void> {
    return this.ask({ desiredUpdate: { image: null, version: null, force: null, ...desiredUpdate } });
  }

  async status(): Promise<VersionStatus> {
    return versionStatusOf((await this.cluster.get(VERSION))!);
  }

  /** `STATUS REASON: MESSAGE` */
  async condition(type: string): Promise<string> {
    const { status, reason, message } = conditionIn(await this.status(), type) ?? {};
    return `${status} ${reason}: ${message}`;
  }

  shows(type: string, pattern: RegExp): Promise<void> {
    return eventually(async () => expect(await this.condition(type)).toMatch(pattern));
  }

  reaches(version: string): Promise<void> {
    return eventually(async () =>
      expect(await this.condition("Progressing")).toBe(`False AsExpected: Cluster version is ${version}`),
    );
  }

  /** The counts in the messages that a watcher saw for a version. */
  countsFor(version: string): { done: number; total: number; percent: number }[] {
    return this.seen.flatMap((status) => {
      const found = /^Working towards (\S+): (\d+) of (\d+) done \((\d+)% complete\)/.exec(
        conditionIn(status, "Progressing")?.message ?? "",
      );
      return found?.[1] === version
        ? { done: Number(found[2]), total: Number(found[3]), percent: Number(found[4]) }
        : [];
    });
  }

  async stop(): Promise<void> {
    this.#end.abort();
    for (const { child } of this.#processes) child.kill("SIGKILL");
    await Promise.all(this.#processes.map(({ ended }) => ended));
    this.cluster.close();
    this.#server.closeAllConnections();
    this.#server.close();
    await Promise.all([this.registry.stop(), this.sandbox.stop()]);
    rmSync(this.#cache, { recursive: true, force: true });
  }

  /** The sandbox runs no code, so this reports for each Deployment in an `os-` namespace the version that has rolled out. */
  async #playOperators(): Promise<void> {
    const { signal } = this.#end;
    const deployments = new Informer<any>(this.cluster, kinds.DEPLOYMENT);
    const reported = new Map<string, string>();
    void deployments.run(signal);
    while (!signal.aborted) {
      for (const deployment of deployments.known()) {
        const { name, namespace, uid } = deployment.metadata;
        if (namespace !== `os-${name}` || healthOf(deployment).state !== "healthy") continue;
        const ailment = this.ailments.get(name);
        const conditions = WELL.map((condition) => (condition.type === ailment?.type ? ailment : condition));
        const report = {
          conditions,
          versions: { operator: deployment.spec.template.spec.containers[0].image.split(":")[1] },
        };
        const key = JSON.stringify([uid, report]);
        if (reported.get(name) === key) continue;
        // The kind may not be served yet, and the server may be down.
        await reportClusterOperator(this.cluster, name, report).then(
          () => reported.set(name, key),
          () => {},
        );
      }
      await pause(200);
    }
  }
}
