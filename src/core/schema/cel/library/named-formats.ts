import { formatTest } from "../../formats.js";
import {
  completedPrefix,
  isDns1035Label,
  isDnsLabel,
  isDnsSubdomain,
  isLabelValue,
  isQualifiedName,
} from "../../names.js";
import { Boxed, optional } from "../values.js";
import { type Overload, overload } from "./overload.js";

const FORMATS = new Map<string, ((text: string) => boolean) | undefined>([
  ["dns1123Label", isDnsLabel],
  ["dns1123Subdomain", isDnsSubdomain],
  ["dns1035Label", isDns1035Label],
  ["dns1123LabelPrefix", (text) => isDnsLabel(completedPrefix(text))],
  ["dns1123SubdomainPrefix", (text) => isDnsSubdomain(completedPrefix(text))],
  ["dns1035LabelPrefix", (text) => isDns1035Label(completedPrefix(text))],
  ["qualifiedName", isQualifiedName],
  ["labelValue", isLabelValue],
  ...["uri", "uuid", "byte", "date", "datetime"].map((name) => [name, formatTest(name)] as const),
]);

export const NAMED_FORMATS: Overload[] = [
  ...[...FORMATS.keys()].map((name) => overload(`format.${name}`, [], () => new Boxed("format", name))),
  overload("format.named", ["string"], (name) => optional(FORMATS.has(name) ? new Boxed("format", name) : undefined)),
  overload(".validate", ["format", "string"], (name, text) =>
    optional(FORMATS.get(name)?.(text) ? undefined : [`must be a valid ${name}`]),
  ),
];
