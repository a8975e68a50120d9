import { createHash } from "node:crypto";
import * as v from "valibot";
import { imageRefOf } from "../../../core/k8s/image.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import {
  anyMap,
  configIn,
  listOf,
  optional,
  optionalText,
  partAt,
  requiredText,
  strictMap,
  validated,
} from "../../../inputs/sources/config-file.js";
import { errorAt, type Located } from "../../../inputs/sources/manifests.js";
import { ABILITIES, schemasEntry } from "./catalog-entry.js";
import { ParameterSchema } from "./parameters.js";
import type { Plan, Service } from "./service.js";

const SPEC_LABEL = "com.redhat.apb.spec";
const MAX_NAME_LENGTH = 51;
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

const [flag, number, texts] = [
  optional(v.boolean()),
  optional(v.number()),
  optional(v.array(v.nullable(v.string(), ""))),
];
const image = v.pipe(
  optionalText,
  v.check((text) => !text || !!imageRefOf(text), "must be an image's name"),
);

const PARAMETER = v.object({
  name: requiredText,
  type: v.pipe(
    // YAML reads the type `null` as no value.
    v.nullable(v.string(), "null"),
    v.transform((written) => TYPES.get(written.toLowerCase())),
    v.check((type) => type !== undefined, `must be one of ${[...TYPES.keys()].join(", ")}`),
  ),
  title: optionalText,
  description: optionalText,
  default: optional(v.unknown()),
  enum: optional(v.array(v.unknown())),
  pattern: optionalText,
  min_length: number,
  max_length: number,
  maxlength: number,
  minimum: number,
  maximum: number,
  exclusive_minimum: number,
  exclusive_maximum: number,
  multiple_of: number,
  display_type: optionalText,
  required: flag,
  updatable: flag,
  dependencies: optional(v.unknown()),
});
const SHARED = { name: requiredText, description: optionalText, bindable: flag, metadata: optional(anyMap) };
const parameters = v.nullish(v.array(PARAMETER), []);
const PLAN = v.object({ ...SHARED, free: flag, updates_to: texts, parameters, bind_parameters: parameters });
/** Other programs read this file too, so its other keys are ignored. */
const SPEC = v.object({ ...SHARED, tags: texts, plans: listOf(PLAN, "name") });
const SERVICE = strictMap({
  format: v.number(),
  apb: optional(strictMap({ image, registry: optionalText, role: optionalText, launch_on_bind: flag })),
});

type Parameter = v.InferOutput<typeof PARAMETER>;

/** The Ansible Service Broker's IDs, so that a platform's existing classes and plans keep their identity. */
function idOf(name: string): string {
  return createHash("md5").update(name).digest("hex");
}

/** Capitals and underscores stay, as they do there. */
export function qualifiedName(registry: string, name: string): string {
  const cleaned = `${registry}-${name}`.replace(/[/.:]/g, "-");
  return cleaned.slice(0, MAX_NAME_LENGTH).replace(/-$/, "");
}

function propertyOf(parameter: Parameter): JsonObject {
  const { type, title, description, pattern, exclusive_minimum, exclusive_maximum } = parameter;
  // Specs write `enum: [9.5, 10]` for text.
  const typed = (value: unknown): unknown =>
    type === "string" && (typeof value === "number" || typeof value === "boolean") ? String(value) : value;
  return {
    type,
    title,
    description,
    default: typed(parameter.default),
    enum: parameter.enum?.length ? parameter.enum.map(typed) : undefined,
    pattern,
    minLength: parameter.min_length,
    maxLength: parameter.max_length ?? parameter.maxlength,
    minimum: exclusive_minimum ?? parameter.minimum,
    exclusiveMinimum: exclusive_minimum !== undefined || undefined,
    maximum: exclusive_maximum ?? parameter.maximum,
    exclusiveMaximum: exclusive_maximum !== undefined || undefined,
    multipleOf: parameter.multiple_of,
    writeOnly: parameter.display_type === "password" || undefined,
  };
}

function schemaOf(at: Located, declared: readonly Parameter[], isUpdate = false): ParameterSchema {
  // One that depends on another is hidden in a form until that has the right value, so it cannot be required.
  const required = declared.filter((each) => !isUpdate && each.required && each.dependencies === undefined);
  const schema = {
    type: "object",
    additionalProperties: false,
    properties: Object.fromEntries(declared.map((parameter) => [parameter.name, propertyOf(parameter)])),
    required: required.length > 0 ? required.map(({ name }) => name) : undefined,
  };
  return new ParameterSchema({ ...at, value: JSON.parse(JSON.stringify(schema)) });
}

function planOf(
  at: Located,
  written: v.InferOutput<typeof PLAN>,
  service: string,
  bindable: boolean,
): { plan: Plan; entry: JsonObject } {
  const { name, description = name, free = true, metadata, updates_to = [] } = written;
  const plan = {
    id: idOf(`${service}-${name}`),
    name,
    isBindable: written.bindable ?? bindable,
    isRotatable: false,
    successors: updates_to.map((other) => idOf(`${service}-${other}`)),
    create: schemaOf(at, written.parameters),
    update: schemaOf(
      at,
      written.parameters.filter(({ updatable }) => updatable),
      true,
    ),
    bind: schemaOf(at, written.bind_parameters),
    values: {},
    manifests: [],
  };
  const abilities = { bindable: plan.isBindable, plan_updateable: plan.successors.length > 0 };
  return { plan, entry: { id: plan.id, name, description, free, ...abilities, metadata, schemas: schemasEntry(plan) } };
}

async function pullSpec(options: Located): Promise<Located> {
  const { image: name } = validated(options, v.object({ image: requiredText }));
  const { labels } = (await (await import("../../../io/oci/image.js")).openImage(name)).config;
  const spec = labels[SPEC_LABEL];
  if (!spec) throw errorAt(options, ["image"], `${name} has no label ${SPEC_LABEL}; put its apb.yml in this folder`);
  return configIn({ file: `the label ${SPEC_LABEL} of ${name}`, bytes: Buffer.from(spec, "base64") }, "this label");
}

/** An Ansible Playbook Bundle: an `apb.yml`, a `service.yaml` with the key `apb`, or both. */
export async function readPlaybookService(
  written: Located | undefined,
  service: Located | undefined,
): Promise<Service> {
  const options = service && validated(service, SERVICE).apb;
  const at = written ?? (await pullSpec(partAt(service as Located, "apb")));
  const { bindable = false, tags, metadata, ...spec } = validated(at, SPEC);
  const name = qualifiedName(options?.registry ?? "dh", spec.name);
  const read = spec.plans.map((plan, index) => planOf(partAt(at, "plans", index), plan, name, bindable));
  const plans = read.map(({ plan }) => plan);
  const entry = {
    id: idOf(name),
    name,
    description: spec.description ?? name,
    bindable,
    plan_updateable: plans.some(({ successors }) => successors.length > 0),
    ...ABILITIES,
    tags,
    metadata,
    plans: read.map((each) => each.entry),
  };
  const runs = options?.image ?? validated(at, v.object({ image })).image;
  const settings = { role: options?.role ?? "edit", launchOnBind: options?.launch_on_bind ?? false };
  const playbook = runs === undefined ? undefined : { name, image: runs, ...settings };
  return {
    id: entry.id,
    name,
    file: at.file,
    entry,
    plans,
    requiresApp: false,
    making: { kind: "playbook", playbook },
  };
}
