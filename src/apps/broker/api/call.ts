import { isJsonObject, type JsonObject, valueAt } from "../../../core/primitives/json.js";
import type { ParameterSchema } from "../services/parameters.js";
import { type Plan, planOf, type Service, type Services } from "../services/service.js";
import type { Store } from "../state/store.js";
import type { Worker } from "../work/worker.js";
import { malformed } from "./answers.js";

/** What every handler works with. */
export interface Broker {
  services: Services;
  store: Store;
  worker: Worker;
  /** Patterns of the namespaces that a caller's context may name. */
  allowedNamespaces: readonly string[];
}

/** One authenticated request. */
export interface Call {
  instanceId: string;
  /** Empty on an instance's routes. */
  bindingId: string;
  query: URLSearchParams;
  body: JsonObject;
  /** The 17 of 2.17. */
  minorVersion: number;
  /** Undefined if the caller does not say. */
  acceptsIncomplete: boolean | undefined;
  user: string | undefined;
  /** Aborts when the caller has gone, or the broker stops. */
  signal: AbortSignal;
}

/** Generated clients send an empty string or a null for what they leave out. */
export function optionalText(holder: JsonObject, key: string): string | undefined {
  const value = valueAt(holder, key) ?? "";
  if (typeof value !== "string") throw malformed(`${key} must be a string.`);
  return value || undefined;
}

export function neededText(holder: JsonObject, key: string): string {
  const text = optionalText(holder, key);
  if (text === undefined) throw malformed(`${key} is missing.`);
  return text;
}

export function optionalMap(holder: JsonObject, key: string): JsonObject | undefined {
  const value = valueAt(holder, key) ?? undefined;
  if (value === undefined || isJsonObject(value)) return value;
  throw malformed(`${key} must be an object.`);
}

export function serviceIn({ services }: Broker, id: string): Service {
  const service = services.get(id);
  if (!service) throw malformed("service_id names no service in the catalog.");
  return service;
}

export function planIn(service: Service, id: string): Plan {
  const plan = planOf(service, id);
  if (!plan) throw malformed(`plan_id names no plan of the service ${service.name}.`);
  return plan;
}

export function checkService(record: { serviceId: string }, serviceId: string): void {
  if (record.serviceId !== serviceId) throw malformed("service_id is not that of the instance.");
}

/** A deletion's `service_id`. Neither ID need be in the catalog, so that a withdrawn service's instances can go. */
export function serviceIdToDelete({ query }: Call): string {
  const given = Object.fromEntries(query);
  neededText(given, "plan_id");
  return neededText(given, "service_id");
}

export function settingsFrom(schema: ParameterSchema, parameters: JsonObject): JsonObject {
  const result = schema.check(parameters);
  if ("complaint" in result) throw malformed(`${result.complaint}.`);
  return result.settings;
}

/** For a fetch: passwords go in and never come back. Without a schema there is no telling which they are. */
export function publicPart(parameters: JsonObject, schema: ParameterSchema | undefined): JsonObject {
  return Object.fromEntries(Object.entries(parameters).filter(([name]) => schema?.isSecret(name) === false));
}
