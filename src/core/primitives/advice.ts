/** An option of an operation. The command line takes it as a flag, and a controller as an annotation. */
export interface OptionRef {
  option: "adopt" | "allow" | "convert" | "repair";
  value?: string;
}

/** Text that may name options, which each frontend spells in its own way. */
export type Advice = (string | OptionRef)[];

export const ADOPT: OptionRef = { option: "adopt" };
export const CONVERT: OptionRef = { option: "convert" };
export const REPAIR: OptionRef = { option: "repair" };

export function allow(value: string): OptionRef {
  return { option: "allow", value };
}

/** A template tag: advice`Use ${ADOPT} to take it over.` */
export function advice(texts: TemplateStringsArray, ...values: (string | OptionRef | Advice)[]): Advice {
  return texts.flatMap((text, index) => [text, values[index] ?? ""].flat()).filter((part) => part !== "");
}

function asFlag({ option, value }: OptionRef): string {
  return value === undefined ? `--${option}` : `--${option} ${value}`;
}

export function spelled(parts: Advice | string, spell = asFlag): string {
  return [parts].flat().reduce<string>((text, part) => text + (typeof part === "string" ? part : spell(part)), "");
}
