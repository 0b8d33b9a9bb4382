{{/*
A pod template, up to its containers and volumes.
Takes the root, the component, and the names of the pod's containers.
*/}}
{{- define "nodetrail.pod" -}}
{{- $root := first . }}{{ $component := index . 1 }}{{ $containers := last . }}
{{- $pod := deepCopy $root.Values.pods }}
{{- $checksums := dict }}
{{- range $containers }}
  {{- range $key, $value := get $root.Values . }}{{ $_ := set $pod $key $value }}{{ end }}
  {{- $_ := set $checksums (print "checksum/" .) (include "nodetrail.inputs" (list $root .) | sha256sum) }}
{{- end }}
{{- $ingests := or (has "ingest" $containers) (has "single" $containers) }}
{{- $selector := include "nodetrail.componentSelector" (list $root $component) -}}
metadata:
  labels:
    {{- merge (fromYaml $selector) $pod.labels | toYaml | nindent 4 }}
  annotations:
    {{- merge $checksums $pod.annotations | toYaml | nindent 4 }}
spec:
  serviceAccountName: {{ include "nodetrail.name" $root }}{{ if $ingests }}-ingest{{ end }}
  automountServiceAccountToken: {{ $ingests }}
  # A Service named nodetrail-nats would set NODETRAIL_NATS_PORT and more, and NODETRAIL_* are flags.
  enableServiceLinks: false
  {{- with $root.Values.imagePullSecrets }}
  imagePullSecrets:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- range $key := list "securityContext" "nodeSelector" "tolerations" "priorityClassName" "affinity" "topologySpreadConstraints" }}
  {{- with get $pod $key }}
  {{- dict $key . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- if and (not $pod.affinity) (or $ingests (has "nats" $containers)) }}
  affinity:
    nodeAffinity:
      # Karpenter tries only the heaviest preference at a time, so that one says it all.
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          preference:
            matchExpressions:
              {{- include "nodetrail.notSpot" . | nindent 14 }}
              {{- include "nodetrail.notHybridOrVirtual" . | nindent 14 }}
        - weight: 50
          preference:
            matchExpressions:
              {{- include "nodetrail.notHybridOrVirtual" . | nindent 14 }}
  {{- end }}
  {{- if not $pod.topologySpreadConstraints }}
  topologySpreadConstraints:
    {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- $selector | nindent 10 }}
    {{- end }}
  {{- end }}
{{- end }}

{{- define "nodetrail.notSpot" -}}
- {key: karpenter.sh/capacity-type, operator: NotIn, values: [spot]}
- {key: eks.amazonaws.com/capacityType, operator: NotIn, values: [SPOT]}
- {key: cloud.google.com/gke-spot, operator: NotIn, values: ["true"]}
- {key: cloud.google.com/gke-preemptible, operator: NotIn, values: ["true"]}
- {key: kubernetes.azure.com/scalesetpriority, operator: NotIn, values: [spot]}
- {key: kubernetes.azure.com/priority, operator: NotIn, values: [spot]}
- {key: cluster.x-k8s.io/interruptible, operator: DoesNotExist}
{{- end }}

{{- define "nodetrail.notHybridOrVirtual" -}}
- {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [hybrid, fargate]}
- {key: type, operator: NotIn, values: [virtual-kubelet]}
{{- end }}

{{/* All that a container reads from outside its spec, so that a change rolls just its pods. Takes the root and the container. */}}
{{- define "nodetrail.inputs" -}}
{{- $root := first . }}
{{- $passwords := include "nodetrail.passwords" $root | fromJson }}
{{- if eq (last .) "nats" }}
{{- include "nodetrail.natsConfig" $root }}{{ toJson $passwords }}
{{- else }}
{{- include "nodetrail.files" . }}{{ get $passwords "password" }}
{{- end }}
{{- end }}

{{/* The fields that every container has. Takes its image and resources. */}}
{{- define "nodetrail.containerBase" -}}
image: {{ include "nodetrail.image" (first .) | quote }}
imagePullPolicy: {{ (first .).pullPolicy }}
resources:
  {{- last . | default dict | toYaml | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Makes Go collect garbage before the kernel kills it. Takes the resources. */}}
{{- define "nodetrail.memoryEnv" -}}
{{- with ((.).limits).memory -}}
- name: GOMEMLIMIT
  value: {{ include "nodetrail.bytes" (list . 80) | quote }}
{{- end }}
{{- end }}

{{/* Takes the root, a variable's name, and a key of the credentials' Secret. */}}
{{- define "nodetrail.secretEnv" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef: {name: {{ include "nodetrail.secretName" (first .) | quote }}, key: {{ last . }}}
{{- end }}
