/** `${NAME}`, with one of the shell's operators after the name. `$$` before it keeps it as it is. */
const VARIABLE = /\$(\$)?\{(#)?(\w+)((?:[^{}]|\$\{[^{}]*\})*)\}/g;

function patternOf(glob: string, isGreedy: boolean): string {
  return glob.replace(
    /[^\w\s]/g,
    (character) => ({ "*": isGreedy ? ".*" : ".*?", "?": "." })[character] ?? `\\${character}`,
  );
}

function transformed(value: string, operation: string): string {
  const [, operator = "", argument = ""] = /^(:[-=]|=|\^\^?|,,?|##?|%%?|\/[/#%]?|:)?(.*)$/s.exec(operation) ?? [];
  const [old = "", replacement = ""] = argument.split(/\/(.*)/s);
  const [start = 0, length] = argument.split(":").map(Number);
  const results: Record<string, () => string> = {
    "^": () => value.replace(/^./, (first) => first.toUpperCase()),
    "^^": () => value.toUpperCase(),
    ",": () => value.replace(/^./, (first) => first.toLowerCase()),
    ",,": () => value.toLowerCase(),
    "#": () => value.replace(new RegExp(`^${patternOf(argument, false)}`), ""),
    "##": () => value.replace(new RegExp(`^${patternOf(argument, true)}`), ""),
    "%": () => value.replace(new RegExp(`^(.*)${patternOf(argument, false)}$`), "$1"),
    "%%": () => value.replace(new RegExp(`${patternOf(argument, true)}$`), ""),
    "/": () => value.replace(old, () => replacement),
    "//": () => value.replaceAll(old, () => replacement),
    "/#": () => (value.startsWith(old) ? replacement + value.slice(old.length) : value),
    "/%": () => (value.endsWith(old) ? value.slice(0, value.length - old.length) + replacement : value),
    ":": () => value.slice(start).slice(0, length),
  };
  return results[operator]?.() ?? (value || argument);
}

/** Flux's substitution after a build. `valueOf` is told whether the text has a default of its own. */
export function substituted(text: string, valueOf: (name: string, hasDefault: boolean) => string): string {
  return text.replace(VARIABLE, (whole, ...[escape, length, name = "", operation = ""]: (string | undefined)[]) => {
    if (escape) return whole.slice(1);
    const value = valueOf(name, /^(:[-=]|=)/.test(operation));
    return length ? String(value.length) : transformed(value, substituted(operation, valueOf));
  });
}
