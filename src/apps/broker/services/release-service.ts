import { join } from "node:path";
import { durationOf } from "../../../core/primitives/duration.js";
import { InputError } from "../../../core/primitives/errors.js";
import { valueAt } from "../../../core/primitives/json.js";
import { readChartFolder } from "../../../inputs/sources/helm/chart.js";
import { isFolder, namesIn, readFolder } from "../../../inputs/sources/input/files.js";
import { documentsIn, manifestOf } from "../../../inputs/sources/manifests.js";
import { parsePathPattern } from "../../../inputs/sources/mapping-file.js";
import { readCatalogEntry, SERVICE_KEYS } from "./catalog-entry.js";
import type { Fields } from "./fields.js";
import { readFieldsIn } from "./folder.js";
import type { Plan, Recipe, SecretKind, Service } from "./service.js";
import { checkTemplate, type Template, type Vocabulary } from "./template.js";

const OWN_KEYS = ["format", "values", "secrets", "outputs", "dashboard_url", "binding"];
const RESPONSE_KEYS = ["credentials", "endpoints", "syslog_drain_url", "route_service_url", "volume_mounts"];

async function manifestsIn(folder: string): Promise<Template[]> {
  const documents = (await isFolder(folder)) ? documentsIn(await readFolder(folder)) : [];
  for (const document of documents) manifestOf(document);
  return documents.map((document) => ({ ...document, setting: "manifest" }));
}

function secretsIn(parent: Fields): Record<string, SecretKind> {
  const secrets = parent.map("secrets");
  const kindOf = (name: string): SecretKind => {
    const kind = secrets.text(name);
    if (kind === "password" || kind === "name") return kind;
    throw secrets.error(name, `${name} must be "password" or "name"`);
  };
  return Object.fromEntries(Object.keys(secrets.value).map((name) => [name, kindOf(name)]));
}

function outputsIn(service: Fields): Record<string, Template> {
  const outputs = service.map("outputs");
  const outputOf = (name: string): Template => {
    const output = outputs.map(name).only(["apiVersion", "kind", "name", "path"]);
    for (const key of ["apiVersion", "kind", "name"]) output.neededText(key);
    if (parsePathPattern(output.neededText("path"))?.includes(null) !== false)
      throw output.error("path", "path must name one field, such as spec.clusterIP or data.password");
    return { ...output.at, setting: "manifest" };
  };
  return Object.fromEntries(Object.keys(outputs.value).map((name) => [name, outputOf(name)]));
}

async function bindingIn(folder: string, binding: Fields): Promise<Recipe["binding"]> {
  const lifetime = binding.text("lifetime");
  const lifetimeMs = lifetime === undefined ? undefined : durationOf(lifetime);
  if (lifetime && !lifetimeMs) throw binding.error("lifetime", "lifetime must be a duration, such as 720h");
  binding.map("credentials");
  const value = Object.fromEntries(Object.entries(binding.value).filter(([key]) => RESPONSE_KEYS.includes(key)));
  const [bind, unbind] = await Promise.all([manifestsIn(join(folder, "bind")), manifestsIn(join(folder, "unbind"))]);
  const response: Template = { ...binding.at, value, setting: "answer" };
  return { secrets: secretsIn(binding), response, lifetimeMs, bind, unbind };
}

async function chartIn(folder: string): Promise<Recipe["chart"]> {
  const chart = join(folder, "chart");
  if (!(await isFolder(chart))) return undefined;
  if (!(await readChartFolder(chart)).files.has("Chart.yaml")) throw new InputError(`${chart} has no Chart.yaml`);
  const values = await readFieldsIn(folder, "values");
  return { folder: chart, values: values && { ...values.at, setting: "chart values" } };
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
export async function readReleaseService(folder: string, service: Fields): Promise<Service> {
  service.only([...SERVICE_KEYS, ...OWN_KEYS]);
  const binding = service.map("binding").only([...RESPONSE_KEYS, "secrets", "lifetime", "requires_app"]);
  const recipe: Recipe = {
    kind: "release",
    manifests: await manifestsIn(join(folder, "manifests")),
    chart: await chartIn(folder),
    secrets: secretsIn(service),
    outputs: outputsIn(service),
    dashboardUrl: service.text("dashboard_url") ? { ...service.part("dashboard_url"), setting: "manifest" } : undefined,
    binding: await bindingIn(folder, binding),
  };
  const { entry, ...read } = readCatalogEntry(service, recipe.binding.bind.length > 0);
  const plans = await withManifests(folder, read.plans);
  const bare = plans.find(({ manifests }) => !recipe.chart && manifests.length + recipe.manifests.length === 0);
  if (bare)
    throw new InputError(`${folder} has nothing to install for the plan ${bare.name}: add manifests/ or chart/`);
  checkTemplates(recipe, plans);
  return {
    id: service.neededText("id"),
    name: service.neededText("name"),
    file: service.at.file,
    entry,
    plans,
    requiresApp: binding.flag("requires_app") ?? false,
    making: recipe,
  };
}
