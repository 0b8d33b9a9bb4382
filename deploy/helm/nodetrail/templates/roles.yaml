{{- range $role := include "nodetrail.deployments" . | splitList " " | compact }}
{{- $own := get $.Values $role }}{{ $autoscaled := ($own.autoscaling).enabled }}
{{- $replicas := $own.replicas | default 1 | int }}
{{- $selector := include "nodetrail.componentSelector" (list $ $role) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nodetrail.metadata" (list $ $role) | nindent 2 }}
spec:
  {{- if not $autoscaled }}
  replicas: {{ $replicas }}
  {{- end }}
  # A pod that a bad configuration stops never replaces one that works.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    {{- include "nodetrail.pod" (list $ $role (list $role)) | nindent 4 }}
      containers:
        {{- include "nodetrail.container" (list $ $role) | nindent 8 }}
      {{- with include "nodetrail.volumes" (list $ $role) | trim }}
      volumes:
        {{- . | nindent 8 }}
      {{- end }}
{{- if or $autoscaled (gt $replicas 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "nodetrail.metadata" (list $ $role) | nindent 2 }}
spec:
  maxUnavailable: 1
  # No role is ready while NATS is down, and that must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
{{- end }}
{{- if $autoscaled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "nodetrail.metadata" (list $ $role) | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "nodetrail.name" $ }}-{{ $role }}}
  minReplicas: {{ $replicas }}
  maxReplicas: {{ max $replicas $own.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $own.autoscaling.targetCPUUtilization }}}
{{- end }}
{{- end }}
