{{/* The prefix of every object's name. It leaves room for a suffix and a StatefulSet's revision hash. */}}
{{- define "nodetrail.name" -}}
{{- $name := contains "nodetrail" .Release.Name | ternary .Release.Name (print .Release.Name "-nodetrail") | replace "." "-" -}}
{{- if or (gt (len $name) 44) (regexMatch "^[0-9]" $name) -}}
{{- print "nodetrail-" (sha256sum $name | trunc 10) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end }}

{{- define "nodetrail.selector" -}}
app.kubernetes.io/name: nodetrail
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "nodetrail.componentSelector" -}}
{{ include "nodetrail.selector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "nodetrail.labels" -}}
{{ include "nodetrail.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ print .Chart.Name "-" .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes the root, the name's suffix and, optionally, further labels. */}}
{{- define "nodetrail.metadata" -}}
{{- $root := first . -}}
name: {{ list (include "nodetrail.name" $root) (index . 1) | compact | join "-" }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- merge (include "nodetrail.labels" $root | fromYaml) (slice . 2 | first | default dict) | toYaml | nindent 2 }}
{{- end }}

{{- define "nodetrail.cluster" -}}
{{ .Values.cluster | default "default" }}
{{- end }}

{{- define "nodetrail.secretName" -}}
{{ .Values.existingSecret | default (print (include "nodetrail.name" .) "-nats") }}
{{- end }}

{{/* How many NATS servers the chart runs, or nothing if it runs none. */}}
{{- define "nodetrail.natsServers" -}}
{{- if not .Values.externalNats.url }}{{ eq .Values.mode "single" | ternary 1 .Values.nats.replicas }}{{ end -}}
{{- end }}

{{/* The components that are Deployments, separated by spaces. */}}
{{- define "nodetrail.deployments" -}}
{{- if eq .Values.mode "full" }}ingest worker sink
{{- else if .Values.externalNats.url }}{{ .Values.mode }}
{{- end -}}
{{- end }}

{{- define "nodetrail.image" -}}
{{ .repository }}{{ with .tag }}:{{ . }}{{ end }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}

{{/* Takes a quantity such as 10Gi and a percentage, and returns that share of it in bytes. */}}
{{- define "nodetrail.bytes" -}}
{{- $quantity := first . | toString -}}
{{- $unit := regexFind "[kKMGT]i?$" $quantity -}}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- mulf (trimSuffix $unit $quantity) (get $units $unit) (last .) 0.01 | int64 -}}
{{- end }}
