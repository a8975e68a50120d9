import { fail, isBoxed, kindOf, Mapping, meter, NoOverload, numberIn, optional, sound, type Value } from "./values.js";

function find(holder: Value, key: Value): Value | undefined {
  meter.charge(1);
  if (holder instanceof Mapping) return holder.get(key);
  const index = numberIn(key);
  if (Array.isArray(holder) && index !== undefined) return holder[Number(index)];
  if (holder === null) return undefined;
  throw new NoOverload(`${kindOf(holder)}[${kindOf(key)}]`);
}

/** `a.b` and `a[b]`. After one optional step, every later one is optional too. */
export function access(holder: Value, key: Value, isOptional: boolean): Value {
  if (isBoxed(holder, "optional")) return holder.content === undefined ? holder : access(holder.content, key, true);
  const found = find(holder, key);
  if (found !== undefined) return isOptional ? optional(sound(found)) : sound(found);
  if (isOptional) return optional(undefined);
  const shown = typeof key === "object" ? kindOf(key) : key;
  return fail(Array.isArray(holder) ? `index out of bounds: ${shown}` : `no such key: ${shown}`);
}

export function has(holder: Value, field: string): boolean {
  if (isBoxed(holder, "optional")) return holder.content !== undefined && has(holder.content, field);
  const found = find(holder, field);
  if (found !== undefined) sound(found);
  return found !== undefined;
}

export function contentOf(value: Value): Value | undefined {
  if (!isBoxed(value, "optional")) throw new NoOverload(`${kindOf(value)} as an optional`);
  return value.content;
}
