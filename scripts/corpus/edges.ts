import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { InputError, messageOf } from "../../src/core/primitives/errors.js";
import { groupBy } from "../../src/core/primitives/group-by.js";
import { isList, stringAt, stringsAt } from "../../src/core/primitives/json.js";

/** An upgrade between two bundles, with what a real API server said of it. */
export interface Edge {
  name: string;
  package: string;
  /** The bundles' folders. */
  from: string;
  to: string;
  labels: string[];
}

/** What is done with an edge once its old side is installed and checked. */
export type Course = "upgrade" | "repair" | "migrate" | "none";

export function courseOf({ labels }: Edge): Course {
  if (labels.includes("stored-version-dropped")) return "migrate";
  if (labels.length !== 1) return "none";
  if (labels[0] === "accepted") return "upgrade";
  return labels[0] === "selector-immutable" ? "repair" : "none";
}

function parse(file: string): unknown {
  try {
    return JSON.parse(readFileSync(file, "utf8"));
  } catch (error) {
    throw new InputError(`cannot read ${file}: ${messageOf(error)}`);
  }
}

export function readEdges(corpus: string): Edge[] {
  const file = join(corpus, "edges.json");
  const entries = parse(file);
  if (!isList(entries) || entries.length === 0) throw new InputError(`${file} holds no list of edges`);
  return entries.map((entry, index) => {
    const field = (name: string): string => {
      const value = stringAt(entry, name);
      if (!value) throw new InputError(`${file}: edge ${index + 1} has no ${name}`);
      return value;
    };
    return {
      name: `${field("fromDir")} -> ${field("to")}`,
      package: field("package"),
      from: join(corpus, "bundles", field("fromDir")),
      to: join(corpus, "bundles", field("toDir")),
      labels: stringsAt(entry, "labels"),
    };
  });
}

/** The same edges for the same seed. Each course is drawn once before any is drawn twice. */
export function subsetOf(edges: readonly Edge[], size: number, seed: string): Edge[] {
  const lotOf = ({ name }: Edge): string => createHash("sha256").update(`${seed}/${name}`).digest("hex");
  const shuffled = edges.toSorted((a, b) => lotOf(a).localeCompare(lotOf(b)));
  const firsts = [...groupBy(shuffled, courseOf).values()].flatMap((group) => group.slice(0, 1));
  const drawn = new Set([...new Set([...firsts, ...shuffled])].slice(0, size));
  return edges.filter((edge) => drawn.has(edge));
}
