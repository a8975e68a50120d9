import { expect } from "vitest";
import { crdShape } from "../../../../src/core/k8s/crd.js";
import type { KubeObject } from "../../../../src/core/k8s/object.js";
import type { JsonObject } from "../../../../src/core/primitives/json.js";
import { schemaOf } from "../../../../src/core/schema/custom-resource-schema.js";
import { bridgingSpec, isBridged } from "../../../../src/engine/rollout/migration/bridge.js";
import { firstLoss } from "../../../../src/engine/rollout/migration/rewriting.js";
import { generateSchemas, valueFor } from "../../../core/schema/generate.js";
import { Random, SEEDS } from "../../../core/schema/random.js";
import { test } from "./bakery.js";
import { mapOf, version } from "./ovens.js";

/** The same schema with other limits at every level, as a new version often has. */
function retouched(schema: any): JsonObject {
  const properties =
    schema.properties && Object.entries(schema.properties).map(([name, inner]) => [name, retouched(inner)]);
  return {
    ...schema,
    title: "retouched",
    ...(properties && { properties: Object.fromEntries(properties) }),
    ...(schema.items && { items: retouched(schema.items) }),
  };
}

test.for(SEEDS)(
  "between any two schemas, the server takes a CRD that prunes nothing (seed %i)",
  async (seed, { bakery }) => {
    const random = new Random(seed);
    const [before, unrelated] = [await generateSchemas(random, 120), await generateSchemas(random, 60)];
    const after = {
      ...Object.fromEntries(Object.entries(before).map(([name, schema]) => [name, retouched(schema)])),
      ...unrelated,
    };
    const [live, wanted] = [bakery.crd([version("v1", mapOf(before))]), bakery.crd([version("v2", mapOf(after))])];

    const bridge = bakery.crd([], bridgingSpec(live, wanted, "v2"));

    const accepted = await bakery.cluster.create(bridge, { dryRun: true });
    expect([isBridged(crdShape(accepted)), bridgingSpec(accepted, wanted, "v2")]).toEqual([true, undefined]);
    const prune = (crd: KubeObject, name: string, object: KubeObject) =>
      schemaOf(crdShape(crd), name)?.prune(object).object as KubeObject;
    for (const [crd, name, schemas] of [
      [live, "v1", before],
      [wanted, "v2", after],
    ] as const) {
      for (let round = 0; round < 10; round++) {
        const spec = Object.fromEntries(
          Object.entries(schemas).map(([field, schema]) => [field, valueFor(random, schema, 0)]),
        );
        const admitted = schemaOf(crdShape(crd), name)?.withDefaults(
          prune(crd, name, bakery.oven("x", spec)),
        ) as KubeObject;
        for (const view of ["v1", "v2"]) expect(firstLoss(admitted, prune(accepted, view, admitted))).toBeUndefined();
      }
    }
  },
);
