import { execFile, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { dump } from "js-yaml";
import { inject, test as plainTest, vi } from "vitest";
import { CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CRD, NAMESPACE, POD, VOLUME } from "../../../src/core/k8s/kinds.js";
import { type KubeObject, refOf, type TypeRef } from "../../../src/core/k8s/object.js";
import { stringAt } from "../../../src/core/primitives/json.js";
import { hasStatus, UnknownKindError } from "../../../src/io/kube/api-error.js";
import type { Cluster } from "../../../src/io/kube/cluster.js";
import { connect } from "../../../src/io/kube/connect.js";
import { type Ended, runPawl } from "../../support/pawl.js";

/** Retries until `check` stops throwing. */
export function eventually<T>(check: () => T | Promise<T>, seconds = 120): Promise<T> {
  return vi.waitFor(check, { timeout: seconds * 1000, interval: 250 });
}

/** One test's share of the cluster: a namespace, an API group, and all cluster-wide objects with its name in theirs. */
export class Site {
  readonly kubeconfig = inject("kubeconfig");
  readonly namespace = `e2e-${randomBytes(4).toString("hex")}`;
  /** The examples' kinds are in this group here, so that tests share no CRD. */
  readonly group = `${this.namespace}.pawl.test`;
  readonly cluster: Cluster;
  readonly #folder = mkdtempSync(join(tmpdir(), "pawl-e2e-"));

  constructor(cluster: Cluster) {
    this.cluster = cluster;
  }

  /** Runs the built command line in the namespace. It does not throw on failure. */
  pawl(...args: string[]): Promise<Ended> {
    return runPawl([...args, "-n", this.namespace], { KUBECONFIG: this.kubeconfig });
  }

  /** It does not throw on failure. */
  tryKubectl(...args: string[]): Promise<Ended> {
    const flags = ["--kubeconfig", this.kubeconfig, "--cache-dir", join(this.#folder, "cache"), "-n", this.namespace];
    return new Promise((resolve) => {
      const child = execFile("kubectl", [...flags, ...args], { maxBuffer: 2 ** 26 }, (error, stdout, stderr) =>
        resolve({ status: child.exitCode, stdout, stderr: stderr || (error?.message ?? "") }),
      );
    });
  }

  /** Its standard output. It throws on failure. */
  async kubectl(...args: string[]): Promise<string> {
    const { status, stdout, stderr } = await this.tryKubectl(...args);
    if (status !== 0) throw new Error(`kubectl ${args.join(" ")}: ${stderr}`);
    return stdout;
  }

  /** Reaches a port of the cluster from loopback. */
  async forward(namespace: string, target: string, port: number): Promise<{ url: string; stop: () => void }> {
    const flags = ["--kubeconfig", this.kubeconfig, "--cache-dir", join(this.#folder, "cache"), "-n", namespace];
    const child = spawn("kubectl", [...flags, "port-forward", "--address=127.0.0.1", target, `:${port}`]);
    let output = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text: Buffer) => (output += text.toString()));
    const address = await eventually(() => {
      const found = /Forwarding from (\S+)/.exec(output)?.[1];
      if (!found) throw new Error(`kubectl port-forward: ${output}`);
      return found;
    });
    return { url: `http://${address}`, stop: () => void child.kill() };
  }

  /** Writes the documents of each file into a new folder, and returns its path. */
  write(files: Record<string, readonly object[]>): string {
    const folder = mkdtempSync(join(this.#folder, "source-"));
    for (const [name, documents] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), documents.map((document) => dump(document, { noRefs: true })).join("---\n"));
    }
    return folder;
  }

  get(type: TypeRef, name: string): Promise<any> {
    return this.cluster.get({ ...type, namespace: this.namespace, name });
  }

  async list(type: TypeRef, labelSelector?: string): Promise<any[]> {
    const objects = [];
    for await (const object of this.cluster.list({ ...type, namespace: this.namespace }, { labelSelector })) {
      objects.push(object);
    }
    return objects;
  }

  async logOf(pod: string): Promise<string> {
    return this.kubectl("logs", pod);
  }

  /** What a person would look at after a failure. */
  async describe(): Promise<string> {
    const logs = (await this.list(POD)).map(({ metadata }) => ["logs", "--prefix", "--tail=20", metadata.name]);
    const commands = [["get", "all,configmaps,leases"], ["events", "--types=Warning"], ...logs];
    const results = await Promise.all(commands.map((args) => this.tryKubectl(...args)));
    return results.map(({ stdout, stderr }) => stdout + stderr).join("\n");
  }

  /** Starts the removal of everything, and does not wait for it. */
  async clear(): Promise<void> {
    const own = async (type: TypeRef): Promise<KubeObject[]> =>
      (await this.list(type)).filter(({ metadata }) => metadata.name.includes(this.namespace));
    await this.cluster.delete({ ...NAMESPACE, name: this.namespace });
    const crds = await own(CRD);
    // Once they are being deleted, no operator can put a finalizer back.
    for (const crd of crds) await this.cluster.delete(refOf(crd));
    for (const crd of crds) await this.#dropFinalizers(stringAt(crd, "spec", "names", "kind") ?? "");
    for (const type of [CLUSTER_ROLE_BINDING, CLUSTER_ROLE, VOLUME]) {
      for (const object of await own(type)) await this.cluster.delete(refOf(object));
    }
    await this.#unlabelNodes();
    rmSync(this.#folder, { recursive: true, force: true });
  }

  async #dropFinalizers(kind: string): Promise<void> {
    try {
      for (const object of await this.list({ apiVersion: `${this.group}/v1`, kind })) {
        if (!object.metadata.finalizers) continue;
        await this.cluster.delete(refOf(object));
        await this.cluster.patch(refOf(object), { type: "merge", body: { metadata: { finalizers: null } } });
      }
    } catch (error) {
      if (!hasStatus(error, 404) && !(error instanceof UnknownKindError)) throw error;
    }
  }

  async #unlabelNodes(): Promise<void> {
    for (const node of await this.list({ apiVersion: "v1", kind: "Node" })) {
      const own = Object.keys(node.metadata.labels ?? {}).filter((label) => label.includes(this.group));
      const labels = Object.fromEntries(own.map((label) => [label, null]));
      if (own.length > 0) await this.cluster.patch(refOf(node), { type: "merge", body: { metadata: { labels } } });
    }
  }
}

/** Vitest's `test`, whose `site` is cleared afterwards. A failure prints the site's pods, events and logs. */
export const test = plainTest.extend<{ site: Site }>({
  async site({ task }, use) {
    const site = new Site(await connect({ kubeconfig: inject("kubeconfig") }));
    await site.cluster.create({ ...NAMESPACE, metadata: { name: site.namespace } });
    await use(site);
    try {
      if (task.result?.state === "fail") console.error(await site.describe());
      if (!process.env.PAWL_E2E_KEEP) await site.clear();
    } finally {
      site.cluster.close();
    }
  },
});
