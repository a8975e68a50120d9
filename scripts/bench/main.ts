// Runs one benchmark on the built command line. The exit status is 1 if it misses its target.
import { brokerLoad } from "./broker.js";
import { catalogAudit } from "./catalog-audit.js";
import { checkMemory } from "./check-memory.js";
import { checkOffline } from "./check-offline.js";
import { controllerLoad } from "./controller.js";
import { helmCheck } from "./helm-check.js";
import type { Measurement } from "./measure.js";
import { largePages } from "./pages.js";
import { peers } from "./peers/peers.js";
import { rehearsal } from "./rehearse.js";
import { scanLoad } from "./scan.js";

const BENCHMARKS = new Map<string, (args: readonly string[]) => Promise<Measurement>>([
  ["peers", peers],
  ["check-offline", checkOffline],
  ["check-memory", checkMemory],
  ["helm-check", helmCheck],
  ["scan", scanLoad],
  ["rehearse", rehearsal],
  ["catalog-audit", catalogAudit],
  ["broker", brokerLoad],
  ["controller", controllerLoad],
  ["pages", largePages],
]);

// With it, every start of Node first parses the certificates, which can take twice as long as the start itself.
delete process.env.NODE_EXTRA_CA_CERTS;

const [name = "peers", ...args] = process.argv.slice(2);
const benchmark = BENCHMARKS.get(name);
if (benchmark) {
  const { summary, meetsTarget } = await benchmark(args);
  process.stdout.write(`${name}: ${summary}\n`);
  process.exitCode = meetsTarget ? 0 : 1;
} else {
  process.stderr.write(`Usage: npm run bench -- ${[...BENCHMARKS.keys()].join("|")} [ARGUMENT...]\n`);
  process.exitCode = 2;
}
