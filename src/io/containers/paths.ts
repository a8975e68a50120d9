import * as fs from "node:fs";
import { join } from "node:path";
import { codeOf, PawlError } from "../../core/primitives/index.js";

/** As in Linux. */
const MAX_LINKS = 40;

/** A path of an image with its links resolved as they would be inside it, so that it cannot lead out of `root`. */
export function resolveInRoot(root: string, path: string): string {
  const [pending, resolved] = [path.split("/").reverse(), [] as string[]];
  for (let links = 0, part = pending.pop(); part !== undefined; part = pending.pop()) {
    if (part === "..") resolved.pop();
    if (["", ".", ".."].includes(part)) continue;
    const place = join(root, ...resolved, part);
    if (!fs.lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink()) {
      resolved.push(part);
      continue;
    }
    if (++links > MAX_LINKS) throw new PawlError(`${path} leads through too many links`);
    const target = fs.readlinkSync(place);
    if (target.startsWith("/")) resolved.length = 0;
    pending.push(...target.split("/").reverse());
  }
  return `/${resolved.join("/")}`;
}

/** The parts of a path that stays below where it starts. */
export function partsBelow(path: string): string[] {
  const parts = path.split("/").filter((part) => part !== "" && part !== ".");
  if (parts.includes("..")) throw new PawlError(`the path ${path} leaves its volume`);
  return parts;
}

/**
 * Opens a volume's `subPath`, and makes it if it is absent. A container may change the volume meanwhile, so each part
 * is opened from the one before it, and none may be a link.
 */
export function openBelow(volume: string, subPath: string): number {
  const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
  const parts = partsBelow(subPath);
  return parts.reduce(
    (parent, part) => {
      const path = `/proc/self/fd/${parent}/${part}`;
      try {
        if (!fs.lstatSync(path, { throwIfNoEntry: false })) fs.mkdirSync(path);
        return fs.openSync(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
      } catch (error) {
        throw new PawlError(
          `the subPath ${subPath} cannot be mounted (${codeOf(error) === "ELOOP" ? "it is a link" : codeOf(error)})`,
        );
      } finally {
        fs.closeSync(parent);
      }
    },
    fs.openSync(volume, O_RDONLY),
  );
}
