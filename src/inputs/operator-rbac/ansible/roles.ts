import { posix } from "node:path";
import { Unreadable } from "../budget.js";
import { holeIn } from "../partial-value.js";
import type { Frame } from "./frame.js";

const COLLECTIONS = [".ansible/collections/ansible_collections", "collections/ansible_collections"];

/** The folder of a role, named by path, by name or by collection and name. */
export function locateRole({ reading: { files }, play, roles }: Frame, name: string): string {
  if (holeIn(name)) throw new Unreadable(`the name of its role, ${name}, is known only at run time`);
  const siblings = roles.map((role) => posix.dirname(role));
  const bases = [posix.join(play.folder, "roles"), "roles", ".ansible/roles", ...siblings, play.folder, "."];
  const collected = [name, ...play.collections.map((collection) => `${collection}.${name}`)].flatMap((full) => {
    const [, owner, collection, role] = /^(\w+)\.(\w+)\.([\w.]+)$/.exec(full) ?? [];
    return role ? COLLECTIONS.map((base) => `${base}/${owner}/${collection}/roles/${role.replaceAll(".", "/")}`) : [];
  });
  const candidates = [...bases.map((base) => files.resolve(base, name).replace(/\/$/, "")), ...collected];
  const found = candidates.find((folder) =>
    ["tasks", "meta", "defaults", "vars", "handlers"].some((part) => files.under(`${folder}/${part}`).length > 0),
  );
  if (found === undefined) throw new Unreadable(`its role ${name} is not among the operator's files`);
  return found;
}

/** The files of one section of a role: `main.yml` or its kin, or else everything in a folder called `main`. */
export function sectionOf({ reading: { files } }: Frame, role: string, section: string, name = "main"): string[] {
  const file = files.find([`${role}/${section}`], ...[".yml", ".yaml", ".json", ""].map((suffix) => name + suffix));
  return file ? [file] : files.under(`${role}/${section}/${name}`).filter((path) => /\.(?:ya?ml|json)$/.test(path));
}
