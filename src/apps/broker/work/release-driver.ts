import { isKind, SECRET } from "../../../core/k8s/kinds.js";
import { nameOf } from "../../../core/k8s/object.js";
import { type JsonObject, stringAt, valueAt } from "../../../core/primitives/json.js";
import { parsePathPattern } from "../../../core/release/mapping.js";
import type { Manifest } from "../../../core/release/release.js";
import { status } from "../../../engine/operations/status.js";
import { Rendering } from "../services/rendering.js";
import type { Recipe, Service } from "../services/service.js";
import { type BindingRecord, bindingRelease, type InstanceRecord } from "../state/records.js";
import { type Attempt, type Content, type Driver, OperationFailure } from "./attempt.js";

async function contentOf(rendering: Rendering, { wanted, attributes }: InstanceRecord): Promise<Content> {
  const { chart } = rendering.recipe;
  const { planName, maintenanceVersion } = wanted ?? attributes;
  const manifests = rendering.instanceManifests();
  if (!chart) return { manifests, version: maintenanceVersion ?? planName };
  const { helmSource } = await import("../../../inputs/sources/helm/helm-source.js");
  // A service states its chart's values in full.
  const options = { values: rendering.map(chart.values), resetValues: true, releaseVersion: maintenanceVersion };
  return { manifests, chart: await helmSource(chart.folder, options) };
}

async function readOutputs({ cluster, record }: Attempt<InstanceRecord>, rendering: Rendering): Promise<JsonObject> {
  const outputs: JsonObject = {};
  for (const [output, template] of Object.entries(rendering.recipe.outputs)) {
    const given = rendering.map(template);
    const [apiVersion = "", kind = "", name = "", path = ""] = ["apiVersion", "kind", "name", "path"].map((key) =>
      stringAt(given, key),
    );
    const ref = { apiVersion, kind, name, namespace: record.release.namespace };
    const fields = parsePathPattern(path)?.filter((segment) => segment !== null) ?? [];
    const value = valueAt(await cluster.get(ref), ...fields);
    if (value === undefined)
      throw new OperationFailure(`The output ${output} is missing: ${nameOf(ref)} has no ${path}.`);
    const isEncoded = isKind(ref, SECRET) && fields[0] === "data" && typeof value === "string";
    outputs[output] = isEncoded ? Buffer.from(value, "base64").toString() : value;
  }
  return outputs;
}

async function install(attempt: Attempt<InstanceRecord>, rendering: Rendering): Promise<Partial<InstanceRecord>> {
  const { release, operation } = attempt.record;
  const isUpdate = operation.action === "update";
  const { outcome, message } = await attempt.apply(release, await contentOf(rendering, attempt.record), {
    rollbackOnFailure: isUpdate,
    rerunFailed: !isUpdate,
    onEvent(event) {
      if (event.type === "progress" && event.operation === "rollback")
        attempt.heading = "The update failed; going back. ";
    },
  });
  if (outcome === "succeeded") return { outputs: await readOutputs(attempt, rendering) };
  if (!isUpdate) throw new OperationFailure(message);
  const usable = (await status(attempt.cluster, release)).state === "succeeded";
  throw new OperationFailure(message, { usable, repeatable: outcome !== "refused" });
}

async function runJobs(
  attempt: Attempt<BindingRecord>,
  manifests: Manifest[],
  action: "bind" | "unbind",
): Promise<void> {
  if (manifests.length === 0) return;
  const options = { settleMs: 0, rerunFailed: true };
  const release = bindingRelease(attempt.record, action);
  const { outcome, message } = await attempt.apply(release, { manifests, version: action }, options);
  if (outcome !== "succeeded") throw new OperationFailure(message);
}

/** An instance is a release. So are a binding's objects while it lasts, and its unbind Job while that runs. */
export function releaseDriver(service: Service | undefined, recipe: Recipe | undefined): Driver {
  const renderingOf = (instance: InstanceRecord, binding?: BindingRecord): Rendering => {
    if (!service || !recipe)
      throw new OperationFailure(
        "The instance's service has left the catalog; put it back, or deprovision the instance.",
      );
    return new Rendering(service, recipe, instance, binding);
  };
  const manifestsOf = (action: "bind" | "unbind", instance: InstanceRecord, binding: BindingRecord): Manifest[] => {
    const rendering = renderingOf(instance, binding);
    return rendering.manifests(rendering.recipe.binding[action]);
  };
  return {
    install: (attempt) => install(attempt, renderingOf(attempt.record)),
    remove: (attempt) => attempt.uninstall(attempt.record.release, { isShown: true }),
    async bind(attempt, instance) {
      await runJobs(attempt, manifestsOf("bind", instance, attempt.record), "bind");
      return attempt.record.response;
    },
    async unbind(attempt, instance) {
      // A bind Job that is still at work must have ended, or it could make the login again.
      await attempt.uninstall(bindingRelease(attempt.record, "bind"));
      const manifests = recipe ? manifestsOf("unbind", instance, attempt.record) : attempt.record.unbind;
      if (!manifests)
        attempt.log.error("Removing a binding without its unbind action", {
          error: "Its service has left the catalog.",
        });
      await runJobs(attempt, manifests ?? [], "unbind");
      await attempt.uninstall(bindingRelease(attempt.record, "unbind"));
    },
  };
}
