import { isBuiltIn } from "../k8s/kinds.js";
import { groupKindOf, type KubeObject, type Ref, refOf } from "../k8s/object.js";
import { withoutControlCodes } from "../primitives/index.js";

/** A line for a POSIX shell. */
export interface Command {
  command: string;
}

/** The flags that led to the cluster. A pasted command has to reach the same one. */
export interface Access {
  kubeconfig?: string;
  context?: string;
}

export function shellWord(word: string): string {
  const plain = withoutControlCodes(word);
  return /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(plain) ? plain : `'${plain.replaceAll("'", String.raw`'\''`)}'`;
}

/** `deployment/web`. A custom kind carries its group, since `subscription` alone may be another API's. */
function targetWord(subject: KubeObject | Ref): string {
  const ref = refOf(subject);
  return `${(isBuiltIn(ref) ? ref.kind : groupKindOf(ref)).toLowerCase()}/${ref.name}`;
}

export class Commands {
  readonly #access: Access;

  constructor(access: Access = {}) {
    this.#access = access;
  }

  #line(words: readonly string[], namespace: string | undefined, contextFlag = "--context"): Command {
    const { kubeconfig, context } = this.#access;
    const flags = Object.entries({ "-n": namespace, "--kubeconfig": kubeconfig, [contextFlag]: context });
    const given = flags.flatMap(([flag, value]) => (value ? [flag, value] : []));
    return { command: [...words, ...given].map(shellWord).join(" ") };
  }

  kubectl(namespace: string | undefined, ...words: string[]): Command {
    return this.#line(["kubectl", ...words], namespace);
  }

  /** `kubectl VERB KIND/NAME`. A verb may be two words, such as `rollout undo`. */
  on(verb: string, subject: KubeObject | Ref, ...words: string[]): Command {
    return this.kubectl(refOf(subject).namespace, ...verb.split(" "), targetWord(subject), ...words);
  }

  helm(namespace: string | undefined, ...words: string[]): Command {
    return this.#line(["helm", ...words], namespace, "--kube-context");
  }

  pawl(namespace: string | undefined, ...words: string[]): Command {
    return this.#line(["pawl", ...words], namespace);
  }
}
