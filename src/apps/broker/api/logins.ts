import { createHash, timingSafeEqual } from "node:crypto";
import { join } from "node:path";
import { decodeText, InputError } from "../../../core/primitives/index.js";
import { isFolder, readInputFile } from "../../../inputs/sources/input/files.js";

export interface Login {
  username: string;
  password: string;
}

async function textOf(file: string): Promise<string> {
  return decodeText((await readInputFile(file)).bytes, file);
}

function loginIn(line: string, file: string, index: number): Login {
  const colon = line.indexOf(":");
  if (colon < 1 || colon === line.length - 1)
    throw new InputError("expected user:password, with neither of them empty", { file, line: index + 1 });
  return { username: line.slice(0, colon), password: line.slice(colon + 1) };
}

/** A file with a `user:password` on each line, or a mounted Secret with the keys `username` and `password`. */
export async function readLogins(path: string): Promise<Login[]> {
  if (await isFolder(path)) {
    const parts = await Promise.all(["username", "password"].map((key) => textOf(join(path, key))));
    return [loginIn(parts.map((part) => part.trim()).join(":"), path, 0)];
  }
  const lines = (await textOf(path)).split(/\r\n|\r|\n/).map((line) => line.trim());
  const logins = lines.flatMap((line, index) =>
    line === "" || line.startsWith("#") ? [] : loginIn(line, path, index),
  );
  if (logins.length === 0) throw new InputError(`${path} is empty; it must hold user:password`);
  return logins;
}

function digest(bytes: Buffer | string): Buffer {
  return createHash("sha256").update(bytes).digest();
}

/** Compares digests, with every login, so that the time tells neither a length nor which part was wrong. */
export function isAuthorized(header: string | undefined, logins: readonly Login[]): boolean {
  const given = digest(Buffer.from(/^Basic +(\S+)$/i.exec(header ?? "")?.[1] ?? "", "base64"));
  return logins
    .map(({ username, password }) => timingSafeEqual(given, digest(`${username}:${password}`)))
    .includes(true);
}
