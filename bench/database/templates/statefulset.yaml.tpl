apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
spec:
  serviceName: {{ .Release.Name }}-headless
  selector:
    matchLabels: {{- include "database.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "database.labels" . | nindent 8 }}
      annotations:
        checksum/settings: {{ toYaml .Values.settings | sha256sum }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      containers:
        - name: database
          image: {{ .Values.image }}
          envFrom:
            - secretRef: { name: {{ .Release.Name }} }
          readinessProbe:
            tcpSocket: { port: {{ .Values.port }} }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: settings, mountPath: /etc/database }
      volumes:
        - name: settings
          configMap: { name: {{ .Release.Name }} }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: {{ .Values.storage }}
