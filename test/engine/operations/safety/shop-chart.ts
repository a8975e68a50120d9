import type { Random } from "../../../core/schema/random.js";

/** Each of the chart's values with its possible settings. The first is the default of the first version. */
const SETTINGS = {
  db: ["claim", "claim", "set", "set", "emptyDir", "off"],
  name: ["db", "store"],
  volume: ["data", "files"],
  replicas: [2, 1, 0],
  whenScaled: ["Retain", "Delete"],
  whenDeleted: ["Retain", "Delete"],
  secret: ["login", "auth"],
  lookup: [true, false],
  widget: [true, false],
  operator: [true, false],
  tokens: [true, false],
  tag: ["1.0.0", "1.1.0", "1.2.0"],
};

export type Values = Record<string, string | number | boolean>;

export function someValues(random: Random, count: number): Values {
  const entries = random.times(count, () => random.pick(Object.entries(SETTINGS)));
  return Object.fromEntries(entries.map(([key, choices]) => [key, random.pick<Values[string]>(choices)]));
}

export const DEFAULTS: Values = Object.fromEntries(Object.entries(SETTINGS).map(([key, [first]]) => [key, first!]));

/** A database with a generated password, an operator with a CRD and a resource, and a Secret for others to fill. */
export const templateFor = (group: string) => `
{{- define "storage" }}{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {tag: "{{ .Values.tag }}"}
{{- if .Values.tokens }}
---
apiVersion: v1
kind: Secret
metadata: {name: tokens}
data: {token: ""}
{{- end }}
{{- if .Values.widget }}
---
apiVersion: ${group}/v1
kind: Widget
metadata: {name: main}
spec: {size: 1}
{{- end }}
{{- if .Values.operator }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  replicas: 0
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec: {containers: [{name: main, image: "registry.test/operator:{{ .Values.tag }}"}]}
{{- end }}
{{- if ne .Values.db "off" }}
{{- $old := dict }}
{{- if .Values.lookup }}{{ $old = lookup "v1" "Secret" .Release.Namespace .Values.secret }}{{ end }}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ .Values.secret }}}
data:
  password: {{ dig "data" "password" (randAlpha 12 | b64enc) $old }}
{{- if eq .Values.db "claim" }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ .Values.volume }}}
spec: {{ include "storage" . }}
{{- end }}
---
apiVersion: apps/v1
kind: {{ eq .Values.db "set" | ternary "StatefulSet" "Deployment" }}
metadata: {name: {{ .Values.name }}}
spec:
  selector: {matchLabels: {app: {{ .Values.name }}}}
  {{- if eq .Values.db "set" }}
  replicas: {{ .Values.replicas }}
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenScaled: {{ .Values.whenScaled }}, whenDeleted: {{ .Values.whenDeleted }}}
  volumeClaimTemplates: [{metadata: {name: {{ .Values.volume }}}, spec: {{ include "storage" . }}}]
  {{- end }}
  template:
    metadata: {labels: {app: {{ .Values.name }}}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: registry.test/db:1.0.0
          envFrom: [{secretRef: {name: {{ .Values.secret }}}}]
          volumeMounts: [{name: {{ .Values.volume }}, mountPath: /data}]
      {{- if eq .Values.db "claim" }}
      volumes: [{name: {{ .Values.volume }}, persistentVolumeClaim: {claimName: {{ .Values.volume }}}}]
      {{- else if eq .Values.db "emptyDir" }}
      volumes: [{name: {{ .Values.volume }}, emptyDir: {}}]
      {{- end }}
{{- end }}
`;
