import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { test as baseTest, expect, inject, vi } from "vitest";
import * as kinds from "../../../src/core/k8s/kinds.js";
import { nameOf, type TypeRef } from "../../../src/core/k8s/object.js";
import { pause } from "../../../src/io/http/abort.js";
import type { Cluster } from "../../../src/io/kube/cluster.js";
import { connect } from "../../../src/io/kube/connect.js";
import { runPawl } from "../../support/pawl.js";
import { LOGIN, type Replica, type Reply, type Sending, send, startReplica } from "./replica.js";
import { type Files, SERVICES, writeFolder } from "./services.js";

export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 200_000, interval: 250 });

export interface Offer {
  service_id: string;
  plan_id: string;
}

export const offer = (service: string, plan = "small"): Offer => ({
  service_id: service,
  plan_id: `${service}-${plan}`,
});
export const instancePath = (id: string) => `/v2/service_instances/${encodeURIComponent(id)}`;
export const bindingPath = (id: string, binding: string) =>
  `${instancePath(id)}/service_bindings/${encodeURIComponent(binding)}`;
export const ASYNC = "accepts_incomplete=true";

const WATCHED = [
  kinds.SECRET,
  kinds.CONFIG_MAP,
  kinds.LEASE,
  kinds.POD,
  kinds.JOB,
  kinds.DEPLOYMENT,
  kinds.ROLE_BINDING,
];

/** One broker, with its replicas, its namespace, and a tenant's namespace that callers may name. */
export class Market {
  readonly kubeconfig = inject("kubeconfig");
  readonly home = `broker-${randomBytes(4).toString("hex")}`;
  readonly tenant = `${this.home}-tenant`;
  readonly folder = writeFolder({ auth: `${LOGIN}\n` });
  readonly replicas: Replica[] = [];
  /** Those that instances got for themselves. */
  readonly namespaces = new Set<string>();
  cluster!: Cluster;
  #flags: string[] = [];
  #turn = 0;

  async open({ services = SERVICES as Files | string, replicas = 1, flags = [] as string[] } = {}): Promise<this> {
    this.cluster = await connect({ kubeconfig: this.kubeconfig });
    await this.cluster.create({ ...kinds.NAMESPACE, metadata: { name: this.tenant } });
    const folder = typeof services === "string" ? services : writeFolder(services, join(this.folder, "services"));
    this.#flags = [`--services=${folder}`, `--auth-file=${this.folder}/auth`, `--namespace=${this.home}`, "--settle=0"];
    this.#flags.push(`--allow-namespace=${this.home}*`, ...flags);
    await Promise.all(Array.from({ length: replicas }, (_, index) => this.start(index)));
    return this;
  }

