import type { ComponentChildren, VNode } from "preact";
import { fullNameOf, type Ref } from "../../../core/k8s/object.js";
import { SIGNS, type Tone } from "../../report/picture/verdicts.js";

interface BadgeProps {
  tone: Tone;
  sign?: string;
  children: ComponentChildren;
}

export function Badge({ tone, sign = SIGNS[tone], children }: BadgeProps): VNode {
  return (
    <span class={`badge ${tone}`}>
      <span aria-hidden="true">{sign}</span> {children}
    </span>
  );
}

export function Banner({ tone, title, children }: { tone: Tone; title: string; children?: ComponentChildren }): VNode {
  return (
    <div class={`banner ${tone}`}>
      <span class="sign" aria-hidden="true">
        {SIGNS[tone]}
      </span>
      <div>
        <h1>{title}</h1>
        {children}
      </div>
    </div>
  );
}

export function ObjectName({ object }: { object: Ref }): VNode {
  return <code class="object">{fullNameOf(object)}</code>;
}
