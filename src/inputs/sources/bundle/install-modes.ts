import { InputError, listed } from "../../../core/primitives/index.js";
import type { Field } from "./field.js";

/** The namespaces that an operator watches. */
export type Targets = "all" | readonly string[];

export const CONVERSION = "ConversionWebhook";

const NAMESPACE_NAME = /^[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?$/;
const HOW_TO_ASK: Readonly<Record<string, string>> = {
  AllNamespaces: '--watch-namespace ""',
  OwnNamespace: "--watch-namespace with the release's namespace",
  SingleNamespace: "--watch-namespace with one other namespace",
  MultiNamespace: "--watch-namespace several times",
};

/** What `--watch-namespace` asks for, in a canonical order; undefined if it is not given. */
export function requestedTargets(watchNamespaces: readonly string[] = []): Targets | undefined {
  const names = [...new Set(watchNamespaces.flatMap((value) => value.split(",")).map((name) => name.trim()))].sort();
  if (names.length === 0) return undefined;
  if (names.includes("")) {
    if (names.length === 1) return "all";
    throw new InputError("an empty --watch-namespace means all namespaces, so it cannot be given with others");
  }
  const invalid = names.find((name) => !NAMESPACE_NAME.test(name));
  if (invalid === undefined) return names;
  throw new InputError(`--watch-namespace ${JSON.stringify(invalid)} is not a namespace's name; "" means all of them`);
}

function modesNeeded(targets: Targets, namespace: string): string[] {
  if (targets === "all") return ["AllNamespaces"];
  const own = targets.includes(namespace) ? ["OwnNamespace"] : [];
  if (targets.length > 1) return ["MultiNamespace", ...own];
  return own.length > 0 ? own : ["SingleNamespace"];
}

function supportedModes(csv: Field): string[] {
  return csv
    .at("spec", "installModes")
    .items()
    .filter((mode) => mode.at("supported").flag())
    .map((mode) => mode.at("type").requiredText())
    .filter((type) => Object.hasOwn(HOW_TO_ASK, type));
}

/** A conversion webhook serves the whole cluster. */
function convertsCrds(csv: Field): boolean {
  const definitions = csv.at("spec", "webhookdefinitions").items();
  return definitions.some(
    (each) => each.at("type").text() === CONVERSION && each.at("conversionCRDs").items().length > 0,
  );
}

/** The widest first. A bundle that predates install modes runs in any, and by default in its own namespace. */
export function usableModes(csv: Field): string[] {
  const all = Object.keys(HOW_TO_ASK);
  if (csv.at("spec", "installModes").items().length === 0) return [...new Set(["OwnNamespace", ...all])];
  const supported = supportedModes(csv);
  return all.filter((mode) => supported.includes(mode) && (mode === "AllNamespaces" || !convertsCrds(csv)));
}

/** Targets that need this mode and no other. */
export function targetsIn(mode: string, namespace: string): Targets {
  if (mode === "AllNamespaces") return "all";
  if (mode === "OwnNamespace") return [namespace];
  const others = ["watched", "watched-too", "watched-also"].filter((name) => name !== namespace);
  return others.slice(0, mode === "SingleNamespace" ? 1 : 2);
}

/** What the user asked for, else all namespaces, else the release's own: whichever the install modes allow. */
export function chooseTargets(csv: Field, requested: Targets | undefined, namespace: string): Targets {
  const modes = csv.at("spec", "installModes");
  const supported = supportedModes(csv);
  // The oldest bundles predate install modes, and ran in their own namespace.
  if (modes.items().length === 0) return requested ?? [namespace];
  const refusal = (why: string): InputError =>
    new InputError(`spec.installModes ${why}`, modes.origin, { code: "unsupported-install-mode" });
  if (supported.length === 0) throw refusal("supports no install mode");
  const targets = requested ?? (supported.includes("AllNamespaces") ? "all" : [namespace]);
  const missing = modesNeeded(targets, namespace).filter((mode) => !supported.includes(mode));
  if (missing.length === 0) return targets;
  const choices = supported.map((mode) => `${HOW_TO_ASK[mode]} (${mode})`).join(", or ");
  throw refusal(`does not support ${listed(missing)}; give ${choices}`);
}

/** The value of `olm.targetNamespaces`. */
export function formatTargets(targets: Targets): string {
  return targets === "all" ? "" : targets.join(",");
}
