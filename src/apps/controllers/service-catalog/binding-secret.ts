import { SECRET } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { stringifyJson } from "../../../core/primitives/index.js";
import { type JsonObject, objectAt, objectsAt, stringAt, stringMapAt, valueAt } from "../../../core/primitives/json.js";
import { parsePathPattern } from "../../../core/release/mapping.js";
import type { Context } from "../../../io/runtime/context.js";
import { controllerOf, ownedBy } from "../../../io/runtime/owners.js";
import { deleteByUid } from "../guarded-apply.js";
import { specText } from "./offers.js";
import { RetryableError } from "./retryable-error.js";

/** Lets the controller watch these Secrets and no others. */
export const SECRET_LABEL = "pawl.dev/service-binding";

/** servicebinding.io's entries, and what brokers often call them. */
const SYNONYMS = { host: "hostname", username: "user", uri: "url" };

/** By key, in base64. */
type Entries = Map<string, string>;

function encoded(value: unknown): string {
  return Buffer.from(typeof value === "string" ? value : stringifyJson(value)).toString("base64");
}

function fault(message: string): RetryableError {
  return new RetryableError("ErrorInjectingBindResult", message);
}

function addedValue(addKey: JsonObject, credentials: JsonObject): string {
  const expression = stringAt(addKey, "jsonPathExpression");
  if (!expression) return stringAt(addKey, "value") ?? encoded(stringAt(addKey, "stringValue") ?? "");
  return encoded(
    expression.replace(/\{\$?([^{}]*)\}/g, (whole, written: string) => {
      const path = parsePathPattern(written);
      if (!path || path.includes(null)) throw fault(`${whole} is not a plain path, such as {.hosts[0].name}.`);
      const value = valueAt(credentials, ...path.filter((segment) => segment !== null));
      if (value === undefined) throw fault(`The credentials have no ${whole}.`);
      return typeof value === "string" ? value : stringifyJson(value);
    }),
  );
}

async function keysFrom(
  { cluster }: Context,
  { metadata: { namespace } }: KubeObject,
  from: JsonObject,
): Promise<[string, string][]> {
  const name = stringAt(from, "secretRef", "name") ?? "";
  // The controller can read every Secret, and the binding's author cannot.
  if ((stringAt(from, "secretRef", "namespace") || namespace) !== namespace)
    throw fault("addKeysFrom may name only a Secret in the binding's own namespace.");
  const secret = name ? await cluster.get({ ...SECRET, namespace, name }) : undefined;
  if (!secret) throw fault(`addKeysFrom names secret/${name}, which does not exist.`);
  return Object.entries(stringMapAt(secret, "data"));
}

async function transform(
  context: Context,
  binding: KubeObject,
  entries: Entries,
  credentials: JsonObject,
): Promise<void> {
  for (const step of objectsAt(binding, "spec", "secretTransforms")) {
    const [addKey, addKeysFrom] = [objectAt(step, "addKey"), objectAt(step, "addKeysFrom")];
    const [from = "", to] = ["from", "to"].map((key) => stringAt(step, "renameKey", key));
    const renamed = entries.get(from);
    if (renamed !== undefined && to && entries.delete(from)) entries.set(to, renamed);
    if (addKey) entries.set(stringAt(addKey, "key") ?? "", addedValue(addKey, credentials));
    for (const [key, value] of addKeysFrom ? await keysFrom(context, binding, addKeysFrom) : [])
      entries.set(key, value);
    entries.delete(stringAt(step, "removeKey", "key") ?? "");
  }
}

/** The binding's Secret, if it is there. One that is somebody else's is a retryable error. */
export async function ownSecret({ cluster }: Context, binding: KubeObject): Promise<KubeObject | undefined> {
  const name = specText(binding, "secretName") || binding.metadata.name;
  const secret = await cluster.get({ ...SECRET, namespace: binding.metadata.namespace, name });
  if (!secret || controllerOf(secret)?.uid === binding.metadata.uid) return secret;
  throw fault(`secret/${name} exists, and does not belong to this binding.`);
}

export async function deleteSecret({ cluster }: Context, secret: KubeObject): Promise<void> {
  await deleteByUid(cluster, secret);
}

/** Lays the credentials out as servicebinding.io describes. `defaults` has the `type` and the `provider`. */
export async function writeSecret(
  context: Context,
  binding: KubeObject,
  credentials: JsonObject,
  defaults: JsonObject,
): Promise<void> {
  const synonyms = Object.entries(SYNONYMS).map(([key, synonym]) => [key, valueAt(credentials, synonym)] as const);
  const given = [...Object.entries(defaults), ...synonyms, ...Object.entries(credentials)];
  const entries: Entries = new Map(
    given.flatMap(([key, value]) => (value === undefined || value === null ? [] : [[key, encoded(value)]])),
  );
  await transform(context, binding, entries, credentials);
  const keyFor = (key: string): string => key.replace(/[^\w.-]|^\.\.|^\.$/g, "_").slice(0, 253);
  const type = `servicebinding.io/${Buffer.from(entries.get("type") ?? encoded(defaults.type), "base64").toString()}`;
  const data = Object.fromEntries([...entries].map(([key, value]) => [keyFor(key), value]));
  let present = await ownSecret(context, binding);
  // A Secret's type cannot change.
  if (present && present.type !== type) present = await deleteSecret(context, present).then(() => undefined);
  const metadata = {
    ...present?.metadata,
    name: specText(binding, "secretName"),
    labels: { ...present?.metadata.labels, [SECRET_LABEL]: "true" },
  };
  const secret = ownedBy(binding, { ...SECRET, metadata, type, data });
  await (present ? context.cluster.replace(secret) : context.cluster.create(secret));
}
