{{- range $role := eq .Values.mode "full" | ternary (list "ingest" "sink") (list .Values.mode) }}
{{- with include "nodetrail.files" (list $ $role) | fromJson }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nodetrail.metadata" (list $ $role) | nindent 2 }}
data:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
