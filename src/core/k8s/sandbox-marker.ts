import { CONFIG_MAP } from "./kinds.js";
import type { Ref } from "./object.js";

/** Every authenticated user of a sandbox may read this ConfigMap. Its presence says that no container runs. */
export const SANDBOX_MARKER: Ref = { ...CONFIG_MAP, namespace: "kube-public", name: "pawl-sandbox" };
