import isVersion from "semver/functions/valid.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import type { Fields } from "./fields.js";
import { noParameters, ParameterSchema } from "./parameters.js";
import type { Plan } from "./service.js";

export const SERVICE_KEYS = [
  "id",
  "name",
  "description",
  "bindable",
  "plan_updateable",
  "tags",
  "requires",
  "metadata",
  "dashboard_client",
  "plans",
];

const PLAN_KEYS = [
  "id",
  "name",
  "description",
  "free",
  "bindable",
  "plan_updateable",
  "binding_rotatable",
  "maximum_polling_duration",
  "maintenance_info",
  "metadata",
  "schemas",
  "values",
];

const REQUIREMENTS = ["syslog_drain", "route_forwarding", "volume_mount"];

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

function schemasOf(plan: Fields): Pick<Plan, "create" | "update" | "bind"> {
  const schemas = plan.map("schemas").only(["service_instance", "service_binding"]);
  const instance = schemas.map("service_instance").only(["create", "update"]);
  const binding = schemas.map("service_binding").only(["create"]);
  const schemaIn = (parent: Fields, key: string): ParameterSchema | undefined => {
    const holder = parent.map(key).only(["parameters"]);
    return holder.has("parameters") ? new ParameterSchema(holder.part("parameters")) : undefined;
  };
  return {
    create: schemaIn(instance, "create") ?? noParameters(plan.at),
    update: schemaIn(instance, "update"),
    bind: schemaIn(binding, "create") ?? noParameters(plan.at),
  };
}

function maintenanceOf(plan: Fields): { version: string; description?: string } | undefined {
  if (!plan.has("maintenance_info")) return undefined;
  const info = plan.map("maintenance_info").only(["version", "description"]);
  const version = info.neededText("version");
  if (!/^\d/.test(version) || !isVersion(version)) throw info.error("version", "version must be like 1.2.3");
  return { version, description: info.text("description") };
}

/** What a `service.yaml` says in the API's own terms. `hasOwnCredentials` tells whether a rotation gives new ones. */
export function readCatalogEntry(
  service: Fields,
  hasOwnCredentials: boolean,
): { entry: JsonObject; plans: Omit<Plan, "manifests">[] } {
  const [bindable, updateable] = [service.flag("bindable") ?? service.has("binding"), service.flag("plan_updateable")];
  const requires = service.texts("requires");
  if (requires?.some((name) => !REQUIREMENTS.includes(name)))
    throw service.error("requires", `requires may hold only ${REQUIREMENTS.join(", ")}`);
  const written = service.distinctMaps("plans", "id", "name");
  const ids = written.map((plan) => plan.only(PLAN_KEYS).neededText("id"));
  const read = written.map((fields) => {
    const [isBindable, maintenance] = [fields.flag("bindable") ?? bindable, maintenanceOf(fields)];
    const plan = {
      id: fields.neededText("id"),
      name: fields.neededText("name"),
      isBindable,
      isRotatable: fields.flag("binding_rotatable") ?? (isBindable && hasOwnCredentials),
      successors: (fields.flag("plan_updateable") ?? updateable) ? ids : [],
      maintenanceVersion: maintenance?.version,
      ...schemasOf(fields),
      values: { ...service.plain("values"), ...fields.plain("values") },
    };
    const entry = {
      id: plan.id,
      name: plan.name,
      description: fields.neededText("description"),
      free: fields.flag("free") ?? true,
      bindable: fields.flag("bindable"),
      plan_updateable: fields.flag("plan_updateable"),
      binding_rotatable: plan.isRotatable,
      maximum_polling_duration: fields.number("maximum_polling_duration"),
      maintenance_info: maintenance,
      metadata: fields.plain("metadata"),
      schemas: schemasEntry(plan),
    };
    return { plan, entry };
  });
  const entry = {
    id: service.neededText("id"),
    name: service.neededText("name"),
    description: service.neededText("description"),
    bindable,
    plan_updateable: updateable ?? false,
    ...ABILITIES,
    tags: service.texts("tags"),
    requires,
    metadata: service.plain("metadata"),
    dashboard_client: service.plain("dashboard_client"),
    plans: read.map((each) => each.entry),
  };
  return { entry, plans: read.map(({ plan }) => plan) };
}
