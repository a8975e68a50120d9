import { afterAll, beforeAll, inject, onTestFinished } from "vitest";
import { CRD } from "../../../src/core/k8s/kinds.js";
import {
  CONDITIONS_SCHEMA,
  jsonLog,
  Metrics,
  type OperateOptions,
  type Operator,
  operate,
  refOf,
} from "../../../src/io/runtime/index.js";
import { collect, eventually, open, unique, useNamespace } from "../kube/fixtures.js";

/** A namespace and a kind with a status, for the length of the test file. */
export function useGeese(prefix: string) {
  const place = useNamespace(prefix);
  const group = `${place.namespace}.pawl.test`;
  const type = { apiVersion: `${group}/v1`, kind: "Goose" };
  const free = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const properties = { spec: free, status: { ...free, properties: { conditions: CONDITIONS_SCHEMA } } };
  const version = { name: "v1", served: true, storage: true, subresources: { status: {} } };
  const crd = {
    ...CRD,
    metadata: { name: `geese.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Goose", plural: "geese" },
      versions: [{ ...version, schema: { openAPIV3Schema: { type: "object", properties } } }],
    },
  };
  beforeAll(async () => {
    await place.admin.create(crd);
    await eventually(() => collect(place.admin.list(type)));
  });
  afterAll(async () => {
    await place.admin.delete(refOf(crd));
  });

  /** A flock is the geese of one test. */
  const flock = () => {
    const labels = { flock: unique("flock") };
    return {
      labels,
      selection: { ...type, labelSelector: `flock=${labels.flock}` },
      hatch: (spec: object = {}): Promise<any> =>
        place.admin.create({ ...type, metadata: { namespace: place.namespace, name: unique("goose"), labels }, spec }),
    };
  };
  const read = (object: any): Promise<any> => place.admin.get(refOf(object));
  const edit = (object: any, body: any) => place.admin.patch(refOf(object), { type: "merge", body });
  return { place, group, type, flock, read, edit };
}

/** Runs an operator until the test ends. */
export async function start(namespace: string, operator: Partial<Operator>, options: Partial<OperateOptions> = {}) {
  const stopping = new AbortController();
  const lines: any[] = [];
  const metrics = new Metrics();
  const ended = operate(
    { name: unique("op"), permissions: {}, tasks: [], ...operator },
    {
      cluster: options.cluster ?? (await open(inject("kubeconfig"))),
      namespace,
      signal: stopping.signal,
      log: jsonLog((line) => lines.push(JSON.parse(line))),
      listen: { host: "127.0.0.1", port: 0 },
      metrics,
      ...options,
    },
  );
  const settled = ended.catch(() => {});
  const stop = () => {
    stopping.abort();
    return ended;
  };
  onTestFinished(async () => {
    stopping.abort();
    await settled;
  });
  const logged = (msg: string) => lines.filter((line) => line.msg === msg);
  const fetchPath = async (path: string) => {
    const { port } = await eventually(() => logged("Starting")[0] ?? Promise.reject(new Error("not started")));
    const response = await fetch(`http://127.0.0.1:${port}${path}`);
    return { status: response.status, body: await response.text() };
  };
  return { ended, stop, lines, logged, metrics, fetchPath };
}
