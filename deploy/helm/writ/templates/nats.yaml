{{- if not .Values.nats.url }}
{{- $id := list $ "nats" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-nats
data:
  # The monitoring port has no authentication and lists every caller, so only the pod's own probes can reach it.
  pod.conf: |
    include ../keys/nats.conf
    http: "127.0.0.1:8222"
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-nats
spec:
  clusterIP: None
  # The servers must find each other before any is ready.
  publishNotReadyAddresses: true
  selector: {{- include "writ.labels" $id | nindent 4 }}
  ports: [{name: client, port: 4222}, {name: routes, port: 6222}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-nats
  labels: {{- include "writ.labels" $id | nindent 4 }}
spec:
  replicas: 3
  serviceName: {{ .Release.Name }}-nats
  podManagementPolicy: Parallel
  # Time for callers to settle before the next server is restarted.
  minReadySeconds: 30
  selector:
    matchLabels: {{- include "writ.labels" $id | nindent 6 }}
  template:
    metadata:
      labels: {{- include "writ.labels" $id | nindent 8 }}
    spec:
      {{- include "writ.pod" $id | nindent 6 }}
      containers:
        - name: nats
          image: {{ quote .Values.nats.image }}
          command: [nats-server, --config, /config/pod.conf, --name, $(POD), --store_dir, /data]
          {{- include "writ.container" $id | nindent 10 }}
          env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          ports: [{name: client, containerPort: 4222}, {name: routes, containerPort: 6222}]
          # Ready means that JetStream has a leader and this server's copy of every stream has caught up.
          readinessProbe:
            exec: {command: [wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Lame-duck mode hands over what the server leads, and closes its connections little by little. It then ignores SIGTERM.
            preStop: {exec: {command: [sh, -c, "kill -USR2 1 && sleep 2"]}}
          resources: {{ toJson .Values.nats.resources }}
          volumeMounts:
            - {name: keys, mountPath: /keys, readOnly: true}
            - {name: config, mountPath: /config, readOnly: true}
            - {name: data, mountPath: /data}
      volumes: {{- include "writ.keys" (list $ (list "nats.conf" "nats.pem" "nats.key" "ca.pem")) | nindent 8 }}
        - {name: config, configMap: {name: {{ .Release.Name }}-nats}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.nats.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: {requests: {storage: {{ .Values.nats.storage }}}}
---
{{ include "writ.budget" $id }}
{{- end }}