  async start(index: number, kubeconfig = this.kubeconfig): Promise<void> {
    this.replicas[index] = await startReplica(kubeconfig, this.#flags);
  }

  async kill(index: number, signal: NodeJS.Signals = "SIGKILL") {
    this.replicas[index]!.child.kill(signal);
    return this.replicas[index]!.ended;
  }

  pawl(...args: string[]) {
    return runPawl(args, { KUBECONFIG: this.kubeconfig });
  }

  /** Goes to the replicas in turn, as through a load balancer, and to the next if one is dead. */
  async call(method: string, path: string, sending?: Sending): Promise<Reply> {
    for (let attempt = 1; ; attempt++) {
      try {
        const reply = await send(this.replicas[this.#turn++ % this.replicas.length]!.url, method, path, sending);
        const namespace = reply.body?.metadata?.attributes?.namespace;
        if (namespace && namespace !== this.tenant) this.namespaces.add(namespace);
        return reply;
      } catch (error) {
        if (attempt === 600) throw error;
        await pause(100);
      }
    }
  }

  provision(id: string, wanted: Offer, more: object = {}): Promise<Reply> {
    const body = {
      ...wanted,
      organization_guid: "org",
      space_guid: "space",
      context: { namespace: this.tenant },
      ...more,
    };
    return this.call("PUT", `${instancePath(id)}?${ASYNC}`, { body });
  }

  update(id: string, body: object): Promise<Reply> {
    return this.call("PATCH", `${instancePath(id)}?${ASYNC}`, { body });
  }

  bind(id: string, binding: string, body: object, query = ""): Promise<Reply> {
    return this.call("PUT", `${bindingPath(id, binding)}?${query}`, { body });
  }

  remove(path: string, { service_id, plan_id }: Offer, query = ASYNC): Promise<Reply> {
    return this.call("DELETE", `${path}?service_id=${service_id}&plan_id=${plan_id}&${query}`);
  }

  poll(path: string, operation?: string): Promise<Reply> {
    return this.call("GET", `${path}/last_operation${operation ? `?operation=${operation}` : ""}`);
  }

  /** Polls a 202 to its end, and gives the last body, with the state `gone` for a 410. */
  async finish(path: string, started: Reply | Promise<Reply>, seen: string[] = []): Promise<any> {
    const { status, body } = await started;
    expect([status, body.description]).toEqual([202, undefined]);
    for (let wait = 100; ; wait = Math.min(wait * 1.3, 1000)) {
      const reply = await this.poll(path, body.operation);
      if (reply.status === 410) return { state: "gone" };
      expect(reply.status).toBe(200);
      if (reply.body.state !== "in progress") return reply.body;
      seen.push(reply.body.description);
      await pause(wait);
    }
  }

  /** Gives the release's name and namespace. */
  async provisioned(id: string, wanted: Offer, more: object = {}): Promise<{ release: string; namespace: string }> {
    const reply = await this.provision(id, wanted, more);
    expect(await this.finish(instancePath(id), reply)).toEqual({ state: "succeeded", description: "Provisioned." });
    return reply.body.metadata.attributes;
  }

  async deprovisioned(id: string, wanted: Offer): Promise<void> {
    expect(await this.finish(instancePath(id), this.remove(instancePath(id), wanted))).toEqual({ state: "gone" });
  }

  async list(type: TypeRef, namespace?: string, labelSelector?: string): Promise<any[]> {
    const objects = [];
    for await (const object of this.cluster.list({ ...type, namespace }, { labelSelector })) objects.push(object);
    return objects;
  }

  /** What stands in the broker's namespace and the tenant's, and the namespaces that the broker has made. */
  async contents(): Promise<any[]> {
    const lists = [this.home, this.tenant].flatMap((namespace) => WATCHED.map((type) => this.list(type, namespace)));
    const namespaces = (await this.list(kinds.NAMESPACE)).filter(({ metadata }) => this.namespaces.has(metadata.name));
    const markers = await this.list(kinds.CONFIG_MAP, undefined, `pawl.dev/broker=${this.home}`);
    return [...(await Promise.all(lists)).flat(), ...namespaces, ...markers].filter(
      ({ metadata }) => metadata.name !== "kube-root-ca.crt",
    );
  }

  /** A Lease goes just after its record, so that alone may take a moment. */
  async expectNothingLeft(): Promise<void> {
    const names = async () => (await this.contents()).map(nameOf);
    expect((await names()).filter((name) => !/^lease\/(instance|binding)-/.test(name))).toEqual([]);
    await eventually(async () => expect(await names()).toEqual([]));
  }

  async close(): Promise<void> {
    await Promise.all(this.replicas.map((_, index) => this.kill(index)));
    for (const name of [this.home, this.tenant, ...this.namespaces])
      await this.cluster?.delete({ ...kinds.NAMESPACE, name });
    this.cluster?.close();
    rmSync(this.folder, { recursive: true, force: true });
  }
}

export const test = baseTest.extend<{ market: Market }>({
  async market({ task }, use) {
    const market = new Market();
    await use(market);
    if (task.result?.state === "fail")
      console.error(
        market.replicas
          .flatMap(({ log }) =>
            log()
              .split("\n")
              .filter((line) => !/"status":[24]/.test(line))
              .slice(-30),
          )
          .join("\n"),
      );
    await market.close();
  },
});

/** The same numbers in [0, 1) for the same seed. */
export function seeded(seed: number): () => number {
  let state = seed;
  return () => (state = (Math.imul(state ^ (state >>> 15), 2246822519) + 2654435761) >>> 0) / 2 ** 32;
}
