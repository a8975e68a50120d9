import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { dump } from "js-yaml";

export const EXAMPLES = fileURLToPath(new URL("../../../examples/services", import.meta.url));
export const POSTGRESQL = {
  service_id: "0b9d6a0e-6f0f-4a5c-9a55-3c1f5d1b7e01",
  plan_id: "0b9d6a0e-6f0f-4a5c-9a55-3c1f5d1b7e03",
};

/** Text is written as it is, and a list as YAML documents. */
export type Files = Record<string, string | Uint8Array | object>;

export function writeFolder(files: Files, folder = mkdtempSync(join(tmpdir(), "pawl-services-"))): string {
  for (const [name, content] of Object.entries(files)) {
    const isRaw = typeof content === "string" || content instanceof Uint8Array;
    const documents = [content].flat().map((document) => (isRaw ? "" : dump(document, { noRefs: true })));
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), isRaw ? content : documents.join("---\n"));
  }
  return folder;
}

const TEXT = { type: "string" };
const closed = (properties: object) => ({ parameters: { type: "object", additionalProperties: false, properties } });
const INSTANCE_PARAMETERS = {
  text: { ...TEXT, default: "hello" },
  token: { ...TEXT, writeOnly: true },
  title: TEXT,
  track: { ...TEXT, default: "one" },
  outcome: TEXT,
  delay: TEXT,
};
const BINDING_PARAMETERS = { label: TEXT, bind: TEXT, unbind: TEXT, delay: TEXT };

export function planOf(service: string, name: string, more: object = {}) {
  const schemas = {
    service_instance: { create: closed(INSTANCE_PARAMETERS) },
    service_binding: { create: closed(BINDING_PARAMETERS) },
  };
  return { id: `${service}-${name}`, name, description: name, schemas, ...more };
}

export function definitionOf(name: string, more: object = {}) {
  return {
    format: 1,
    id: name,
    name,
    description: name,
    plan_updateable: true,
    secrets: { password: "password" },
    binding: { credentials: { password: "${secrets.password}", hostname: "${instance.name}" } },
    plans: [planOf(name, "small"), planOf(name, "large", { maintenance_info: { version: "2.0.0" } })],
    ...more,
  };
}

export const object = (apiVersion: string, kind: string, rest: object, name = "${instance.name}") => ({
  apiVersion,
  kind,
  metadata: { name },
  ...rest,
});

export const NOTE = object("v1", "ConfigMap", {
  data: { text: "${parameters.text}", plan: "${plan.name}", title: "on ${parameters.title ?? plan.name}" },
});
const SECRET = object("v1", "Secret", {
  stringData: { password: "${secrets.password}", token: "${parameters.token}" },
});

function pod(outcome: string, delay: string, labels: object = {}, spec: object = {}) {
  const annotations = { "sandbox.pawl.dev/outcome": outcome, "sandbox.pawl.dev/start-delay": delay };
  return {
    metadata: { labels, annotations },
    spec: { containers: [{ name: "main", image: "localhost/none:1" }], ...spec },
  };
}

const LABELS = { app: "${instance.name}", track: "${parameters.track}" };
const SERVER = object("apps/v1", "Deployment", {
  spec: {
    progressDeadlineSeconds: 10,
    selector: { matchLabels: LABELS },
    template: pod("${parameters.outcome}", "${parameters.delay}", LABELS),
  },
});

function job(action: string, delay: string) {
  const template = pod(`\${binding.parameters.${action}}`, delay, {}, { restartPolicy: "Never" });
  return object("batch/v1", "Job", { spec: { backoffLimit: 0, template } }, `\${binding.name}-${action}`);
}

const OWN_CREDENTIALS = {
  secrets: { key: "password" },
  lifetime: "1h",
  credentials: { key: "${binding.secrets.key}" },
};

/** `note` shares its credentials, `pass` makes an object for each binding, and `server` has a pod and Jobs. */
export const SERVICES: Files = {
  "note/service.yaml": definitionOf("note", { dashboard_url: "https://notes.example/${instance.id | url}" }),
  "note/manifests/all.yaml": [NOTE, SECRET],
  "pass/service.yaml": definitionOf("pass", { binding: OWN_CREDENTIALS }),
  "pass/manifests/all.yaml": [NOTE],
  "pass/bind/pass.yaml": object("v1", "Secret", { stringData: { key: "${binding.secrets.key}" } }, "${binding.name}"),
  "server/service.yaml": definitionOf("server", { binding: OWN_CREDENTIALS }),
  "server/manifests/all.yaml": [NOTE, SECRET, SERVER],
  "server/bind/job.yaml": job("bind", "${binding.parameters.delay}"),
  "server/unbind/job.yaml": job("unbind", "0s"),
  "route/service.yaml": definitionOf("route", {
    plan_updateable: false,
    requires: ["route_forwarding"],
    binding: { requires_app: true, route_service_url: "https://routes.example/${binding.resource.app_guid}" },
    plans: [planOf("route", "small"), planOf("route", "large", { bindable: false })],
  }),
  "route/manifests/all.yaml": [NOTE],
};

export const CHART_SERVICE: Files = {
  "chart/service.yaml": definitionOf("chart", {
    outputs: { made: { apiVersion: "v1", kind: "Secret", name: "${instance.name}", path: "data.made" } },
    binding: { credentials: { made: "${outputs.made}" } },
  }),
  "chart/values.yaml": { text: "${parameters.text}" },
  "chart/chart/Chart.yaml": { apiVersion: "v2", name: "chart", version: "0.3.0" },
  "chart/chart/templates/secret.yaml":
    "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ .Release.Name }}\nstringData:\n  made: by-{{ .Values.text }}\n",
};

export const PLAYBOOK_SPEC = {
  version: "1.0",
  name: "postgresql-apb",
  description: "A stand-in",
  bindable: true,
  async: "optional",
  plans: [
    {
      name: "dev",
      updates_to: ["prod"],
      parameters: [
        { name: "secret", type: "string", display_type: "password", required: true, maxlength: 20 },
        { name: "release", type: "enum", enum: [9.6, "10"], default: 9.6, updatable: true },
        { name: "size", type: "int", exclusive_minimum: 0, maximum: 5 },
      ],
    },
    { name: "prod", parameters: [{ name: "secret", type: "string", display_type: "password" }] },
  ],
};

export const PLAYBOOK = { service_id: "1dda1477cace09730bd8ed7a6505607e", plan_id: "7f4a5e35e4af2beb70076e72fab0b7ff" };
