import type { VNode } from "preact";
import { fullNameOf, keyOf, type Ref } from "../../../core/k8s/object.js";
import { groupBy } from "../../../core/primitives/group-by.js";
import type { RehearsedChange } from "../../../core/release/installation.js";
import type { Tone } from "../../report/picture/verdicts.js";
import { Empty } from "../parts/frame.js";
import { Paged } from "../parts/lists.js";
import { Badge, ObjectName } from "../parts/marks.js";
import { matches } from "../parts/search.js";

/** The gravest first. */
const EFFECTS: Record<RehearsedChange["effect"], { tone: Tone; sign: string }> = {
  deleted: { tone: "bad", sign: "−" },
  recreated: { tone: "bad", sign: "±" },
  restarted: { tone: "warn", sign: "↻" },
  updated: { tone: "busy", sign: "~" },
  created: { tone: "good", sign: "+" },
};

const chainOf = ({ owners = [], object }: RehearsedChange): Ref[] => [...owners, object];
const rankOf = ({ effect }: RehearsedChange): number => Object.keys(EFFECTS).indexOf(effect);

function Branch({ changes, depth }: { changes: [RehearsedChange, ...RehearsedChange[]]; depth: number }): VNode {
  const own = changes.find((change) => chainOf(change).length === depth + 1);
  const below = changes.filter((change) => change !== own);
  return (
    <li>
      {own && <Badge {...EFFECTS[own.effect]}>{own.effect}</Badge>}{" "}
      <ObjectName object={chainOf(changes[0])[depth] ?? changes[0].object} />
      {own?.path && (
        <p class="affected">
          <code>{own.path}</code> {own.cause && <span class="soft">{own.cause}</span>}
        </p>
      )}
      {below.length > 0 && <Tree changes={below} depth={depth + 1} />}
    </li>
  );
}

function Tree({ changes, depth }: { changes: RehearsedChange[]; depth: number }): VNode {
  const branches = [...groupBy(changes, (change) => keyOf(chainOf(change)[depth] ?? change.object)).values()];
  return (
    <Paged items={branches} size={25}>
      {(page) => (
        <ul class={depth === 0 ? "card rows" : "tree"}>
          {page.map((branch) => (
            <Branch changes={branch} depth={depth} />
          ))}
        </ul>
      )}
    </Paged>
  );
}

/** From each custom resource, through what it owns, to what the new version would change. */
export function RehearsedChanges({ changes, query }: { changes: RehearsedChange[]; query: string }): VNode {
  const shown = changes.filter((change) =>
    matches(query, change.effect, change.path, change.cause, ...chainOf(change).map(fullNameOf)),
  );
  if (shown.length === 0) return <Empty>{changes.length > 0 ? "Nothing matches." : "No change was seen."}</Empty>;
  return <Tree changes={shown.sort((a, b) => rankOf(a) - rankOf(b))} depth={0} />;
}
