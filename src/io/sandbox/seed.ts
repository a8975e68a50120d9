import { closeSync, openSync } from "node:fs";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { Client, credentials } from "@grpc/grpc-js";
import { isBuiltIn } from "../../core/k8s/kinds.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { fullNameOf, groupOf, withMetadata } from "../../core/k8s/object.js";
import { PawlError, stringifyJson } from "../../core/primitives/index.js";
import { unlessAborted } from "../http/abort.js";
import { FILES } from "./configuration.js";

/** An object to store as it is, with its UID and status. */
export interface Seed {
  object: KubeObject;
  plural: string;
}

const PUTS_AT_ONCE = 64;

/** The built-in kinds that the API server does not store under their plural alone. */
const PREFIXES: Record<string, string> = {
  services: "services/specs",
  endpoints: "services/endpoints",
  nodes: "minions",
  ingresses: "ingress",
  replicationcontrollers: "controllers",
  customresourcedefinitions: "apiextensions.k8s.io/customresourcedefinitions",
  apiservices: "apiregistration.k8s.io/apiservices",
};

function etcdKeyOf({ object, plural }: Seed): string {
  const { namespace, name } = object.metadata;
  const prefix = isBuiltIn(object) ? (PREFIXES[plural] ?? plural) : `${groupOf(object.apiVersion)}/${plural}`;
  return `/registry/${prefix}/${namespace ? `${namespace}/` : ""}${name}`;
}

/** Etcd's PutRequest. The JSON is compact, since a DaemonSet's revisions are compared as text. */
function encodePut(seed: Seed): Buffer {
  const value = stringifyJson(withMetadata(seed.object, { resourceVersion: undefined }));
  const writer = new BinaryWriter().tag(1, WireType.LengthDelimited).string(etcdKeyOf(seed));
  return Buffer.from(writer.tag(2, WireType.LengthDelimited).string(value).finish());
}

/**
 * Writes objects into etcd before the API server starts. Created through the API they would get new UIDs, and the
 * garbage collector would take their dependents.
 */
export async function seedEtcd(workDirectory: string, seeds: readonly Seed[], signal: AbortSignal): Promise<void> {
  // A socket's path is limited to about 100 bytes.
  const folder = openSync(workDirectory, "r");
  const client = new Client(`unix:/proc/self/fd/${folder}/${FILES.etcdSocket}`, credentials.createInsecure(), {
    "grpc.enable_http_proxy": 0,
  });
  const put = (seed: Seed): Promise<void> =>
    new Promise((resolve, reject) => {
      client.makeUnaryRequest(
        "/etcdserverpb.KV/Put",
        encodePut,
        () => ({}),
        seed,
        (error) =>
          error ? reject(new PawlError(`cannot copy ${fullNameOf(seed.object)}: ${error.details}`)) : resolve(),
      );
    });
  try {
    for (let start = 0; start < seeds.length; start += PUTS_AT_ONCE)
      await unlessAborted(Promise.all(seeds.slice(start, start + PUTS_AT_ONCE).map(put)), signal);
  } finally {
    client.close();
    closeSync(folder);
  }
}
