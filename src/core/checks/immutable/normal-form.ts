import { amountOf } from "../../k8s/quantity.js";
import { isJsonObject, isList, type JsonObject, stringAt } from "../../primitives/json.js";

/** What the server fills into a pod template or a PVC, by the field's name. */
const DEFAULTS: Readonly<JsonObject> = {
  apiVersion: "v1",
  defaultMode: 0o644,
  dnsPolicy: "ClusterFirst",
  enableServiceLinks: true,
  expirationSeconds: 3600,
  failureThreshold: 3,
  hostIPC: false,
  hostNetwork: false,
  hostPID: false,
  hostPort: 0,
  initialDelaySeconds: 0,
  periodSeconds: 10,
  protocol: "TCP",
  readOnly: false,
  schedulerName: "default-scheduler",
  scheme: "HTTP",
  stdin: false,
  stdinOnce: false,
  successThreshold: 1,
  terminationGracePeriodSeconds: 30,
  terminationMessagePath: "/dev/termination-log",
  terminationMessagePolicy: "File",
  timeoutSeconds: 1,
  tty: false,
  volumeMode: "Filesystem",
};

/** Maps whose keys are the user's, and in which an empty value counts. */
const FREE_MAPS = new Set(["labels", "annotations", "matchLabels", "nodeSelector", "parameters", "volumeAttributes"]);
const QUANTITY_MAPS = new Set(["limits", "requests", "overhead"]);
const QUANTITY_FIELDS = new Set(["sizeLimit", "divisor"]);

function defaultPullPolicy(image = ""): string {
  const [name = "", digest] = image.split("@");
  const tag = /:([^:/]+)$/.exec(name)?.[1];
  return tag === "latest" || (tag === undefined && digest === undefined) ? "Always" : "IfNotPresent";
}

function isDefault(holder: JsonObject, holderKey: string, key: string): boolean {
  const value = holder[key];
  if (key === "imagePullPolicy") return value === defaultPullPolicy(stringAt(holder, "image"));
  if (key === "path" && holderKey === "httpGet") return value === "/";
  if (key === "divisor") return amountOf(value) === 0;
  return Object.hasOwn(DEFAULTS, key) && DEFAULTS[key] === value;
}

function normalFields(holder: JsonObject, holderKey: string): [string, unknown][] {
  if (FREE_MAPS.has(holderKey)) return Object.entries(holder).map(([key, value]) => [key, value ?? ""]);
  if (QUANTITY_MAPS.has(holderKey))
    return Object.entries(holder).map(([key, value]) => [key, amountOf(value) ?? value]);
  // `serviceAccount` is an old alias, which the server keeps equal.
  const { serviceAccount, ...fields } = holder;
  if (serviceAccount && !fields.serviceAccountName) fields.serviceAccountName = serviceAccount;
  return Object.keys(fields)
    .filter((key) => !isDefault(fields, holderKey, key))
    .map((key) => [key, normalForm(fields[key], key)]);
}

/**
 * The same for two values that the server holds to be equal: without defaults and empty fields, and with quantities as
 * numbers. `key` is the name of the field that holds the value.
 */
export function normalForm(value: unknown, key: string): unknown {
  if (isList(value)) return value.length > 0 ? value.map((item) => normalForm(item, key) ?? item) : undefined;
  if (isJsonObject(value)) {
    const fields = normalFields(value, key).filter(([, field]) => field !== undefined);
    return fields.length > 0 ? Object.fromEntries(fields) : undefined;
  }
  if (value === null || value === "") return undefined;
  return QUANTITY_FIELDS.has(key) ? (amountOf(value) ?? value) : value;
}
