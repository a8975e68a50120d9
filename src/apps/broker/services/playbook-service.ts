import { createHash } from "node:crypto";
import { imageRefOf } from "../../../core/k8s/image.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { ABILITIES, schemasEntry } from "./catalog-entry.js";
import { Fields } from "./fields.js";
import { ParameterSchema } from "./parameters.js";
import type { Plan, Service } from "./service.js";

const SPEC_LABEL = "com.redhat.apb.spec";
const LONGEST_NAME = 51;
const TYPES = new Map(
  Object.entries({
    string: "string",
    enum: "string",
    int: "integer",
    integer: "integer",
    number: "number",
    bool: "boolean",
    boolean: "boolean",
    object: "object",
    array: "array",
    nil: "null",
    null: "null",
  }),
);

/** The Ansible Service Broker's IDs, so that a platform's existing classes and plans keep their identity. */
function idOf(name: string): string {
  return createHash("md5").update(name).digest("hex");
}

/** Capitals and underscores stay, as they do there. */
export function qualifiedName(registry: string, name: string): string {
  const cleaned = `${registry}-${name}`.replace(/[/.:]/g, "-");
  return cleaned.slice(0, LONGEST_NAME).replace(/-$/, "");
}

function boundOf(parameter: Fields, keyword: "minimum" | "maximum", flag: string): JsonObject {
  const exclusive = parameter.number(`exclusive_${keyword}`);
  return exclusive === undefined ? { [keyword]: parameter.number(keyword) } : { [keyword]: exclusive, [flag]: true };
}

function propertyOf(parameter: Fields): JsonObject {
  // YAML reads the type `null` as no value.
  const written = parameter.value.type === null ? "null" : parameter.neededText("type");
  const type = TYPES.get(written.toLowerCase());
  if (!type) throw parameter.error("type", `type must be one of ${[...TYPES.keys()].join(", ")}`);
  // Specs write `enum: [9.5, 10]` for text.
  const typed = (value: unknown): unknown =>
    type === "string" && (typeof value === "number" || typeof value === "boolean") ? String(value) : value;
  const choices = parameter.items("enum").map(({ value }) => typed(value));
  return {
    type,
    title: parameter.text("title"),
    description: parameter.text("description"),
    default: typed(parameter.part("default").value),
    enum: choices.length > 0 ? choices : undefined,
    pattern: parameter.text("pattern"),
    minLength: parameter.number("min_length"),
    maxLength: parameter.number("max_length") ?? parameter.number("maxlength"),
    ...boundOf(parameter, "minimum", "exclusiveMinimum"),
    ...boundOf(parameter, "maximum", "exclusiveMaximum"),
    multipleOf: parameter.number("multiple_of"),
    writeOnly: parameter.text("display_type") === "password" || undefined,
  };
}

function schemaOf(plan: Fields, parameters: readonly Fields[], isUpdate = false): ParameterSchema {
  const nameOf = (parameter: Fields): string => parameter.neededText("name");
  // One that depends on another is hidden in a form until that has the right value, so it cannot be demanded.
  const required = parameters.filter((each) => !isUpdate && each.flag("required") && !each.has("dependencies"));
  const schema = {
    type: "object",
    additionalProperties: false,
    properties: Object.fromEntries(parameters.map((parameter) => [nameOf(parameter), propertyOf(parameter)])),
    required: required.length > 0 ? required.map(nameOf) : undefined,
  };
  return new ParameterSchema({ ...plan.at, value: JSON.parse(JSON.stringify(schema)) });
}

function planIn(fields: Fields, service: string, bindable: boolean): { plan: Plan; entry: JsonObject } {
  const [name, parameters] = [fields.neededText("name"), fields.maps("parameters")];
  const updatable = parameters.filter((parameter) => parameter.flag("updatable"));
  const plan = {
    id: idOf(`${service}-${name}`),
    name,
    isBindable: fields.flag("bindable") ?? bindable,
    isRotatable: false,
    successors: (fields.texts("updates_to") ?? []).map((other) => idOf(`${service}-${other}`)),
    create: schemaOf(fields, parameters),
    update: schemaOf(fields, updatable, true),
    bind: schemaOf(fields, fields.maps("bind_parameters")),
    values: {},
    manifests: [],
  };
  const entry = {
    id: plan.id,
    name,
    description: fields.text("description") ?? name,
    free: fields.flag("free") ?? true,
    bindable: plan.isBindable,
    plan_updateable: plan.successors.length > 0,
    metadata: fields.plain("metadata"),
    schemas: schemasEntry(plan),
  };
  return { plan, entry };
}

async function specInImage(options: Fields): Promise<Fields> {
  const image = options.neededText("image");
  const { labels } = (await (await import("../../../io/oci/image.js")).openImage(image)).config;
  const spec = labels[SPEC_LABEL];
  if (!spec) throw options.error("image", `${image} has no label ${SPEC_LABEL}; put its apb.yml in this folder`);
  return Fields.inFile({ file: `the label ${SPEC_LABEL} of ${image}`, bytes: Buffer.from(spec, "base64") });
}

/** An Ansible Playbook Bundle: an `apb.yml`, a `service.yaml` with the key `apb`, or both. */
export async function readPlaybookService(written: Fields | undefined, service: Fields | undefined): Promise<Service> {
  const options = service?.only(["format", "apb"]).map("apb").only(["image", "registry", "role", "launch_on_bind"]);
  const spec = written ?? (await specInImage(options as Fields));
  const imageHolder = options?.has("image") ? options : spec;
  const image = imageHolder.text("image");
  if (image && !imageRefOf(image)) throw imageHolder.error("image", `${image} is not an image's name`);
  const name = qualifiedName(options?.text("registry") ?? "dh", spec.neededText("name"));
  const bindable = spec.flag("bindable") ?? false;
  const read = spec.distinctMaps("plans", "name").map((plan) => planIn(plan, name, bindable));
  const plans = read.map(({ plan }) => plan);
  const entry = {
    id: idOf(name),
    name,
    description: spec.text("description") ?? name,
    bindable,
    plan_updateable: plans.some(({ successors }) => successors.length > 0),
    ...ABILITIES,
    tags: spec.texts("tags"),
    metadata: spec.plain("metadata"),
    plans: read.map((each) => each.entry),
  };
  const [role, launchOnBind] = [options?.text("role") ?? "edit", options?.flag("launch_on_bind") ?? false];
  const playbook = image === undefined ? undefined : { name, image, role, launchOnBind };
  return {
    id: entry.id,
    name,
    file: spec.at.file,
    entry,
    plans,
    requiresApp: false,
    making: { kind: "playbook", playbook },
  };
}
