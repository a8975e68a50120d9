import { expect } from "vitest";
import { writeChart } from "../../engine/operations/apply/charts.js";
import { configMap, crd } from "../../engine/operations/apply/objects.js";
import { test } from "../../engine/operations/apply/scene.js";

test("on a first install a chart sees the APIs of its own crds/, and no others", async ({ scene }) => {
  const has = (api: string) => `"{{ .Capabilities.APIVersions.Has "${scene.group}/${api}" }}"`;
  const data = `{version: ${has("v1")}, kind: ${has("v1/Widget")}, other: ${has("v2")}}`;
  const chart = await writeChart(
    scene,
    "1.0.0",
    `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: ${data}`,
  );
  await scene.write("shop-1.0.0/crds/widgets.yaml", JSON.stringify(crd(scene.group)));

  await scene.install(chart);

  expect((await scene.live(configMap())).data).toEqual({ version: "true", kind: "true", other: "false" });
});
