import type { KubeObject, TypeRef } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { parseJson, stringifyJson } from "../../../core/primitives/index.js";
import {
  booleanAt,
  isList,
  type JsonObject,
  objectsAt,
  stringAt,
  stringsAt,
  valueAt,
} from "../../../core/primitives/json.js";
import { ownedBy } from "../../../io/runtime/owners.js";
import { CLASS, PLAN } from "./api.js";
import { restrictionOf } from "./restrictions.js";
import { RetryableError } from "./retryable-error.js";

const OBJECT_NAME = /^[a-z\d]([a-z\d-]*[a-z\d])?(\.[a-z\d]([a-z\d-]*[a-z\d])?)*$/;

function nameFor(id: string): string {
  return id.length <= 63 && OBJECT_NAME.test(id) ? id : `id-${digestOf(id).slice(0, 40)}`;
}

function offerOf(broker: KubeObject, type: TypeRef, entry: JsonObject, more: JsonObject): KubeObject {
  const [externalID, externalName] = [stringAt(entry, "id"), stringAt(entry, "name")];
  if (!externalID || !externalName) {
    const what = `${type === CLASS ? "service" : "plan"} ${externalName ?? externalID ?? ""}`.trim();
    throw new RetryableError("ErrorSyncingCatalog", `The catalog's ${what} lacks an id or a name.`);
  }
  const spec = {
    clusterServiceBrokerName: broker.metadata.name,
    externalID,
    externalName,
    description: stringAt(entry, "description"),
    externalMetadata: entry.metadata,
    bindable: booleanAt(entry, "bindable"),
    planUpdatable: booleanAt(entry, "plan_updateable"),
    ...more,
  };
  // As the server will give it back, so that a comparison finds no change.
  return ownedBy(broker, { ...type, metadata: { name: nameFor(externalID) }, spec: parseJson(stringifyJson(spec)) });
}

/** The classes and plans that a broker's catalog stands for, within its restrictions. */
export function offersIn(broker: KubeObject, catalog: JsonObject): KubeObject[] {
  if (!isList(catalog.services))
    throw new RetryableError("ErrorSyncingCatalog", "The catalog has no list of services.");
  const [allowsClass, allowsPlan] = ["serviceClass", "servicePlan"].map((key) =>
    restrictionOf(stringsAt(broker, "spec", "catalogRestrictions", key)),
  );
  return objectsAt(catalog, "services").flatMap((service) => {
    const serviceClass = offerOf(broker, CLASS, service, {
      bindingRetrievable: booleanAt(service, "bindings_retrievable") ?? false,
      tags: service.tags,
      requires: service.requires,
    });
    const plans = objectsAt(service, "plans").map((plan) =>
      offerOf(broker, PLAN, plan, {
        clusterServiceClassRef: { name: serviceClass.metadata.name },
        free: booleanAt(plan, "free") ?? true,
        maximumPollingDuration: plan.maximum_polling_duration,
        instanceCreateParameterSchema: valueAt(plan, "schemas", "service_instance", "create", "parameters"),
        instanceUpdateParameterSchema: valueAt(plan, "schemas", "service_instance", "update", "parameters"),
        serviceBindingCreateParameterSchema: valueAt(plan, "schemas", "service_binding", "create", "parameters"),
      }),
    );
    const allowed = plans.filter((plan) => allowsPlan?.(plan));
    return allowsClass?.(serviceClass) && allowed.length > 0 ? [serviceClass, ...allowed] : [];
  });
}
