{{- range $suffix := list "" "-headless" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}{{ $suffix }}
spec:
  {{- if $suffix }}
  clusterIP: None
  {{- end }}
  selector: {{- include "database.labels" $ | nindent 4 }}
  ports:
    - port: {{ $.Values.port }}
{{- end }}
