import isVersion from "semver/functions/valid.js";
import * as v from "valibot";
import type { JsonObject } from "../../../core/primitives/json.js";
import {
  anyMap,
  listOf,
  optional,
  optionalText,
  partAt,
  requiredText,
  strictMap,
} from "../../../inputs/sources/config-file.js";
import type { Located } from "../../../inputs/sources/manifests.js";
import { noParameters, ParameterSchema } from "./parameters.js";
import type { Plan } from "./service.js";

const REQUIREMENTS = ["syslog_drain", "route_forwarding", "volume_mount"];
const flag = optional(v.boolean());
const schemaHolder = optional(strictMap({ parameters: optional(v.unknown()) }));

const SHARED = {
  id: requiredText,
  name: requiredText,
  description: requiredText,
  bindable: flag,
  plan_updateable: flag,
  metadata: optional(anyMap),
  values: optional(anyMap),
};

const PLAN = strictMap({
  ...SHARED,
  free: flag,
  binding_rotatable: flag,
  maximum_polling_duration: optional(v.number()),
  maintenance_info: optional(
    strictMap({
      version: v.pipe(
        requiredText,
        v.check((text) => /^\d/.test(text) && !!isVersion(text), "must be like 1.2.3"),
      ),
      description: optionalText,
    }),
  ),
  schemas: optional(
    strictMap({
      service_instance: optional(strictMap({ create: schemaHolder, update: schemaHolder })),
      service_binding: optional(strictMap({ create: schemaHolder })),
    }),
  ),
});

/** The keys of a `service.yaml` that are the API's own. */
export const CATALOG_KEYS = {
  ...SHARED,
  tags: optional(v.array(v.nullable(v.string(), ""))),
  requires: optional(v.array(v.picklist(REQUIREMENTS, `must be one of ${REQUIREMENTS.join(", ")}`))),
  dashboard_client: optional(anyMap),
  plans: listOf(PLAN, "id", "name"),
};

type Definition = v.InferOutput<v.ObjectSchema<typeof CATALOG_KEYS, undefined>>;

/** The broker does these for every service. */
export const ABILITIES = { instances_retrievable: true, bindings_retrievable: true, allow_context_updates: true };

type Schemas = Pick<Plan, "update"> & Partial<Pick<Plan, "create" | "bind">>;

export function schemasEntry({ create, update, bind }: Schemas): JsonObject {
  const shown = (schema: ParameterSchema | undefined): unknown => schema && { parameters: schema.schema };
  return {
    service_instance: { create: shown(create), update: shown(update) },
    service_binding: { create: shown(bind) },
  };
}

function schemasOf(plan: Located): Pick<Plan, "create" | "update" | "bind"> {
  const schemaAt = (...path: string[]): ParameterSchema | undefined => {
    const at = partAt(plan, "schemas", ...path, "parameters");
    return at.value === undefined ? undefined : new ParameterSchema(at);
  };
  return {
    create: schemaAt("service_instance", "create") ?? noParameters(plan),
    update: schemaAt("service_instance", "update"),
    bind: schemaAt("service_binding", "create") ?? noParameters(plan),
  };
}

/** What a `service.yaml` says in the API's own terms. `hasOwnCredentials` tells whether a rotation gives new ones. */
export function catalogEntryOf(
  at: Located,
  service: Definition,
  hasOwnCredentials: boolean,
): { entry: JsonObject; plans: Omit<Plan, "manifests">[] } {
  const { id, name, description, tags, requires, metadata, dashboard_client, plan_updateable = false } = service;
  const bindable = service.bindable ?? partAt(at, "binding").value !== undefined;
  const read = service.plans.map(({ values, ...written }, index) => {
    const isBindable = written.bindable ?? bindable;
    const plan = {
      id: written.id,
      name: written.name,
      isBindable,
      isRotatable: written.binding_rotatable ?? (isBindable && hasOwnCredentials),
      successors: (written.plan_updateable ?? plan_updateable) ? service.plans.map((each) => each.id) : [],
      maintenanceVersion: written.maintenance_info?.version,
      ...schemasOf(partAt(at, "plans", index)),
      values: { ...service.values, ...values },
    };
    const defaults = { free: written.free ?? true, binding_rotatable: plan.isRotatable };
    return { plan, entry: { ...written, ...defaults, schemas: schemasEntry(plan) } };
  });
  const shown = { id, name, description, bindable, plan_updateable, tags, requires, metadata, dashboard_client };
  return {
    entry: { ...shown, ...ABILITIES, plans: read.map(({ entry }) => entry) },
    plans: read.map(({ plan }) => plan),
  };
}
