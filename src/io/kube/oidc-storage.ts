import { rmSync } from "node:fs";
import { access, constants, stat, writeFile } from "node:fs/promises";
import { codeOf, decodeText, InputError } from "../../core/primitives/index.js";
import { pause } from "../http/abort.js";
import { usersIn } from "./kubeconfig.js";
import type { KubeconfigEntry } from "./kubeconfig-entry.js";
import type { OidcTokens } from "./oidc-issuer.js";
import { readSettingsFile } from "./settings.js";

const LOCK_WAIT_MS = 10_000;
const LOCK_POLL_MS = 100;

/** A user's `auth-provider.config`, and the text of the kubeconfig that holds it. */
export interface StoredLogin {
  text: string;
  config: KubeconfigEntry;
}

function configIn(text: string, file: string, user: string): KubeconfigEntry | undefined {
  return usersIn(text, file).get(user)?.child("auth-provider")?.child("config");
}

/** What the file says now, since kubectl may have refreshed the tokens. */
export async function readLogin(file: string, user: string): Promise<StoredLogin> {
  if (!(await stat(file)).isFile()) throw new Error("it is not a regular file");
  const text = decodeText(await readSettingsFile(file), file);
  const config = configIn(text, file, user);
  if (!config) throw new Error("the user's auth-provider has gone from it");
  return { text, config };
}

/** Runs `edit` under kubectl's own lock, once the file is known to be writable. */
export async function whileLocked<T>(file: string, signal: AbortSignal, edit: () => Promise<T>): Promise<T> {
  await access(file, constants.W_OK);
  const lock = `${file}.lock`;
  for (const deadline = performance.now() + LOCK_WAIT_MS; ; await pause(LOCK_POLL_MS, signal)) {
    try {
      await writeFile(lock, "", { flag: "wx" });
      break;
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
      if (performance.now() > deadline)
        throw new Error(`it is locked; remove ${lock} if no program is writing it`, { cause: error });
    }
  }
  const unlock = (): void => rmSync(lock, { force: true });
  process.once("exit", unlock);
  try {
    return await edit();
  } finally {
    process.off("exit", unlock);
    unlock();
  }
}

/** A field with this value, however it is quoted. The groups are the line's indentation, and the key with its colon. */
function fieldPattern(field: string, value: string): RegExp {
  const literal = value.replace(/[^\w-]/g, "\\$&");
  const scalar = value ? `(?:[>|]-\\s+)?${literal}(?=[\\s,}]|$)` : "null|~";
  return new RegExp(`( *)(["']?${field}["']?\\s*:\\s*)(?:"${literal}"|'${literal}'|${scalar})`, "g");
}

/** One text for each place where the field stands with this value, since users may share one. */
function rewritings(text: string, field: string, old: string, value: (indent: string) => string): string[] {
  return [...text.matchAll(fieldPattern(field, old))].map(
    ({ 0: whole, 1: indent = "", 2: key = "", index }) =>
      text.slice(0, index) + indent + key + value(indent) + text.slice(index + whole.length),
  );
}

/** The text with new tokens, and all else as it was written. Undefined unless it reads back as meant. */
export function withTokens({ text, config }: StoredLogin, user: string, tokens: OidcTokens): string | undefined {
  const [id, refresh] = [JSON.stringify(tokens["id-token"]), JSON.stringify(tokens["refresh-token"])];
  const holding = (candidates: string[], ...fields: (keyof OidcTokens)[]): string | undefined =>
    candidates.find((candidate) => {
      try {
        const written = configIn(candidate, config.path, user);
        return fields.every((field) => written?.text(field) === tokens[field]);
      } catch (error) {
        if (error instanceof InputError) return false;
        throw error;
      }
    });
  const withRefresh = (within: string, value: (indent: string) => string): string[] =>
    rewritings(within, "refresh-token", config.text("refresh-token") ?? "", value);
  if (!("id-token" in config.fields)) {
    const inBlock = withRefresh(text, (indent) => `${refresh}\n${indent}id-token: ${id}`);
    return holding(
      [...inBlock, ...withRefresh(text, () => `${refresh}, "id-token": ${id}`)],
      "id-token",
      "refresh-token",
    );
  }
  const withId = holding(
    rewritings(text, "id-token", config.text("id-token") ?? "", () => id),
    "id-token",
  );
  if (withId === undefined || tokens["refresh-token"] === config.text("refresh-token")) return withId;
  return holding(
    withRefresh(withId, () => refresh),
    "refresh-token",
  );
}
