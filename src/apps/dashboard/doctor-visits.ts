import type { DoctorView } from "../../core/release/reports/dashboard.js";
import type { Cluster } from "../../io/kube/cluster.js";

/** Runs `doctor` when asked. It reads a great deal, so those who ask at the same time share one run. */
export function doctorVisits(
  cluster: Cluster,
  namespace: string | undefined,
  signal: AbortSignal,
): () => Promise<DoctorView> {
  let visit: Promise<DoctorView> | undefined;
  const examine = async (): Promise<DoctorView> => {
    const { doctor } = await import("../../engine/operations/doctor.js");
    return { ...(await doctor(cluster, { namespace, signal })), namespace, at: new Date().toISOString() };
  };
  return () => (visit ??= examine().finally(() => (visit = undefined)));
}
