import { isJsonObject, isList } from "../../../core/primitives/json.js";
import type { BindingRecord, InstanceRecord } from "../state/records.js";
import { Rendering, withSecrets } from "./rendering.js";
import type { Service } from "./service.js";
import { UnfitValueError } from "./template.js";

// These complete a new record, and fill in every template once, so that a value that cannot be used is refused before
// anything is stored.

const RENEW_AT = 0.8;

/** Ansible evaluates templates in its variables, which would let a caller run any command in the action pod. */
function refuseJinja(value: unknown, place: string): void {
  if (typeof value === "string" && /\{[{%#]/.test(value))
    throw new UnfitValueError(`${place} may not hold "{{", "{%" or "{#", which Ansible would evaluate`);
  if (!isList(value) && !isJsonObject(value)) return;
  for (const [key, item] of Object.entries(value)) {
    refuseJinja(key, place);
    refuseJinja(item, `${place}.${key}`);
  }
}

export function admitInstance(service: Service, instance: InstanceRecord): InstanceRecord {
  const { making } = service;
  if (making.kind === "playbook") {
    refuseJinja((instance.wanted ?? instance.attributes).parameters, "parameters");
    refuseJinja(instance.instanceId, "the instance's ID");
    return { ...instance, playbook: making.playbook ?? instance.playbook };
  }
  const admitted = { ...instance, secrets: withSecrets(making.secrets, instance.secrets) };
  const rendering = new Rendering(service, making, admitted);
  rendering.instanceManifests();
  for (const template of [making.chart?.values, ...Object.values(making.outputs)]) rendering.map(template);
  return { ...admitted, dashboardUrl: rendering.text(making.dashboardUrl) };
}

function finished(binding: BindingRecord): BindingRecord {
  return { ...binding, operation: { ...binding.operation, state: "succeeded", description: "Bound." } };
}

/** A binding that shares the instance's credentials has nothing to wait for, and comes back finished. */
export function admitBinding(service: Service, instance: InstanceRecord, binding: BindingRecord): BindingRecord {
  const { making } = service;
  if (making.kind === "playbook") {
    if (!instance.playbook?.launchOnBind) return finished({ ...binding, response: { credentials: instance.outputs } });
    refuseJinja(binding.parameters, "parameters");
    refuseJinja(binding.bindingId, "the binding's ID");
    return binding;
  }
  const { secrets, lifetimeMs, response, bind, unbind } = making.binding;
  const after = (milliseconds: number): string =>
    new Date(Date.now() + milliseconds).toISOString().replace(/\d\dZ$/, "Z");
  const expiry = lifetimeMs ? { expires_at: after(lifetimeMs), renew_before: after(lifetimeMs * RENEW_AT) } : undefined;
  const admitted = { ...binding, expiry, secrets: withSecrets(secrets, binding.secrets) };
  const rendering = new Rendering(service, making, instance, admitted);
  rendering.manifests(bind);
  const kept = rendering.manifests(unbind).map(({ object, origin }) => ({ object, origin }));
  const answered = { ...admitted, response: rendering.map(response) };
  return bind.length + unbind.length > 0 ? { ...answered, unbind: kept } : finished(answered);
}
