{{- if .Values.monitoring.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: writ, app.kubernetes.io/instance: {{ .Release.Name }}}
  podMetricsEndpoints:
    - port: monitor
      scheme: https
      tlsConfig:
        # Pods are scraped by address, and every certificate of "writ cluster init" has this name.
        serverName: localhost
        ca: {secret: {name: {{ .Values.secret }}, key: ca.pem}}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}
spec: {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
