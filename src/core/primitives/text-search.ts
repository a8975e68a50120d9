/** A radix tree: a chain of single children is one label, so a long value costs one node. */
interface Node {
  label: string;
  /** The value that ends here. */
  value?: string;
  children?: Map<number, Node>;
}

function insert(root: Node, value: string): void {
  let [node, at] = [root, 0];
  while (at < value.length) {
    const children = (node.children ??= new Map<number, Node>());
    const first = value.charCodeAt(at);
    const child = children.get(first) ?? { label: value.slice(at) };
    const { label } = child;
    let same = value.startsWith(label, at) ? label.length : 0;
    while (same < label.length && label.charCodeAt(same) === value.charCodeAt(at + same)) same++;
    node = child;
    if (same < label.length) {
      child.label = label.slice(same);
      node = { label: label.slice(0, same), children: new Map([[label.charCodeAt(same), child]]) };
    }
    children.set(first, node);
    at += same;
  }
  node.value = value;
}

/** Looks for many values in a text at once, in a time that does not grow with their number. */
export class TextSearch {
  readonly #root: Node = { label: "" };

  constructor(values: Iterable<string>) {
    for (const value of values) insert(this.#root, value);
  }

  /** Calls `onMatch` for each value that starts at `start`, the shortest first. */
  matchAt(text: string, start: number, onMatch: (value: string) => void): void {
    let at = start;
    let node = this.#root.children?.get(text.charCodeAt(at));
    while (node && text.startsWith(node.label, at)) {
      if (node.value !== undefined) onMatch(node.value);
      at += node.label.length;
      node = node.children?.get(text.charCodeAt(at));
    }
  }

  valuesIn(text: string): Set<string> {
    const found = new Set<string>();
    const add = (value: string): unknown => found.add(value);
    for (let at = 0; at < text.length; at++) this.matchAt(text, at, add);
    return found;
  }
}
