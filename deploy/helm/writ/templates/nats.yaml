{{- $id := list $ "nats" }}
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
  # Time for a server's streams to catch up before the next one is restarted.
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
          command: [nats-server, --config, nats.conf, --name, $(POD), --store_dir, /data]
          {{- include "writ.container" $id | nindent 10 }}
          env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          ports: [{name: client, containerPort: 4222}, {name: routes, containerPort: 6222}]
          readinessProbe: {tcpSocket: {port: client}}
          resources: {{ toJson .Values.nats.resources }}
          volumeMounts: [{name: keys, mountPath: /keys, readOnly: true}, {name: data, mountPath: /data}]
      volumes: {{- include "writ.keys" (list $ (list "nats.conf" "nats.pem" "nats.key" "ca.pem")) | nindent 8 }}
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
