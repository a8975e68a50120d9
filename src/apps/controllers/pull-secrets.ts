import { SECRET } from "../../core/k8s/kinds.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { InputError } from "../../core/primitives/index.js";
import { stringMapAt } from "../../core/primitives/json.js";
import type { Cluster } from "../../io/kube/cluster.js";

function dockerConfigIn(secret: KubeObject): unknown {
  const { ".dockerconfigjson": modern, ".dockercfg": legacy } = stringMapAt(secret, "data");
  try {
    const parsed: unknown = JSON.parse(Buffer.from(modern ?? legacy ?? "", "base64").toString());
    return modern ? parsed : { auths: parsed };
  } catch {
    // The parser's message would quote the credentials.
    throw new InputError(`secret/${secret.metadata.name} holds no Docker config as JSON`);
  }
}

/** As for a pod, a pull secret that is absent is passed over. */
export async function dockerConfigsIn(
  cluster: Cluster,
  names: readonly { namespace: string; name: string }[],
): Promise<unknown[]> {
  const secrets = await Promise.all(names.map((name) => cluster.get({ ...SECRET, ...name })));
  return secrets.filter((secret) => secret !== undefined).map(dockerConfigIn);
}
