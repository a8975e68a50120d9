import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, expect, inject, vi } from "vitest";
import { refOf } from "../../../src/core/k8s/object.js";
import { hasStatus, type StatusCause } from "../../../src/io/kube/api-error.js";
import type { Cluster } from "../../../src/io/kube/cluster.js";
import { connect } from "../../../src/io/kube/connect.js";
import { crdOf, localSchema, object, PRESERVE, probe } from "./schemas.js";

export interface Answer {
  object?: any;
  causes: StatusCause[];
}

const eventually = (check: () => Promise<unknown>) => vi.waitFor(check, { timeout: 90_000, interval: 100 });

/** A CRD on the real server. */
class LiveCrd {
  readonly #cluster: Cluster;
  readonly #group = `schema-${randomUUID().slice(0, 8)}.pawl.test`;
  readonly #path = `/apis/${this.#group}/v1/probes`;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  probe(fields: object, name?: string) {
    return probe(fields, name, this.#group);
  }

  /** Returns our own reading of the schema. A field with a default shows when the server has taken it up. */
  async define(root: any) {
    const mark = randomUUID();
    const marked = { ...root, properties: { ...root.properties, mark: { type: "string", default: mark } } };
    await this.#cluster.apply(crdOf(marked, this.#group));
    await eventually(async () => expect((await this.create(this.probe({}))).object?.mark).toBe(mark));
    return localSchema(marked);
  }

  /** Stores objects while the CRD takes anything, so that a later schema finds them in place. */
  async store(objects: any[]) {
    await this.define(object({}, PRESERVE));
    const send = (body: any) => this.#cluster.request({ method: "POST", path: this.#path, body });
    return Promise.all(objects.map(async (body): Promise<any> => (await send(body)).body));
  }

  async read(name: string): Promise<any> {
    return (await this.#cluster.request({ method: "GET", path: `${this.#path}/${name}` })).body;
  }

  create(body: any) {
    return this.#dryRun("POST", this.#path, body);
  }

  update(body: any) {
    return this.#dryRun("PUT", `${this.#path}/${body.metadata.name}`, body);
  }

  remove() {
    return this.#cluster.delete(refOf(crdOf({}, this.#group)));
  }

  async #dryRun(method: "POST" | "PUT", path: string, body: any): Promise<Answer> {
    try {
      const query = { dryRun: "All", fieldValidation: "Ignore" };
      return { object: (await this.#cluster.request({ method, path, body, query })).body, causes: [] };
    } catch (error) {
      if (hasStatus(error, 422)) return { causes: error.causes };
      // A malformed embedded resource is refused while the request is decoded.
      if (hasStatus(error, 400)) return { causes: [{ reason: "BadRequest", field: "", message: error.message }] };
      throw error;
    }
  }
}

/** Gives a maker of CRDs, which are removed after the file's tests. */
export function useServer() {
  let cluster: Cluster;
  const made: LiveCrd[] = [];
  beforeAll(async () => {
    cluster = await connect({ kubeconfig: inject("kubeconfig"), concurrency: 4 });
  });
  afterAll(async () => {
    await Promise.all(made.map((crd) => crd.remove()));
    cluster.close();
  });
  return () => {
    made.push(new LiveCrd(cluster));
    return made.at(-1)!;
  };
}
