import { join } from "node:path";
import * as v from "valibot";
import { durationOf, InputError } from "../../../core/primitives/index.js";
import { valueAt } from "../../../core/primitives/json.js";
import { parsePathPattern } from "../../../core/release/mapping.js";
import {
  anyMap,
  optional,
  optionalText,
  partAt,
  requiredText,
  strictMap,
  validated,
} from "../../../inputs/sources/config-file.js";
import { readChartFolder } from "../../../inputs/sources/helm/chart.js";
import { isFolder, namesIn, readFolder } from "../../../inputs/sources/input/files.js";
import { documentsIn, type Located, manifestOf } from "../../../inputs/sources/manifests.js";
import { CATALOG_KEYS, catalogEntryOf } from "./catalog-entry.js";
import { readConfigIn } from "./folder.js";
import type { Plan, Recipe, Service } from "./service.js";
import { checkTemplate, type Template, type Vocabulary } from "./template.js";

const SECRETS = optional(
  v.pipe(anyMap, v.record(v.string(), v.picklist(["password", "name"], 'must be "password" or "name"'))),
);

const OUTPUT = strictMap({
  apiVersion: requiredText,
  kind: requiredText,
  name: requiredText,
  path: v.pipe(
    requiredText,
    v.check(
      (path) => parsePathPattern(path)?.includes(null) === false,
      "must name one field, such as spec.clusterIP or data.password",
    ),
  ),
});

const BINDING = strictMap({
  credentials: optional(anyMap),
  endpoints: v.optional(v.unknown()),
  syslog_drain_url: v.optional(v.unknown()),
  route_service_url: v.optional(v.unknown()),
  volume_mounts: v.optional(v.unknown()),
  secrets: SECRETS,
  lifetime: v.pipe(
    optionalText,
    v.check((text) => !text || !!durationOf(text), "must be a duration, such as 720h"),
  ),
  requires_app: optional(v.boolean()),
});

const SERVICE = strictMap({
  ...CATALOG_KEYS,
  format: v.number(),
  secrets: SECRETS,
  outputs: optional(v.pipe(anyMap, v.record(v.string(), OUTPUT))),
  dashboard_url: optionalText,
  binding: optional(BINDING),
});

async function manifestsIn(folder: string): Promise<Template[]> {
  const documents = (await isFolder(folder)) ? documentsIn(await readFolder(folder)) : [];
  for (const document of documents) manifestOf(document);
  return documents.map((document) => ({ ...document, setting: "manifest" }));
}

async function readBinding(
  folder: string,
  at: Located,
  binding: Partial<v.InferOutput<typeof BINDING>> = {},
): Promise<Recipe["binding"]> {
  const { secrets = {}, lifetime, requires_app: _, ...value } = binding;
  const [bind, unbind] = await Promise.all([manifestsIn(join(folder, "bind")), manifestsIn(join(folder, "unbind"))]);
  const response: Template = { ...at, value, setting: "answer" };
  return { secrets, response, lifetimeMs: lifetime === undefined ? undefined : durationOf(lifetime), bind, unbind };
}

async function chartIn(folder: string): Promise<Recipe["chart"]> {
  const chart = join(folder, "chart");
  if (!(await isFolder(chart))) return undefined;
  if (!(await readChartFolder(chart)).files.has("Chart.yaml")) throw new InputError(`${chart} has no Chart.yaml`);
  const values = await readConfigIn(folder, "values");
  return { folder: chart, values: values && { ...values, setting: "chart values" } };
}

