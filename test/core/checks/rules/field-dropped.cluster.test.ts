import { expect, test } from "vitest";
import { briefs, csv, deployment } from "../kilns.js";
import { newScene } from "../scene.js";

const RULE = "field-dropped";

test("a bundle's unknown field is dropped with a warning, and does not block", async () => {
  const { check } = await newScene();
  const result = await check([
    csv([], {}, deployment(undefined, { ports: [{ containerPort: 80, periodSeconds: 5 }] })),
  ]);
  expect(briefs(RULE, result)).toEqual(["warning kiln spec.template.spec.containers[0].ports[0].periodSeconds"]);
  expect(result.verdict).toBe("warn");
});
