import type { JsonObject } from "../../../core/primitives/json.js";
import type { Playbook } from "../state/records.js";
import type { ParameterSchema } from "./parameters.js";
import type { Template } from "./template.js";

export interface Plan {
  id: string;
  name: string;
  isBindable: boolean;
  isRotatable: boolean;
  /** The IDs of the plans that an instance may move to. */
  successors: readonly string[];
  maintenanceVersion?: string;
  create: ParameterSchema;
  /** Without it, whatever a new instance may have can be changed. */
  update?: ParameterSchema;
  bind: ParameterSchema;
  /** The service's `values`, with the plan's over them. */
  values: JsonObject;
  /** Objects that only this plan has. */
  manifests: Template[];
}

export type SecretKind = "password" | "name";

/** How a service is made of releases. */
export interface Recipe {
  kind: "release";
  manifests: Template[];
  chart?: { folder: string; values?: Template };
  secrets: Record<string, SecretKind>;
  /** Each says which field of which live object to read. */
  outputs: Record<string, Template>;
  dashboardUrl?: Template;
  binding: {
    secrets: Record<string, SecretKind>;
    /** Credentials, endpoints and the like. */
    response: Template;
    lifetimeMs?: number;
    bind: Template[];
    unbind: Template[];
  };
}

export interface Service {
  id: string;
  name: string;
  /** The file that defines it. */
  file: string;
  /** As `GET /v2/catalog` gives it. */
  entry: JsonObject;
  plans: Plan[];
  requiresApp: boolean;
  /** A playbook bundle without an image can be listed, but not provisioned. */
  making: Recipe | { kind: "playbook"; playbook: Playbook | undefined };
}

export type Services = ReadonlyMap<string, Service>;

export function planOf(service: Service, planId: string): Plan | undefined {
  return service.plans.find(({ id }) => id === planId);
}

export function playbookOf(service: Service | undefined): Playbook | undefined {
  return service?.making.kind === "playbook" ? service.making.playbook : undefined;
}
