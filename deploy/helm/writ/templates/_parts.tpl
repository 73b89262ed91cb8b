{{/* Each of these takes (list $ COMPONENT). */}}
{{- define "writ.labels" -}}
app.kubernetes.io/name: writ
app.kubernetes.io/instance: {{ (first .).Release.Name }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "writ.pod" -}}
automountServiceAccountToken: false
# A Service named writ-something would otherwise add WRIT_ variables.
enableServiceLinks: false
imagePullSecrets: {{ toJson (first .).Values.imagePullSecrets }}
terminationGracePeriodSeconds: 45
securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "writ.labels" . | nindent 8 }}
{{- end }}

{{- define "writ.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ (first .).Release.Name }}-{{ last . }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "writ.labels" . | nindent 6 }}
{{- end }}

{{- define "writ.container" -}}
workingDir: /keys
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}

{{/* This takes (list $ FILES). */}}
{{- define "writ.keys" -}}
- name: keys
  secret:
    secretName: {{ (first .).Values.secret }}
    defaultMode: 0440
    items:
      {{- range uniq (last .) }}
      - {key: {{ quote . }}, path: {{ quote . }}}
      {{- end }}
{{- end }}
