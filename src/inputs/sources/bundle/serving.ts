import { SECRET, SERVICE } from "../../../core/k8s/kinds.js";
import type { ServiceAccountRef } from "../../../core/k8s/rbac.js";
import { podTemplateOf, serviceAccountNameOf } from "../../../core/k8s/workload.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { stringMapAt } from "../../../core/primitives/json.js";
import { ifAllowed } from "../../../core/release/cluster-reader.js";
import { OWN_CERTIFICATE_ANNOTATION } from "../../../core/release/ownership/labels.js";
import type { Manifest } from "../../../core/release/release.js";
import type { RenderContext } from "../source.js";
import { certificateFor, PLACEHOLDER_CERTIFICATE } from "./certificates.js";
import { withCertificateMounted } from "./deployments.js";
import type { Field } from "./field.js";
import { serviceNameOf } from "./names.js";

export const OWN_CERTIFICATE = { [OWN_CERTIFICATE_ANNOTATION]: "true" };

/** How the API server reaches the pods behind one webhook or APIService definition. */
export interface Endpoint {
  definition: Field;
  service: { namespace: string; name: string; port: number };
  caBundle: string;
  account: ServiceAccountRef;
}

interface Serving {
  /** The Deployment, and if it serves anything, its Service and Secret. */
  manifests: Manifest[];
  endpoints: Endpoint[];
}

function portOf(definition: Field): number {
  return definition.at("containerPort").port() ?? 443;
}

function servicePorts(definitions: readonly Field[]): unknown[] {
  const targets = new Map<number, number | string>();
  for (const definition of definitions) {
    const [port, target] = [portOf(definition), definition.at("targetPort")];
    const targetPort = (typeof target.value === "string" ? target.value : target.port()) || undefined;
    // A definition that names no target shares that of an earlier one.
    const earlier = targets.get(port);
    if (earlier !== undefined && targetPort !== undefined && targetPort !== earlier) {
      throw target.error(`sends port ${port} to ${targetPort}, but an earlier definition sends it to ${earlier}`);
    }
    targets.set(port, earlier ?? targetPort ?? port);
  }
  return [...targets].map(([port, targetPort]) => ({ name: String(port), protocol: "TCP", port, targetPort }));
}

async function serve(deployment: Manifest, definitions: Field[], context: RenderContext): Promise<Serving> {
  const [first] = definitions;
  if (!first) return { manifests: [deployment], endpoints: [] };
  const { object } = deployment;
  const { namespace } = context.id;
  const name = serviceNameOf(object.metadata.name);
  const secretName = `${name}-cert`;
  const hosts = ["", ".svc", ".svc.cluster.local"].map((suffix) => `${name}.${namespace}${suffix}`);
  const data = context.cluster
    ? await certificateFor(
        hosts,
        ifAllowed(await context.cluster.get({ ...SECRET, namespace, name: secretName })),
        context.now,
      )
    : PLACEHOLDER_CERTIFICATE;
  const matchLabels = stringMapAt(object, "spec", "selector", "matchLabels");
  const selector =
    Object.keys(matchLabels).length > 0 ? matchLabels : stringMapAt(podTemplateOf(object), "metadata", "labels");
  const secretMetadata = { name: secretName, annotations: OWN_CERTIFICATE };
  return {
    manifests: [
      { ...deployment, object: withCertificateMounted(object, secretName, digestOf(data["tls.crt"])) },
      first.yields({ ...SERVICE, metadata: { name }, spec: { selector, ports: servicePorts(definitions) } }),
      first.yields({ ...SECRET, metadata: secretMetadata, type: "kubernetes.io/tls", data }),
    ],
    endpoints: definitions.map((definition) => ({
      definition,
      service: { namespace, name, port: portOf(definition) },
      caBundle: data.olmCAKey,
      account: { name: serviceAccountNameOf(object), namespace },
    })),
  };
}

/** Gives a Service and a certificate to each Deployment that a webhook or APIService definition names. */
export async function withServing(
  deployments: readonly Manifest[],
  definitions: readonly Field[],
  context: RenderContext,
): Promise<Serving> {
  const byDeployment = new Map(deployments.map(({ object }): [string, Field[]] => [object.metadata.name, []]));
  for (const definition of definitions) {
    const name = definition.at("deploymentName");
    const served = byDeployment.get(name.requiredText());
    if (!served) throw name.error(`names ${name.text()}, which is not among the CSV's deployments`);
    served.push(definition);
  }
  const parts = await Promise.all(
    deployments.map((each) => serve(each, byDeployment.get(each.object.metadata.name) ?? [], context)),
  );
  return { manifests: parts.flatMap((part) => part.manifests), endpoints: parts.flatMap((part) => part.endpoints) };
}
