import { isBefore } from "../../k8s/kube-version.js";
import type { KubeObject } from "../../k8s/object.js";
import { podSpecOf, podTemplateOf } from "../../k8s/workload.js";
import {
  type FieldPath,
  type JsonObject,
  numberAt,
  objectsAt,
  stringAt,
  stringMapAt,
  stringsAt,
  valueAt,
} from "../../primitives/json.js";
import { containersIn, podSpecPath } from "../workloads.js";

export type Level = "baseline" | "restricted";

export interface Violation {
  /** The name that the server gives the control. */
  control: string;
  path: FieldPath;
}

/** The pod's spec, or a container's. */
interface Part {
  spec: JsonObject;
  path: FieldPath;
}

interface Pod extends Part {
  containers: Part[];
  annotations: Record<string, string>;
  /** Of the standards. */
  version: string;
}

/** Gives the path of the first field that breaks it. */
type Control = (pod: Pod) => FieldPath | undefined;

const BASELINE_CAPABILITIES =
  "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT".split(
    " ",
  );
const SELINUX_TYPES = ["", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"];
const SAFE_VOLUMES = "configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret".split(
  " ",
);
const SAFE_SYSCTLS = [
  "kernel.shm_rmid_forced",
  ..."ip_local_port_range ip_unprivileged_port_start tcp_syncookies ping_group_range ip_local_reserved_ports tcp_keepalive_time tcp_fin_timeout tcp_keepalive_intvl tcp_keepalive_probes tcp_rmem tcp_wmem"
    .split(" ")
    .map((name) => `net.ipv4.${name}`),
];
const SAFE_SYSCTLS_SINCE_1_37 = ["net.ipv4.tcp_slow_start_after_idle", "net.ipv4.tcp_notsent_lowat"];
const CONFINED = ["RuntimeDefault", "Localhost"];
const SECURITY = "securityContext";

function where(parts: readonly Part[], field: FieldPath, isBad: (value: unknown) => boolean): FieldPath | undefined {
  const part = parts.find(({ spec }) => isBad(valueAt(spec, ...field) ?? undefined));
  return part && [...part.path, ...field];
}

function inContainers(field: FieldPath, isBad: (value: unknown) => boolean): Control {
  return ({ containers }) => where(containers, field, isBad);
}

function anywhere(field: FieldPath, isBad: (value: unknown) => boolean): Control {
  return (pod) => where([pod, ...pod.containers], field, isBad);
}

/** A setting that a container inherits from its pod unless it has its own. */
function inherited(field: FieldPath, isGood: (value: unknown) => boolean): Control {
  return (pod) =>
    anywhere(field, (value) => value !== undefined && !isGood(value))(pod) ??
    (isGood(valueAt(pod.spec, ...field)) ? undefined : where(pod.containers, field, (value) => !isGood(value)));
}

function inVolumes(isBad: (volume: JsonObject) => boolean): Control {
  return ({ spec, path }) => {
    const index = objectsAt(spec, "volumes").findIndex(isBad);
    return index === -1 ? undefined : [...path, "volumes", index];
  };
}

function firstOf(...controls: Control[]): Control {
  return (pod) => controls.map((control) => control(pod)).find(Boolean);
}

/** Root in a user namespace is not root on the node. */
function outsideUserNamespace(control: Control): Control {
  return (pod) => (pod.spec.hostUsers === false && !isBefore(pod.version, "1.35") ? undefined : control(pod));
}

const procMount = inContainers([SECURITY, "procMount"], (type) => type !== undefined && type !== "Default");

const isTrue = (value: unknown): boolean => value === true;
const isUnconfined = (type: unknown): boolean => typeof type === "string" && !CONFINED.includes(type);

const appArmorAnnotations: Control = ({ annotations, path }) => {
  const isBad = ([key, value]: [string, string]): boolean =>
    key.startsWith("container.apparmor.security.beta.kubernetes.io/") &&
    !/^(?:$|runtime\/default$|localhost\/)/.test(value);
  return Object.entries(annotations).some(isBad) ? [...path.slice(0, -1), "metadata", "annotations"] : undefined;
};

const HANDLERS = [
  ["livenessProbe"],
  ["readinessProbe"],
  ["startupProbe"],
  ["lifecycle", "postStart"],
  ["lifecycle", "preStop"],
];

const BASELINE: Record<string, Control> = {
  "host namespaces": firstOf(
    ...["hostNetwork", "hostPID", "hostIPC"].map(
      (field): Control =>
        (pod) =>
          where([pod], [field], isTrue),
    ),
  ),
  hostProcess: anywhere([SECURITY, "windowsOptions", "hostProcess"], isTrue),
  privileged: inContainers([SECURITY, "privileged"], isTrue),
  "non-default capabilities": inContainers([SECURITY, "capabilities", "add"], (added) =>
    stringsAt(added).some((each) => !BASELINE_CAPABILITIES.includes(each)),
  ),
  "hostPath volumes": inVolumes(({ hostPath }) => hostPath != null),
  hostPort: inContainers(["ports"], (ports) => objectsAt(ports).some((port) => Boolean(numberAt(port, "hostPort")))),
  "probe or lifecycle host": firstOf(
    ...HANDLERS.flatMap((handler) =>
      ["httpGet", "tcpSocket"].map((action) => inContainers([...handler, action, "host"], Boolean)),
    ),
  ),
  "forbidden AppArmor profile": firstOf(
    anywhere([SECURITY, "appArmorProfile", "type"], isUnconfined),
    appArmorAnnotations,
  ),
  seLinuxOptions: anywhere(
    [SECURITY, "seLinuxOptions"],
    (options) =>
      !SELINUX_TYPES.includes(stringAt(options, "type") ?? "") ||
      Boolean(stringAt(options, "user")) ||
      Boolean(stringAt(options, "role")),
  ),
  procMount: outsideUserNamespace(procMount),
  seccompProfile: anywhere([SECURITY, "seccompProfile", "type"], isUnconfined),
  "forbidden sysctls": (pod) => {
    const safe = [...SAFE_SYSCTLS, ...(isBefore(pod.version, "1.37") ? [] : SAFE_SYSCTLS_SINCE_1_37)];
    return where([pod], [SECURITY, "sysctls"], (sysctls) =>
      objectsAt(sysctls).some(({ name }) => !safe.includes(String(name))),
    );
  },
};

const RESTRICTED: Record<string, Control> = {
  "restricted volume types": inVolumes((volume) =>
    Object.entries(volume).some(([key, value]) => key !== "name" && value != null && !SAFE_VOLUMES.includes(key)),
  ),
  "runAsNonRoot != true": outsideUserNamespace(inherited([SECURITY, "runAsNonRoot"], isTrue)),
  "runAsUser=0": outsideUserNamespace(anywhere([SECURITY, "runAsUser"], (user) => user === 0)),
  procMount,
};

const RESTRICTED_ON_LINUX: Record<string, Control> = {
  "allowPrivilegeEscalation != false": inContainers(
    [SECURITY, "allowPrivilegeEscalation"],
    (allowed) => allowed !== false,
  ),
  "unrestricted capabilities": inContainers(
    [SECURITY, "capabilities"],
    (set) =>
      !stringsAt(set, "drop").includes("ALL") || stringsAt(set, "add").some((each) => each !== "NET_BIND_SERVICE"),
  ),
  seccompProfile: inherited(
    [SECURITY, "seccompProfile", "type"],
    (type) => typeof type === "string" && CONFINED.includes(type),
  ),
};

/** How the workload's pods break a Pod Security Standard, in a version from 1.34 on. For when the server cannot be asked. */
export function violationsOf(workload: KubeObject, level: Level, version: string): Violation[] {
  const spec = podSpecOf(workload) ?? {};
  const annotations = stringMapAt(podTemplateOf(workload), "metadata", "annotations");
  const pod = { spec, path: podSpecPath(workload), containers: containersIn(workload), annotations, version };
  const onLinux = stringAt(spec, "os", "name") === "windows" ? {} : RESTRICTED_ON_LINUX;
  const controls = level === "baseline" ? BASELINE : { ...BASELINE, ...RESTRICTED, ...onLinux };
  return Object.entries(controls).flatMap(([control, find]) => {
    const path = find(pod);
    return path ? [{ control, path }] : [];
  });
}
