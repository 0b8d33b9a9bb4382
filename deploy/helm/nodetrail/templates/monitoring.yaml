{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "nodetrail.metadata" (list . "" $monitoring.podMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "nodetrail.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ $monitoring.podMonitor.interval }}
      # Keeps nodetrail's "cluster" label where the target has one too.
      honorLabels: true
{{- end }}
{{- if $monitoring.alerts.enabled }}
{{- /* The Operator names a PodMonitor's job NAMESPACE/NAME. */}}
{{- $job := printf "job=\"%s/%s\"" .Release.Namespace (include "nodetrail.name" .) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "nodetrail.metadata" (list . "" $monitoring.alerts.labels) | nindent 2 }}
spec:
  groups:
    {{- range (.Files.Get "files/alerts.yaml" | replace "job=\"nodetrail\"" $job | fromYaml).groups }}
    {{- if or (ne $.Values.mode "ingest") (eq .name "nodetrail-ingest") }}
    {{- list . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nodetrail.metadata" (list . "dashboard" $monitoring.dashboard.labels) | nindent 2 }}
data:
  nodetrail.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
