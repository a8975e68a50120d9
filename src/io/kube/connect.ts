import type { Cluster, ConnectOptions } from "./cluster.js";
import { HttpCluster } from "./http-cluster.js";
import { resolveSettings } from "./resolve-settings.js";

/** Finds the cluster as kubectl would. It makes no request, so an unreachable server shows at the first call. */
export async function connect(options: ConnectOptions = {}): Promise<Cluster> {
  return new HttpCluster(await resolveSettings(options), options);
}
