import { expect } from "vitest";
import { checkOffline, openSource } from "../../../src/engine/index.js";
import { renderRelease } from "../../../src/engine/operations/render.js";
import { writeChart } from "../../engine/operations/apply/charts.js";
import { test } from "../../engine/operations/apply/scene.js";

const TEMPLATE = `{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  kept: {{ dig "data" "kept" (randAlpha 9 | b64enc) $old }}
stringData:
  fresh: {{ randAlpha 9 }}
  fixed: admin
  time: {{ now | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: seed, annotations: {helm.sh/hook: pre-install}}
data:
  id: {{ uuidv4 }}
`;

test("a second rendering finds generated keys, and none that lookup keeps", async ({ scene }) => {
  const chart = await writeChart(scene, "1.0.0", TEMPLATE);
  const source = await openSource(chart);
  const keys = async (cluster?: typeof scene.cluster) => {
    const { manifests } = await renderRelease(source, { id: scene.id, isUpgrade: true, cluster });
    return Object.fromEntries(manifests.map(({ object, generatedKeys }) => [object.metadata.name, generatedKeys]));
  };
  expect(await keys()).toEqual({ login: ["fresh"], seed: ["id"] });
  expect(await keys(scene.cluster)).toEqual({ login: ["kept", "fresh"], seed: ["id"] });
  await scene.install(chart);
  expect(await keys(scene.cluster)).toEqual({ login: ["fresh"], seed: ["id"] });

  const next = await openSource(await writeChart(scene, "2.0.0", TEMPLATE));
  const open = { what: "whether secret/login keeps its generated kept", why: expect.stringContaining("lookup") };
  expect((await checkOffline(source, next)).notChecked).toContainEqual(open);
  expect((await checkOffline(source, source)).notChecked).not.toContainEqual(open);
});
