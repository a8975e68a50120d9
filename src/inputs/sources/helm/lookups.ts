const COMMENT = /\{\{-?\s*\/\*.*?\*\/\s*-?\}\}/gs;
const ACTION = /\{\{-?\s*(.*?)\s*-?\}\}/gs;
const LOOKUP = /(?<![\w.$"-])lookup\s/;
const INCLUDED = /\b(?:include|template)\s+"([^"]+)"/g;
const DEFINITION = /\{\{-?\s*define\s+"([^"]+)"/;
const VARIABLE = /\$\w+/g;

/** Tells from the text of a chart's templates which values may come from `lookup`. In doubt, they may. */
export class Lookups {
  readonly #templates: ReadonlyMap<string, string>;
  /** The named templates that call `lookup`, themselves or through others. */
  readonly #helpers = new Set<string>();

  /** `templates` holds each template's text by its path in the chart. */
  constructor(templates: ReadonlyMap<string, string>) {
    this.#templates = new Map([...templates].map(([path, text]) => [path, text.replace(COMMENT, "")]));
    const definitions = [...this.#templates.values()].flatMap((text) => text.split(/(?=\{\{-?\s*define\s)/));
    for (let known = -1; known < this.#helpers.size; ) {
      known = this.#helpers.size;
      for (const text of definitions) {
        const name = DEFINITION.exec(text)?.[1];
        if (name !== undefined && this.#isIn(text)) this.#helpers.add(name);
      }
    }
  }

  /** Whether the template at `path` calls `lookup`, itself or through a helper. */
  isCalledIn(path: string): boolean {
    return this.#isIn(this.#templates.get(path) ?? "");
  }

  /** Whether the template at `path` may take the value of this key of a Secret or ConfigMap from the cluster. */
  mayGuard(path: string, key: string): boolean {
    const text = this.#templates.get(path);
    // A subchart with an alias is rendered under another path.
    if (text === undefined) return [...this.#templates.values()].some((other) => this.#isIn(other));
    if (!this.#isIn(text)) return false;
    const lines = [...text.matchAll(/^\s*["']?([\w.-]+)["']?:(.*)$/gm)].filter(([, name]) => name === key);
    const [line] = lines;
    const value = line?.[2] ?? "";
    if (!line || lines.length > 1 || !/^[^|>]*\{\{.*\}\}/.test(value)) return true;
    return this.#dependsOnLookup(value, text.slice(0, line.index));
  }

  #calls(action: string): boolean {
    return LOOKUP.test(action) || [...action.matchAll(INCLUDED)].some(([, name = ""]) => this.#helpers.has(name));
  }

  #isIn(text: string): boolean {
    return [...text.matchAll(ACTION)].some(([, action = ""]) => this.#calls(action));
  }

  /** Follows the variables and the open `if`, `with` and `range` blocks of what stands before the value. */
  #dependsOnLookup(value: string, before: string): boolean {
    const variables = new Set<string>();
    const blocks: boolean[] = [];
    const depends = (action: string): boolean =>
      blocks.includes(true) ||
      this.#calls(action) ||
      (action.match(VARIABLE) ?? []).some((name) => variables.has(name));
    for (const [, action = ""] of before.matchAll(ACTION)) {
      const isDependent = depends(action);
      // `set` may put what was looked up into any dictionary, such as `.Values`.
      if (isDependent && /\b(?:set|merge\w*)\s/.test(action)) return true;
      const assigned = isDependent ? /^(.*?):?=/.exec(action)?.[1] : undefined;
      for (const name of assigned?.match(VARIABLE) ?? []) variables.add(name);
      if (/^(?:if|with|range|define|block)\b/.test(action)) blocks.push(isDependent);
      else if (/^else\b/.test(action)) blocks.splice(-1, 1, isDependent);
      else if (action === "end") blocks.pop();
    }
    return depends(value);
  }
}
