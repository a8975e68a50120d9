import type { Command } from "commander";
import { isKind, SECRET } from "../../core/k8s/kinds.js";
import { type KubeObject, withMetadata } from "../../core/k8s/object.js";
import { HIDDEN } from "../../core/k8s/secrets.js";
import { InputError } from "../../core/primitives/index.js";
import { objectAt } from "../../core/primitives/json.js";
import type { ReleaseId } from "../../core/release/release.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { table } from "../report/terminal-text.js";
import { withCluster } from "./connection.js";
import { type ClusterFlags, outputOption } from "./flags.js";
import { readConvertFile } from "./operation-flags.js";
import { print, printJson, say } from "./streams.js";

interface Flags extends ClusterFlags {
  output?: string;
  overwrite?: boolean;
  convert?: string;
}

interface Request {
  engine: typeof import("../../engine/operations/saved.js");
  cluster: Cluster;
  id: ReleaseId;
  copy: string;
  flags: Flags;
  signal: AbortSignal;
}

async function list({ engine, cluster, id, flags, signal }: Request): Promise<void> {
  const copies = await engine.listSaved(cluster, id, { signal });
  if (flags.output === "json") return printJson(copies);
  if (copies.length === 0) return say(`${id.name} in ${id.namespace} has no saved copies.`);
  const rows = copies.map(({ name, holds, of, count }) => [
    name,
    String(count),
    holds === "helm-record" ? `Helm's record of ${of}` : of,
  ]);
  print(table([["COPY", "OBJECTS", "HOLDS"], ...rows]));
}

/** Kubectl's annotation repeats the data. */
function withValuesHidden(secret: KubeObject): KubeObject {
  const hidden = (map: object = {}): Record<string, string> =>
    Object.fromEntries(Object.keys(map).map((key) => [key, HIDDEN]));
  const annotations = hidden(secret.metadata.annotations);
  return { ...withMetadata(secret, { annotations }), data: hidden(objectAt(secret, "data")) };
}

async function show({ engine, cluster, id, copy, signal }: Request): Promise<void> {
  const holds = (await engine.listSaved(cluster, id, { signal })).find(({ name }) => name === copy)?.holds;
  for await (const object of engine.savedObjects(cluster, id, copy, { signal })) {
    if (isKind(object, SECRET) && holds !== "objects")
      throw new InputError(`${copy} holds Secrets, which pawl does not print; "pawl saved restore" brings them back`);
    printJson(isKind(object, SECRET) ? withValuesHidden(object) : object);
  }
}

async function restore({ engine, cluster, id, copy, flags, signal }: Request): Promise<void> {
  const convert = await readConvertFile(flags);
  const restored = await engine.restoreSaved(cluster, id, copy, { overwrite: flags.overwrite, convert, signal });
  if (flags.output === "json") return printJson(restored);
  const { created, overwritten, skipped } = restored;
  print(`Restored ${copy}: ${created} created, ${overwritten} overwritten, ${skipped} left as they are.`);
  if (skipped > 0) say("--overwrite puts the saved content into the objects that exist.");
}

async function discard({ engine, cluster, id, copy, signal }: Request): Promise<void> {
  await engine.deleteSaved(cluster, id, copy, { signal });
  print(`Deleted ${copy}.`);
}

export function registerSaved(program: Command): void {
  const saved = program
    .command("saved")
    .description("List, show, restore or delete the copies that pawl makes before it rewrites or deletes objects");
  const add = (verb: string, description: string, serve: (request: Request) => Promise<void>): Command => {
    const command = saved.command(verb).description(description).argument("<name>", "the release's name");
    if (serve !== list) command.argument("<copy>", 'a name from "pawl saved list"');
    return command.action(async () => {
      const [name = "", copy = ""] = command.args;
      const [flags, engine] = [command.optsWithGlobals<Flags>(), await import("../../engine/operations/saved.js")];
      await withCluster(flags, ({ cluster, namespace, signal }) =>
        serve({ engine, cluster, id: { name, namespace }, copy, flags, signal }),
      );
    });
  };
  add("list", "List a release's copies, also after its uninstall", list).addOption(outputOption());
  add("show", "Print a copy's objects as JSON", show);
  add("restore", "Create those of a copy's objects that are missing", restore)
    .option("--overwrite", "also put the saved content into the objects that exist")
    .option("--convert <file>", "a mapping file: how the objects map to the version that is stored now")
    .addOption(outputOption());
  add("delete", "Delete a copy", discard);
}
