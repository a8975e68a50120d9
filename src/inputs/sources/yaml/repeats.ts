/** Every object has these once, so a second is the start of another object. */
export const IDENTIFYING_KEYS: ReadonlySet<string> = new Set(["apiVersion", "kind", "metadata"]);

/** An identifying key's second place in one map. */
export interface Repeat {
  key: string;
  line: number;
}

export function firstRepeat(keys: readonly Repeat[]): Repeat | undefined {
  const identifying = keys.filter(({ key }) => IDENTIFYING_KEYS.has(key));
  return identifying.find(({ key }, index) => identifying.findIndex((other) => other.key === key) < index);
}
