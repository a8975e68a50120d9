import { crdShape } from "../k8s/crd.js";
import type { KubeObject } from "../k8s/object.js";
import { compareSemver, parseSemver } from "../primitives/index.js";
import { compareSchemas } from "./compare.js";

const VERSION_KEY = /(?:^|[/.-])version$/;

/** Whether `crd` takes a version, a field or a value that `other` does not. */
export function acceptsMore(crd: KubeObject, other: KubeObject): boolean {
  const { versions } = crdShape(other);
  return crdShape(crd).versions.some(({ name, served, schema }) => {
    const counterpart = versions.find((each) => each.name === name && each.served);
    return served && (!counterpart || compareSchemas(schema, counterpart.schema).some(({ tightens }) => tightens));
  });
}

/** By a version that both state, such as the Gateway API's, and else by whether `crd` only takes less. */
export function isOlderCrd(crd: KubeObject, other: KubeObject): boolean {
  const marksOf = ({ metadata }: KubeObject): Record<string, string> => ({
    ...metadata.labels,
    ...metadata.annotations,
  });
  for (const [key, text] of Object.entries(marksOf(crd))) {
    const [own, theirs] = [text, marksOf(other)[key] ?? ""].map((each) => parseSemver(each.replace(/^v/, "")));
    const order = VERSION_KEY.test(key) && !key.includes("kubebuilder") && own && theirs && compareSemver(own, theirs);
    if (order) return order < 0;
  }
  return acceptsMore(other, crd) && !acceptsMore(crd, other);
}
