import { type Installer, isManagedBy } from "../installer.js";

const MANAGERS = /^(?:kubectl(?:-client-side-apply|-create|-replace)?|oc)$/;
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

export const kubectl: Installer = {
  tool: "kubectl",
  title: "kubectl",
  recognize: (live) =>
    live.metadata.annotations?.[LAST_APPLIED] !== undefined || isManagedBy(live, MANAGERS) ? {} : undefined,
};
