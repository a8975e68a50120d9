import { isKind, SERVICE } from "../../k8s/kinds.js";
import { type KubeObject, keyOf } from "../../k8s/object.js";
import { objectsAt, stringAt } from "../../primitives/json.js";
import type { Changes, EffectOf } from "./effect.js";

function isLoadBalancer(object: KubeObject): boolean {
  return isKind(object, SERVICE) && stringAt(object, "spec", "type") === "LoadBalancer";
}

/** Providers take a fixed address from `loadBalancerIP`, or from an annotation of their own. */
function asksFor(service: KubeObject, address: string): boolean {
  const requests = [
    stringAt(service, "spec", "loadBalancerIP") ?? "",
    ...Object.values(service.metadata.annotations ?? {}),
  ];
  return isLoadBalancer(service) && requests.some((text) => text.split(/[\s,]+/).includes(address));
}

function addressesOf(service: KubeObject): string[] {
  const ingress = objectsAt(service, "status", "loadBalancer", "ingress");
  const held = ingress.flatMap((each) => stringAt(each, "ip") ?? stringAt(each, "hostname") ?? []);
  return held.length > 0 ? held : [stringAt(service, "spec", "loadBalancerIP") ?? []].flat();
}

/** The LoadBalancer Services that give up their address, which DNS records and firewalls may name. */
export function* releasedAddresses({
  deleted,
  recreated,
  written,
  wanted,
}: Changes): Iterable<EffectOf<"address-released">> {
  const changed = written.flatMap(({ live, result }) => {
    if (!live || !isLoadBalancer(live)) return [];
    const [before, after] = [live, result].map((service) => stringAt(service, "spec", "loadBalancerIP"));
    return !isLoadBalancer(result) || (after !== undefined && after !== before) ? [live] : [];
  });
  const services = new Map(
    [...deleted, ...recreated, ...changed].filter(isLoadBalancer).map((each) => [keyOf(each), each]),
  );
  for (const object of services.values()) {
    const held = addressesOf(object);
    const addresses = held.filter((address) => !wanted.some((service) => asksFor(service, address)));
    // A manifest does not show its address, and a live Service that shows none has none.
    const isManifest = object.metadata.uid === undefined;
    if (addresses.length > 0 || (isManifest && held.length === 0))
      yield { type: "address-released", object, addresses };
  }
}
