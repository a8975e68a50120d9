// Kubernetes' kinds of name. Each check of length comes first, which also bounds the matching.

const LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
const WORD = /^[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$/;

export function isDnsLabel(text: string): boolean {
  return text.length <= 63 && LABEL.test(text);
}

export function isDns1035Label(text: string): boolean {
  return isDnsLabel(text) && /^[a-z]/.test(text);
}

export function isDnsSubdomain(text: string): boolean {
  return text.length <= 253 && text.split(".").every((label) => LABEL.test(label));
}

export function isLabelValue(text: string): boolean {
  return text === "" || (text.length <= 63 && WORD.test(text));
}

/** A label's key: `name` or `example.com/name`. */
export function isQualifiedName(text: string): boolean {
  const slash = text.indexOf("/");
  const name = text.slice(slash + 1);
  return name !== "" && isLabelValue(name) && (slash < 0 || isDnsSubdomain(text.slice(0, slash)));
}

/** A prefix may end in a dash. The server validates it with its last two bytes replaced by one letter. */
export function completedPrefix(prefix: string): string {
  return prefix.length > 1 && prefix.endsWith("-") ? `${Buffer.from(prefix).subarray(0, -2).toString()}a` : prefix;
}
