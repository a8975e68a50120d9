import { randomBytes } from "node:crypto";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { test as baseTest, expect, inject, vi } from "vitest";
import { CRD, NAMESPACE, VALIDATING_WEBHOOK } from "../../../../src/core/k8s/kinds.js";
import { refOf } from "../../../../src/core/k8s/object.js";
import type { JsonObject } from "../../../../src/core/primitives/json.js";
import { placeObject, scopeRule } from "../../../../src/core/release/placement.js";
import * as pawl from "../../../../src/engine/index.js";
import { type FaultProxy, type ProxiedRequest, startProxy } from "../../../support/fault-proxy.js";
import { startPawl } from "../../../support/pawl.js";
import { namespace } from "./objects.js";

/** Objects, or the path of a source. */
type Input = readonly JsonObject[] | string;

export function eventually<T>(attempt: () => T | Promise<T>): Promise<T> {
  return vi.waitFor(attempt, { timeout: 90_000, interval: 100 });
}

export function isWrite({ method, query, path }: ProxiedRequest): boolean {
  return method !== "GET" && query.dryRun === undefined && !/^\/apis\/auth\w+\.k8s\.io\//.test(path);
}

export function isOnLedger({ path, body }: ProxiedRequest): boolean {
  return /\/(secrets|leases)\/pawl\./.test(path) || body?.metadata?.labels?.["pawl.dev/ledger"] !== undefined;
}

export const isObjectWrite = (request: ProxiedRequest): boolean => isWrite(request) && !isOnLedger(request);

/** `apply deployments/web` */
export function describeRequest({ method, path }: ProxiedRequest): string {
  return `${method === "PATCH" ? "apply" : method.toLowerCase()} ${path.split("/").slice(-2).join("/")}`;
}

