import { type Command, InvalidArgumentError } from "commander";
import { withCluster } from "./connection.js";
import type { ClusterFlags } from "./flags.js";
import { print, say } from "./streams.js";

interface Flags extends ClusterFlags {
  port?: number;
  allNamespaces?: boolean;
}

function parsePort(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError("Give a port from 0 to 65535.");
  return Number(text);
}

async function run(flags: Flags): Promise<void> {
  const { serveDashboard } = await import("../dashboard/server.js");
  await withCluster(flags, async ({ cluster, signal }) => {
    // A wrong kubeconfig is better said here than on a page.
    await cluster.discover({ signal });
    const namespace = flags.allNamespaces ? undefined : flags.namespace;
    const { url, closed } = await serveDashboard(cluster, { namespace, port: flags.port, signal });
    print(url);
    say(`That is a read-only view of ${cluster.server}, for whoever has the address. Ctrl-C ends it.`);
    await closed;
  });
}

export function registerUi(program: Command): void {
  const command = program
    .command("ui")
    .description("Serve a read-only dashboard on loopback: of every namespace, or with -n of one")
    .option("-A, --all-namespaces", "show every namespace, as is done without -n")
    .option("--port <number>", "the port (default: a free one)", parsePort);
  command.action(() => run(command.optsWithGlobals<Flags>()));
}