function vocabularyOf(recipe: Recipe, plans: readonly Plan[], stage: "instance" | "binding"): Vocabulary {
  const inAnyPlan = (test: (plan: Plan, name: string) => boolean) => (name: string) =>
    plans.some((plan) => test(plan, name));
  const keyOf = (map: object) => (name: string) => Object.hasOwn(map, name);
  const oneOf =
    (...names: string[]) =>
    (name: string) =>
      names.includes(name);
  const any = (): boolean => true;
  const names: Record<string, (name: string) => boolean> = {
    instance: oneOf("id", "name", "namespace"),
    plan: oneOf("id", "name"),
    values: inAnyPlan(({ values }, name) => Object.hasOwn(values, name)),
    parameters: inAnyPlan(({ create }, name) => create.allows(name)),
    context: any,
    secrets: keyOf(recipe.secrets),
    ...(stage === "binding" && {
      outputs: keyOf(recipe.outputs),
      binding: oneOf("id", "name", "expires_at"),
      "binding.parameters": inAnyPlan(({ bind }, name) => bind.allows(name)),
      "binding.resource": any,
      "binding.secrets": keyOf(recipe.binding.secrets),
    }),
  };
  const secrets: typeof names = {
    parameters: inAnyPlan(({ create }, name) => create.isSecret(name)),
    secrets: any,
    outputs: (name) => valueAt(recipe.outputs[name]?.value, "kind") === "Secret",
    "binding.parameters": inAnyPlan(({ bind }, name) => bind.isSecret(name)),
    "binding.secrets": any,
  };
  const lookUp = (table: typeof names, reference: string): boolean =>
    Object.entries(table).some(
      ([root, test]) => reference.startsWith(`${root}.`) && test(reference.slice(root.length + 1).split(".")[0] ?? ""),
    );
  return { has: (reference) => lookUp(names, reference), isSecret: (reference) => lookUp(secrets, reference) };
}

function checkTemplates(recipe: Recipe, plans: readonly Plan[]): void {
  const { manifests, chart, outputs, dashboardUrl, binding } = recipe;
  const [early, late] = [vocabularyOf(recipe, plans, "instance"), vocabularyOf(recipe, plans, "binding")];
  const ofPlans = plans.flatMap((plan) => plan.manifests);
  for (const template of [...manifests, ...ofPlans, ...Object.values(outputs), chart?.values, dashboardUrl])
    if (template) checkTemplate(template, early);
  for (const template of [binding.response, ...binding.bind, ...binding.unbind]) checkTemplate(template, late);
}

async function withManifests(folder: string, plans: readonly Omit<Plan, "manifests">[]): Promise<Plan[]> {
  const parent = join(folder, "plans");
  const names = (await isFolder(parent)) ? await namesIn(parent) : [];
  const stray = names.find((name) => !name.startsWith(".") && !plans.some((plan) => plan.name === name));
  if (stray) throw new InputError(`${join(parent, stray)} is not named after one of the service's plans`);
  return Promise.all(
    plans.map(async (plan) => ({
      ...plan,
      manifests: names.includes(plan.name) ? await manifestsIn(join(parent, plan.name)) : [],
    })),
  );
}

/** A folder whose `service.yaml` stands beside manifests or a chart. */
export async function readReleaseService(folder: string, at: Located): Promise<Service> {
  const service = validated(at, SERVICE);
  const templateAt = (...path: string[]): Template => ({ ...partAt(at, ...path), setting: "manifest" });
  const recipe: Recipe = {
    kind: "release",
    manifests: await manifestsIn(join(folder, "manifests")),
    chart: await chartIn(folder),
    secrets: service.secrets ?? {},
    outputs: Object.fromEntries(Object.keys(service.outputs ?? {}).map((name) => [name, templateAt("outputs", name)])),
    dashboardUrl: service.dashboard_url ? templateAt("dashboard_url") : undefined,
    binding: await readBinding(folder, partAt(at, "binding"), service.binding),
  };
  const { entry, ...read } = catalogEntryOf(at, service, recipe.binding.bind.length > 0);
  const plans = await withManifests(folder, read.plans);
  const bare = plans.find(({ manifests }) => !recipe.chart && manifests.length + recipe.manifests.length === 0);
  if (bare)
    throw new InputError(`${folder} has nothing to install for the plan ${bare.name}: add manifests/ or chart/`);
  checkTemplates(recipe, plans);
  return {
    id: service.id,
    name: service.name,
    file: at.file,
    entry,
    plans,
    requiresApp: service.binding?.requires_app ?? false,
    making: recipe,
  };
}