export function eventsIn(stdout: string): any[] {
  return stdout
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

/** The count never falls, is truncated, and is whole only if the last event is a success. */
export function expectTrueProgress(events: readonly any[]): void {
  const progress = events.filter(({ type }) => type === "progress");
  const counts = progress.map(({ done }) => done);
  expect(counts).toEqual(counts.toSorted((a, b) => a - b));
  expect(new Set(progress.map(({ total }) => total)).size).toBe(1);
  for (const { done, total, percent } of progress) expect(percent).toBe(Math.floor((100 * done) / total));
  const whole = progress.filter(({ percent }) => percent === 100);
  expect(whole).toEqual(events.at(-1).outcome === "succeeded" ? [progress.at(-1)] : []);
}

/** The release `demo` in a namespace of its own. Pawl reaches the cluster through `proxy`, and the test as `admin`. */
export class Scene {
  readonly home = `apply-${randomBytes(4).toString("hex")}`;
  /** An API group that no other test uses. */
  readonly group = `${this.home}.test`;
  readonly id = { name: "demo", namespace: this.home };
  readonly admin: pawl.Cluster;
  readonly cluster: pawl.Cluster;
  readonly proxy: FaultProxy;
  readonly folder: string;
  #files = 0;

  constructor(admin: pawl.Cluster, cluster: pawl.Cluster, proxy: FaultProxy, folder: string) {
    [this.admin, this.cluster, this.proxy, this.folder] = [admin, cluster, proxy, folder];
  }

  async file(input: Input): Promise<string> {
    if (typeof input === "string") return input;
    return this.write(`release-${++this.#files}.yaml`, input.map((each) => JSON.stringify(each)).join("\n---\n"));
  }

  async write(name: string, text: string): Promise<string> {
    const path = join(this.folder, name);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, text);
    return path;
  }

  /** `stopWhen` ends the run at a progress event, as Ctrl-C would. `writes` are those that the server took. */
  async apply(
    input: Input,
    options: pawl.ApplyOptions & pawl.SourceOptions & { stopWhen?: (progress: pawl.Progress) => boolean } = {},
  ) {
    const source = await pawl.openSource(await this.file(input), options);
    const [events, from, stop] = [[] as any[], this.proxy.requests.length, new AbortController()];
    const onEvent = (event: pawl.ReleaseEvent): void => {
      events.push(event);
      if (event.type === "progress" && options.stopWhen?.(event)) stop.abort(new pawl.PawlError("stopped"));
    };
    const settings = { settleMs: 0, timeoutMs: 150_000, onEvent, signal: stop.signal, ...options };
    await pawl.apply(this.cluster, this.id, source, settings).catch((error: unknown) => {
      if (error !== settings.signal.reason) throw error;
    });
    const requests = this.proxy.requests.slice(from);
    const writes = requests.filter((request) => isObjectWrite(request) && request.status! < 300).map(describeRequest);
    const findings: pawl.Finding[] = events.filter(({ type }) => type === "finding");
    return { ...(events.at(-1) as pawl.Finished), events, findings, requests, writes };
  }

  /** An apply that has to succeed. */
  async install(...args: Parameters<Scene["apply"]>) {
    const run = await this.apply(...args);
    const errors = run.findings.filter(({ severity }) => severity === "error").map(({ message }) => message);
    expect(run.outcome, [run.message, ...errors].join("\n")).toBe("succeeded");
    expectTrueProgress(run.events);
    return run;
  }

  async plan(input: Input, options: pawl.SourceOptions = {}): Promise<pawl.PlanReport> {
    return pawl.plan(this.cluster, this.id, await pawl.openSource(await this.file(input), options));
  }

  status(): Promise<pawl.ReleaseStatus> {
    return pawl.status(this.admin, this.id);
  }

  start(args: string[], onLine?: (line: string) => void) {
    return startPawl(["--kubeconfig", this.proxy.kubeconfig, "-n", this.home, ...args], { onLine });
  }

  run(...args: string[]) {
    return this.start(args).ended;
  }

  placed(manifest: any): any {
    return placeObject(manifest, this.home, scopeRule([])(manifest));
  }

  live(manifest: any): Promise<any> {
    return this.admin.get(refOf(this.placed(manifest)));
  }

  async remove(manifest: any): Promise<void> {
    await this.admin.delete(refOf(this.placed(manifest)));
    await eventually(async () => expect(await this.live(manifest)).toBeUndefined());
  }

  edit(manifest: any, body: JsonObject, fieldManager: string, subresource?: string) {
    return this.admin.patch(refOf(this.placed(manifest)), { type: "merge", body }, { fieldManager, subresource });
  }

  /** Runs the command line until `isLast` picks a request. The server acts on that one, and pawl dies unanswered. */
  async killedAt(args: string[], isLast: (request: ProxiedRequest) => boolean) {
    const { child, ended } = this.start([...args, "-o", "json"]);
    let last: ProxiedRequest | undefined;
    this.proxy.intercept = (request) => {
      if (last) return "drop";
      if (!isLast(request)) return "pass";
      last = request;
      child.kill("SIGKILL");
      return "drop-answer";
    };
    const result = await ended;
    if (last) await eventually(() => expect(last?.status).toBeDefined());
    this.proxy.intercept = undefined;
    return { ...result, last, events: eventsIn(result.stdout) };
  }

  get lease(): any {
    return { apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata: { name: "pawl.demo" } };
  }

  async close(): Promise<void> {
    this.cluster.close();
    await this.proxy.close();
    const labelSelector = `pawl.dev/release-namespace=${this.home}`;
    for (const type of [VALIDATING_WEBHOOK, CRD, NAMESPACE]) {
      for await (const made of this.admin.list(type, { labelSelector, metadataOnly: true })) {
        await this.admin.delete(refOf(made));
      }
    }
    await this.admin.delete({ ...NAMESPACE, name: this.home });
    this.admin.close();
    await rm(this.folder, { recursive: true });
  }
}

async function openScene(): Promise<Scene> {
  const proxy = await startProxy(inject("kubeconfig"));
  const [admin, cluster] = await Promise.all([
    pawl.connect({ kubeconfig: inject("kubeconfig") }),
    pawl.connect({ kubeconfig: proxy.kubeconfig }),
  ]);
  return new Scene(admin, cluster, proxy, await mkdtemp(join(tmpdir(), "pawl-apply-")));
}

/** The namespace of `scene` exists, and that of `emptyScene` does not. */
export const test = baseTest.extend<{ emptyScene: Scene; scene: Scene }>({
  // oxlint-disable-next-line no-empty-pattern -- Vitest reads a fixture's dependencies from this pattern.
  async emptyScene({}, use) {
    const scene = await openScene();
    await use(scene);
    await scene.close();
  },
  async scene({ emptyScene }, use) {
    await emptyScene.admin.create(namespace(emptyScene.home));
    await use(emptyScene);
  },
}).concurrent;

export const waitsFor = (pattern: RegExp) => (progress: pawl.Progress) =>
  progress.waitingOn.some(({ reason }) => pattern.test(reason));
