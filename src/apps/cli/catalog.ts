import { type Command, InvalidArgumentError } from "commander";
import type { CatalogFlags } from "./catalog-actions.js";
import { outputOption } from "./flags.js";
import { addWaiverFlags } from "./rule-flags.js";

export const CATALOG_FORMS = "a file-based catalog or a folder of bundles: a path, oci://IMAGE or grpc://HOST:PORT";

type Action = "list" | "validate" | "graph" | "path" | "audit";

function parseCount(text: string): number {
  if (!/^[1-9]\d{0,2}$/.test(text)) throw new InvalidArgumentError("Give a number from 1 to 999.");
  return Number(text);
}

function addEdgeFlags(command: Command): Command {
  return addWaiverFlags(command)
    .option("--pull-images", "read the bundles' images, where the catalog does not hold their manifests")
    .option("--kube-version <version>", "the Kubernetes version to check for (default: the newest known)");
}

export function registerCatalog(program: Command): void {
  const group = program.command("catalog").description("Look into a catalog or a folder of bundles, with no cluster");
  const add = (name: Action, description: string, ...formats: string[]): Command => {
    const command = group.command(name).description(description).argument("<catalog>", CATALOG_FORMS);
    return command.addOption(outputOption(...formats)).action(async () => {
      const actions = await import("./catalog-actions.js");
      await actions[name](command.optsWithGlobals<CatalogFlags>(), command.args);
    });
  };
  add("list", "List the packages, or the channels of one").argument("[package]", "the package");
  add("validate", "Say what is wrong with a catalog").argument("[package]", "only this package");
  addEdgeFlags(
    add("graph", "Show the upgrade graph; svg and html check its edges too", "dot", "mermaid", "svg", "html"),
  )
    .argument("[package]", "only this package")
    .option("--channel <name>", "only this channel");
  addEdgeFlags(add("path", "Find the upgrades from one version to another, round blocked edges"))
    .argument("<package>", "the package")
    .argument("<from>", "the installed version, or its bundle's name")
    .argument("[to]", "a version, a range or a bundle's name (default: the channel's head)")
    .option("--channel <name>", "the channel (default: the package's default)");
  addEdgeFlags(add("audit", "Run the offline check over every edge", "svg", "html"))
    .argument("[package]", "only this package")
    .option("--threads <count>", "how many threads work (default: one a core)", parseCount);
}
