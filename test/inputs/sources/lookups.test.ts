import { expect, test } from "vitest";
import { Lookups } from "../../../src/inputs/sources/helm/lookups.js";

const OLD = '{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}\n';
const HELPERS = `{{- define "outer" }}{{ include "inner" . }}{{ end }}
{{- define "inner" }}{{ (lookup "v1" "Secret" "a" "b").data }}{{ end }}
{{- define "labels" }}app: shop{{ end }}`;

test.for([
  ["a default", `${OLD}key: {{ dig "data" "key" (randAlpha 9) $old }}`, true],
  ["a block", `${OLD}{{ if $old }}\n{{ toYaml $old.data }}\n{{ else }}\nkey: {{ randAlpha 9 }}\n{{ end }}`, true],
  ["a variable", `${OLD}{{ $k := randAlpha 9 }}{{ if $old }}{{ $k = $old.data.key }}{{ end }}\nkey: {{ $k }}`, true],
  ["a named template", 'key: {{ include "outer" . }}', true],
  ["a text of several lines", `${OLD}key: |\n  {{ $old.data.key }}`, true],
  ["no lookup", '{{ include "labels" . }}\nkey: {{ randAlpha 9 }}', false],
  ["a lookup in a comment", "{{/* lookup it */}}\n# lookup it\nkey: {{ randAlpha 9 }}", false],
  [
    "a lookup for another key",
    `${OLD}{{ if $old }}\nother: {{ $old.data.other }}\n{{ end }}\nkey: {{ uuidv4 }}`,
    false,
  ],
  ["another variable", `${OLD}{{ $k := randAlpha 9 }}\nkey: {{ $k }}`, false],
] as const)("whether lookup guards a key, with %s", ([, text, isGuarded]) => {
  const templates = new Map(Object.entries({ "templates/_helpers.tpl": HELPERS, "templates/s.yaml": text }));
  expect(new Lookups(templates).mayGuard("templates/s.yaml", "key")).toBe(isGuarded);
});
