import { groupBy, listed } from "../../core/primitives/index.js";
import type { ChannelGraph, EdgeKind } from "../../core/release/reports/catalog-report.js";
import { printableLine, table } from "./terminal-text.js";

type Node = ChannelGraph["nodes"][number];

const DOT_STYLES: Record<EdgeKind, string> = { replaces: "solid", skips: "dashed", skipRange: "dotted" };

function titleOf(graph: ChannelGraph): string {
  return `${graph.package}, channel ${graph.channel}`;
}

function labelOf({ name, version, deprecation }: Node, { head }: ChannelGraph): string {
  const marks = [name === head && "head", deprecation && "deprecated", !version && "absent"].filter(Boolean);
  return marks.length > 0 ? `${name} (${marks.join(", ")})` : name;
}

function channelText(graph: ChannelGraph): string {
  const versions = new Map(graph.nodes.map(({ name, version }) => [name, version]));
  const into = groupBy(graph.edges, ({ to }) => to);
  const rows = graph.nodes
    .filter(({ name, version }) => version ?? into.has(name))
    .map((node) => {
      const kinds = [...groupBy(into.get(node.name) ?? [], ({ kind }) => kind)].map(([kind, edges]) => {
        const names = edges.map(({ from }) => versions.get(from) ?? `${from} (absent)`).reverse();
        return `${kind === "skipRange" ? "skipRange covers" : kind} ${listed(names)}`;
      });
      return [labelOf(node, graph), kinds.join("; ")];
    });
  return `${printableLine(titleOf(graph))}\n${table(rows).replace(/^/gm, "  ")}`;
}

export function graphText(graphs: readonly ChannelGraph[]): string {
  return graphs.map(channelText).join("\n\n");
}

/** Identifiers are made up, so that a catalog's text stands only inside quotes. */
function idsOf({ nodes }: ChannelGraph, channel: number): Map<string, string> {
  return new Map(nodes.map(({ name }, index) => [name, `c${channel}n${index}`]));
}

export function graphDot(graphs: readonly ChannelGraph[]): string {
  const quoted = (text: string): string =>
    `"${printableLine(text).replace(/["\\]/g, "\\$&").replaceAll("&", "&amp;")}"`;
  const clusters = graphs.flatMap((graph, index) => {
    const ids = idsOf(graph, index);
    return [
      `  subgraph cluster_${index} {`,
      `    label=${quoted(titleOf(graph))};`,
      ...graph.nodes.map((node) => `    ${ids.get(node.name)} [label=${quoted(labelOf(node, graph))}];`),
      ...graph.edges.map(
        ({ from, to, kind }) => `    ${ids.get(from)} -> ${ids.get(to)} [label="${kind}", style=${DOT_STYLES[kind]}];`,
      ),
      "  }",
    ];
  });
  return ["digraph catalog {", "  rankdir=LR;", "  node [shape=box];", ...clusters, "}"].join("\n");
}

export function graphMermaid(graphs: readonly ChannelGraph[]): string {
  // Mermaid reads markup, Markdown and directives even inside quotes, so all but the plainest characters are entities.
  const quoted = (text: string): string =>
    `"${printableLine(text).replace(/[^a-z\d .,()+-]/giu, (character) => `#${character.codePointAt(0)};`)}"`;
  const subgraphs = graphs.flatMap((graph, index) => {
    const ids = idsOf(graph, index);
    return [
      `  subgraph c${index} [${quoted(titleOf(graph))}]`,
      ...graph.nodes.map((node) => `    ${ids.get(node.name)}[${quoted(labelOf(node, graph))}]`),
      ...graph.edges.map(
        ({ from, to, kind }) => `    ${ids.get(from)} ${kind === "replaces" ? "-->" : "-.->"}|${kind}| ${ids.get(to)}`,
      ),
      "  end",
    ];
  });
  return ["flowchart LR", ...subgraphs].join("\n");
}
