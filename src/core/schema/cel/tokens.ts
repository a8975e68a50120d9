const RAW_STRING = /[rR][bB]?(?:"""[^]*?"""|'''[^]*?'''|"[^"]*"|'[^']*')/.source;
const STRING = /"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'/.source;
/** A string, a comment, or any other single character. */
export const TOKEN = new RegExp(`${RAW_STRING}|${STRING}|//.*|[^]`, "g");

const CLOSERS = new Map([
  ["(", ")"],
  ["[", "]"],
  ["{", "}"],
]);

/** A mistake that no CEL parser takes. That pawl's parser fails proves nothing, since a server's may know more. */
export function hasUnpairedDelimiter(source: string): boolean {
  const awaited: string[] = [];
  for (const [token] of source.matchAll(TOKEN)) {
    const closer = CLOSERS.get(token);
    if (closer) awaited.push(closer);
    else if (/^[)\]}"']$/.test(token) && awaited.pop() !== token) return true;
  }
  return awaited.length > 0;
}
