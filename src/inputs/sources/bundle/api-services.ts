import { API_SERVICE, CLUSTER_ROLE, ROLE } from "../../../core/k8s/kinds.js";
import { keyOf } from "../../../core/k8s/object.js";
import type { Manifest, ReleaseId } from "../../../core/release/release.js";
import { generatedName } from "./names.js";
import { bindingOf } from "./permissions.js";
import { type Endpoint, OWN_CERTIFICATE } from "./serving.js";

/** What an extension API server needs in order to leave authentication and authorization to the main one. */
const DELEGATION_ROLES = {
  "auth-delegator": { ...CLUSTER_ROLE, name: "system:auth-delegator" },
  "auth-reader": { ...ROLE, namespace: "kube-system", name: "extension-apiserver-authentication-reader" },
};

function manifestsOf({ definition, service, caBundle, account }: Endpoint, id: ReleaseId): Manifest[] {
  const [group, version] = [definition.at("group").requiredText(), definition.at("version").requiredText()];
  const apiService = {
    ...API_SERVICE,
    metadata: { name: `${version}.${group}`, annotations: OWN_CERTIFICATE },
    spec: { group, version, groupPriorityMinimum: 2000, versionPriority: 15, service, caBundle },
  };
  const bindings = Object.entries(DELEGATION_ROLES).map(([purpose, role]) =>
    bindingOf(generatedName(id, id.name, account.name, purpose), role, account),
  );
  return [apiService, ...bindings].map((object) => definition.yields(object));
}

/** A CSV has a definition for each kind, so several may stand for one APIService. */
export function apiServiceManifests(endpoints: readonly Endpoint[], id: ReleaseId): Manifest[] {
  const all = endpoints.flatMap((endpoint) => manifestsOf(endpoint, id));
  return all.filter((each) => each === all.find(({ object }) => keyOf(object) === keyOf(each.object)));
}
