import { posix } from "node:path";
import { decodeText, InputError } from "../../../../core/primitives/index.js";
import { stringAt } from "../../../../core/primitives/json.js";
import { Field } from "../../../sources/bundle/field.js";
import type { InputFile } from "../../../sources/input/files.js";
import { documentsIn, type Located } from "../../../sources/manifests.js";
import { salvageYamlDocuments } from "../../../sources/yaml/documents.js";
import type { CatalogBundle, ChannelEntry, Content } from "../catalog.js";
import type { Deprecation, Draft } from "../draft.js";
import { OBJECT_PROPERTY, traitsIn, versionIn } from "../properties.js";

function propertiesOfType(bundle: Field, type: string): Field[] {
  const items = bundle.at("properties").items();
  return items.filter((item) => item.at("type").text() === type).map((item) => item.at("value"));
}

function entryIn(item: Field): ChannelEntry {
  return {
    name: item.at("name").requiredText(),
    replaces: item.at("replaces").text() || undefined,
    skips: item.at("skips").texts(),
    skipRange: item.at("skipRange").text() || undefined,
  };
}

function bundleIn(field: Field, packageName: string, inline: Content): CatalogBundle {
  const [identity, second] = propertiesOfType(field, "olm.package");
  if (!identity || second) throw field.at("properties").error("must have exactly one of the type olm.package");
  const stated = identity.at("packageName");
  if (stated.requiredText() !== packageName) throw stated.error(`is ${stated.text()}, and not ${packageName}`);
  const image = field.at("image").text() || undefined;
  const isInline = propertiesOfType(field, OBJECT_PROPERTY).length > 0;
  const content: Content | undefined = isInline ? inline : image ? { from: "image", image } : undefined;
  if (!content) throw field.at("image").error(`is missing, and no ${OBJECT_PROPERTY} holds the manifests`);
  const release = identity.at("release");
  return {
    name: field.at("name").requiredText(),
    packageName,
    version: versionIn(identity.at("version")),
    release: typeof release.value === "number" ? String(release.value) : release.text() || undefined,
    image,
    content,
    ...traitsIn(field.at("properties").items()),
  };
}

function deprecationIn(item: Field): Omit<Deprecation, "origin"> {
  const [schema, name] = [item.at("reference", "schema"), item.at("reference", "name")];
  const message = item.at("message").requiredText();
  if (schema.text() === "olm.package") return { message };
  if (schema.text() === "olm.channel") return { message, channel: name.requiredText() };
  if (schema.text() === "olm.bundle") return { message, bundle: name.requiredText() };
  throw schema.error("must be olm.package, olm.channel or olm.bundle");
}

function addDocument(draft: Draft, field: Field, inline: Content): void {
  const { origin } = field;
  const schema = field.at("schema").requiredText();
  const owner = (): string => field.at("package").requiredText();
  if (schema === "olm.package") {
    const declarations = [{ defaultChannel: field.at("defaultChannel").text(), origin }];
    draft.add(field.at("name").requiredText(), { declarations });
  } else if (schema === "olm.channel") {
    const entries = field.at("entries").items().map(entryIn);
    draft.add(owner(), { channels: [{ name: field.at("name").requiredText(), entries, origin }] });
  } else if (schema === "olm.bundle") {
    draft.add(owner(), { bundles: [{ bundle: bundleIn(field, owner(), inline), origin }] });
  } else if (schema === "olm.deprecations") {
    const items = field.at("entries").items();
    draft.add(owner(), { deprecations: items.map((item) => ({ ...deprecationIn(item), origin })) });
  } else if (schema === "olm.semver" || schema.startsWith("olm.template.")) {
    throw new InputError("this is a catalog template; render it with opm first", origin);
  }
}

/** For a document that does not parse. */
function packageNamedIn(text: string): string | undefined {
  const key = /schema"?: *"?olm\.package\b/.test(text) ? "name" : "package";
  return new RegExp(`(?:^|[{,]\\s*")${key}"?: *["']?([\\w.-]+)`, "m").exec(text)?.[1];
}

/** `inline` is where this file can be found again. Schemas that OLM does not know are allowed, and passed over. */
export function addCatalogFile(draft: Draft, { file, bytes }: InputFile, inline: Content): void {
  const text = draft.attempt(undefined, undefined, () => decodeText(bytes, file)) ?? "";
  for (const document of salvageYamlDocuments(text, file, (error, part) => draft.excuse(error, packageNamedIn(part)))) {
    const [schema, name] = [stringAt(document.value, "schema"), stringAt(document.value, "name")];
    const owner = schema === "olm.package" ? name : stringAt(document.value, "package");
    const subject = schema && name && `the ${schema} ${name}`;
    draft.attempt(owner, subject, () => addDocument(draft, new Field({ ...document, file }), inline));
  }
}

/** The manifests that a catalog's file holds for one bundle. `readBeside` reads those that old catalogs refer to. */
export async function inlineDocuments(
  { file, bytes }: InputFile,
  { name, packageName }: CatalogBundle,
  readBeside: (path: string) => Promise<InputFile>,
): Promise<Located[]> {
  // Whatever does not parse was reported when the catalog was opened.
  for (const document of salvageYamlDocuments(decodeText(bytes, file), file, () => {})) {
    const [schema, owner, own] = ["schema", "package", "name"].map((key) => stringAt(document.value, key));
    if (schema !== "olm.bundle" || owner !== packageName || own !== name) continue;
    const files = propertiesOfType(new Field({ ...document, file }), OBJECT_PROPERTY).map(async (value, index) => {
      const ref = value.at("ref").text();
      if (posix.join(".", ref).startsWith("..")) throw value.at("ref").error("must be inside the file's folder");
      if (ref) return readBeside(ref);
      return { file: `${name}, object ${index + 1}`, bytes: Buffer.from(value.at("data").requiredText(), "base64") };
    });
    return documentsIn(await Promise.all(files));
  }
  throw new InputError(`${file} no longer holds the bundle ${name}`);
}
