import { storedCondition } from "../../../core/k8s/conditions.js";
import { NAMESPACE, SECRET } from "../../../core/k8s/kinds.js";
import { type KubeObject, refOf } from "../../../core/k8s/object.js";
import { valueScrubber } from "../../../core/k8s/secrets.js";
import { messageOf, PawlError, parseJson } from "../../../core/primitives/index.js";
import { isJsonObject, type JsonObject, objectAt, objectsAt, stringAt } from "../../../core/primitives/json.js";
import type { Context } from "../../../io/runtime/context.js";
import { conditionsFor, writeStatus } from "../status.js";
import type { Resource } from "./api.js";
import { secretText } from "./client.js";
import { RetryableError } from "./retryable-error.js";

// What instances and bindings both need in order to ask their broker.

async function secretParameters({ cluster }: Context, resource: KubeObject): Promise<JsonObject[]> {
  const read = async (source: JsonObject): Promise<JsonObject> => {
    const [name = "", key = ""] = ["name", "key"].map((field) => stringAt(source, "secretKeyRef", field));
    const text = secretText(await cluster.get({ ...SECRET, namespace: resource.metadata.namespace, name }), key);
    const fault = (what: string): RetryableError =>
      new RetryableError("ErrorWithParameters", `The key ${key} of secret/${name} ${what}.`);
    if (text === undefined) throw fault("does not exist");
    try {
      const parameters = parseJson(text.replace(/^\uFEFF/, ""));
      if (isJsonObject(parameters)) return parameters;
    } catch {
      // The parser's message would quote the Secret.
    }
    throw fault("does not hold a JSON object");
  };
  return Promise.all(objectsAt(resource, "spec", "parametersFrom").map(read));
}

/** `parameters` and `parametersFrom` together. Undefined if there are none. */
export async function parametersOf(context: Context, resource: KubeObject): Promise<JsonObject | undefined> {
  const sources = [objectAt(resource, "spec", "parameters") ?? {}, ...(await secretParameters(context, resource))];
  const entries = sources.flatMap((source) => Object.entries(source));
  const names = entries.map(([name]) => name);
  const repeated = names.find((name, index) => names.indexOf(name) < index);
  if (repeated) throw new RetryableError("ErrorWithParameters", `The parameter ${repeated} is given twice.`);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** A Secret that has gone, as with its namespace, must not hold up a deletion. */
export async function scrubberFor(context: Context, resource: KubeObject): Promise<(text: string) => string> {
  const secrets = await secretParameters(context, resource).catch((error: unknown) => {
    if (!(error instanceof RetryableError)) throw error;
  });
  return valueScrubber(secrets);
}

export async function namespaceUid({ cluster }: Context, name: string): Promise<string> {
  return (await cluster.get({ ...NAMESPACE, name }, { metadataOnly: true }))?.metadata.uid ?? name;
}

/** The API's `context`. By custom, a cluster's ID is the UID of its kube-system. */
export async function platformContext(context: Context, namespace: string, instance: string): Promise<JsonObject> {
  return {
    platform: "kubernetes",
    namespace,
    clusterid: await namespaceUid(context, "kube-system"),
    instance_name: instance,
  };
}

/** Writes the defaults that the spec lacks into it, and into `resource`. */
export async function fillSpec(
  { cluster }: Context,
  resource: Resource,
  defaults: Record<string, string | undefined>,
): Promise<void> {
  const spec = Object.fromEntries(
    Object.entries(defaults).filter(([key]) => stringAt(resource, "spec", key) === undefined),
  );
  if (Object.keys(spec).length === 0) return;
  const metadata = { resourceVersion: resource.metadata.resourceVersion };
  Object.assign(resource, await cluster.patch(refOf(resource), { type: "merge", body: { metadata, spec } }));
}

/** Whoever may write a spec could otherwise name another team's ID, and then read its credentials or delete it. */
export async function refuseBorrowedId(context: Context, resource: Resource, id: string): Promise<void> {
  const { apiVersion, kind, metadata } = resource;
  if (id === metadata.uid) return;
  for await (const other of context.cluster.list({ apiVersion, kind })) {
    const isEarlier = (other.metadata.creationTimestamp ?? "") <= (metadata.creationTimestamp ?? "");
    const held = stringAt(other, "status", "atBroker", kind === "ServiceBinding" ? "bindingID" : "instanceID");
    const claims =
      held === id || other.metadata.uid === id || (isEarlier && stringAt(other, "spec", "externalID") === id);
    if (claims && other.metadata.uid !== metadata.uid)
      throw new RetryableError("ExternalIDInUse", `Another ${kind} has this externalID.`);
  }
}

/** An `onFailure`. A conflict or an outage of the cluster says nothing about the resource, and is only retried. */
export async function showRetryableError(resource: KubeObject, error: unknown, { cluster }: Context): Promise<void> {
  if (
    !(error instanceof RetryableError) &&
    (!(error instanceof PawlError) || storedCondition(resource, "Ready")?.status === "True")
  )
    return;
  const reason = error instanceof RetryableError ? error.reason : "ReconcileFailed";
  await writeStatus(cluster, resource, (current) => {
    const failure = storedCondition(current, "Failed");
    const ready = { type: "Ready", status: "False" as const, reason, message: messageOf(error) };
    return { conditions: conditionsFor(current, [ready, ...(failure ? [failure] : [])]) };
  });
}
