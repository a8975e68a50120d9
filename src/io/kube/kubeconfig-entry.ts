import { dirname, resolve } from "node:path";
import { codeOf, decodeText, InputError, messageOf, type Origin } from "../../core/primitives/index.js";
import { isJsonObject, isList, type JsonObject } from "../../core/primitives/json.js";
import { readSettingsFile } from "./settings.js";

const FILE_ERRORS = new Map([
  ["ENOENT", "no such file"],
  ["EISDIR", "it is a folder"],
  ["EACCES", "permission denied"],
]);

export function describeFileError(error: unknown): string {
  return FILE_ERRORS.get(codeOf(error) ?? "") ?? codeOf(error) ?? messageOf(error);
}

/** An empty string counts as absent, as in kubectl. */
export function scalarText(value: unknown): string | undefined {
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  return typeof value === "string" && value !== "" ? value : undefined;
}

/** One cluster, user or context. Its errors say where it stands, and never quote a field that may be secret. */
export class KubeconfigEntry {
  readonly fields: JsonObject;
  readonly #label: string;
  readonly #origin: Origin;
  readonly #folder: string;

  constructor(label: string, fields: JsonObject, origin: Origin) {
    this.fields = fields;
    this.#label = label;
    this.#origin = origin;
    this.#folder = resolve(dirname(origin.file));
  }

  /** Of the kubeconfig that holds it. */
  get path(): string {
    return this.#origin.file;
  }

  error(problem: string): InputError {
    return new InputError(`${this.#label}: ${problem}`, this.#origin);
  }

  text(field: string): string | undefined {
    const value = this.fields[field];
    if (isJsonObject(value) || isList(value)) throw this.error(`${field} must be a string`);
    return scalarText(value);
  }

  flag(field: string): boolean {
    const text = this.text(field) ?? "false";
    if (/^(true|y|yes|on)$/i.test(text)) return true;
    if (/^(false|n|no|off)$/i.test(text)) return false;
    throw this.error(`${field} must be true or false`);
  }

  texts(field: string): string[] {
    return this.#list(field).map((item) => scalarText(item) ?? "");
  }

  child(field: string): KubeconfigEntry | undefined {
    return this.fields[field] == null ? undefined : this.#nested(field, this.fields[field]);
  }

  children(field: string): KubeconfigEntry[] {
    return this.#list(field).map((item) => this.#nested(field, item));
  }

  /** A relative path starts at the folder of the file that names it. */
  resolvePath(path: string): string {
    return resolve(this.#folder, path);
  }

  /** The text of the file that the field names. */
  async file(field: string): Promise<string | undefined> {
    const written = this.text(field);
    if (written === undefined) return undefined;
    const path = this.resolvePath(written);
    const bytes = await readSettingsFile(path).catch((error: unknown) => {
      const pasted = written.length > 255 || written.includes("\n");
      throw this.error(
        pasted ? `${field} must be a file's path` : `cannot read ${field} ${path}: ${describeFileError(error)}`,
      );
    });
    return decodeText(bytes, path);
  }

  /** From `FIELD-data`, or from the file that `FIELD` names. */
  async pem(field: string): Promise<string | undefined> {
    const data = this.text(`${field}-data`);
    if (data && this.text(field)) throw this.error(`${field} and ${field}-data are both set; keep one`);
    const text = data ? Buffer.from(data, "base64").toString() : await this.file(field);
    if (text === undefined || text.includes("-----BEGIN ")) return text;
    throw this.error(data ? `${field}-data is not PEM text in base64` : `${field} is not a PEM file`);
  }

  #list(field: string): unknown[] {
    const value = this.fields[field] ?? [];
    if (!isList(value)) throw this.error(`${field} must be a list`);
    return value;
  }

  #nested(field: string, value: unknown): KubeconfigEntry {
    if (!isJsonObject(value)) throw this.error(`expected a map in ${field}`);
    return new KubeconfigEntry(`${this.#label}: ${field}`, value, this.#origin);
  }
}
