// An entry point of the build: a thread of `auditCatalog`.
import { parentPort } from "node:worker_threads";
import { type Workload, work } from "./audit-jobs.js";

parentPort?.once("message", (workload: Workload) => {
  void work(workload, (result) => parentPort?.postMessage(result));
});
