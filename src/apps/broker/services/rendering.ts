import { randomInt } from "node:crypto";
import { PawlError } from "../../../core/primitives/index.js";
import { isJsonObject, type JsonObject } from "../../../core/primitives/json.js";
import type { Manifest } from "../../../core/release/release.js";
import { manifestOf } from "../../../inputs/sources/manifests.js";
import type { BindingRecord, InstanceRecord } from "../state/records.js";
import { type Plan, planOf, type Recipe, type SecretKind, type Service } from "./service.js";
import { fill, type Template } from "./template.js";

const LETTERS = "abcdefghijklmnopqrstuvwxyz";
const DIGITS = "0123456789";

function randomText(alphabet: string, length: number): string {
  return Array.from({ length }, () => alphabet.charAt(randomInt(alphabet.length))).join("");
}

const GENERATORS: Record<SecretKind, () => string> = {
  password: () => randomText(LETTERS + LETTERS.toUpperCase() + DIGITS, 32),
  name: () => randomText(LETTERS, 1) + randomText(LETTERS + DIGITS, 15),
};

/** Adds those that are missing, as after a service has gained one. None ever changes. */
export function withSecrets(
  kinds: Record<string, SecretKind>,
  present: Record<string, string>,
): Record<string, string> {
  return { ...Object.fromEntries(Object.entries(kinds).map(([name, kind]) => [name, GENERATORS[kind]()])), ...present };
}

/** A service's templates, filled in for one instance and perhaps one of its bindings. */
export class Rendering {
  readonly recipe: Recipe;
  readonly #plan: Plan | undefined;
  readonly #planName: string;
  readonly #scope: JsonObject;

  constructor(service: Service, recipe: Recipe, instance: InstanceRecord, binding?: BindingRecord) {
    const { planId, planName, settings, context } = (!binding && instance.wanted) || instance.attributes;
    this.recipe = recipe;
    this.#plan = planOf(service, planId);
    this.#planName = planName;
    this.#scope = {
      instance: { id: instance.instanceId, ...instance.release },
      plan: { id: planId, name: planName },
      // The bindings of a plan that has been withdrawn must still be able to go.
      values: (this.#plan ?? service.plans[0])?.values,
      parameters: settings,
      context,
      secrets: instance.secrets,
      outputs: instance.outputs,
      binding: binding && {
        id: binding.bindingId,
        name: binding.name,
        expires_at: binding.expiry?.expires_at,
        parameters: binding.settings,
        resource: binding.resource,
        secrets: binding.secrets,
      },
    };
  }

  text(template: Template | undefined): string | undefined {
    const value = template && fill(template, this.#scope);
    return typeof value === "string" ? value : undefined;
  }

  map(template: Template | undefined): JsonObject {
    const value = template && fill(template, this.#scope);
    return isJsonObject(value) ? value : {};
  }

  manifests(templates: readonly Template[]): Manifest[] {
    return templates.map((template) => manifestOf({ ...template, value: this.map(template) }));
  }

  instanceManifests(): Manifest[] {
    if (!this.#plan) throw new PawlError(`the plan ${this.#planName} is no longer in the catalog`);
    return this.manifests([...this.recipe.manifests, ...this.#plan.manifests]);
  }
}
