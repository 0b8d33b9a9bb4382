{{- with $servers := include "nodetrail.natsServers" . | int }}
{{- $nats := $.Values.nats }}{{ $name := print (include "nodetrail.name" $) "-nats" }}
{{- $selector := include "nodetrail.componentSelector" (list $ "nats") }}
{{- $single := eq $.Values.mode "single" }}
{{- with include "nodetrail.passwords" $ | fromJson }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "nodetrail.metadata" (list $ "nats") | nindent 2 }}
  annotations:
    # It stays with the volumes, and can become the existingSecret.
    helm.sh/resource-policy: keep
data:
  {{- toYaml . | nindent 2 }}
---
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nodetrail.metadata" (list $ "nats") | nindent 2 }}
data:
  nats.conf: |
    {{- include "nodetrail.natsConfig" $ | trim | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "nodetrail.metadata" (list $ "nats") | nindent 2 }}
  {{- with $nats.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $nats.service.type }}
  {{- if $single }}
  # The trail stays readable while the roles beside NATS are not ready.
  publishNotReadyAddresses: true
  {{- end }}
  selector:
    {{- $selector | nindent 4 }}
  ports:
    - {name: nats, port: 4222, targetPort: nats, appProtocol: tcp}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "nodetrail.metadata" (list $ "nats-peers") | nindent 2 }}
spec:
  clusterIP: None
  # No server is ready until it has found the others.
  publishNotReadyAddresses: true
  selector:
    {{- $selector | nindent 4 }}
  ports:
    - {name: routes, port: 6222, targetPort: routes, appProtocol: tcp}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "nodetrail.metadata" (list $ "nats") | nindent 2 }}
spec:
  replicas: {{ $servers }}
  serviceName: {{ $name }}-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    {{- include "nodetrail.pod" (list $ "nats" ($single | ternary (list "nats" "single") (list "nats"))) | nindent 4 }}
      terminationGracePeriodSeconds: 60
      {{- if $single }}
      # As a sidecar, NATS starts before the roles and stops after them.
      initContainers:
        {{- include "nodetrail.natsContainer" $ | nindent 8 }}
          restartPolicy: Always
      containers:
        {{- include "nodetrail.container" (list $ "single") | nindent 8 }}
      {{- else }}
      containers:
        {{- include "nodetrail.natsContainer" $ | nindent 8 }}
      {{- end }}
      volumes:
        - name: nats-config
          configMap: {name: {{ $name }}}
        {{- with $nats.tlsSecret }}
        - name: nats-tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- if $single }}
        - name: no-token
          emptyDir: {}
        {{- include "nodetrail.volumes" (list $ "single") | trim | nindent 8 }}
        {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $nats.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ $nats.storage.size }}
{{- if gt $servers 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "nodetrail.metadata" (list $ "nats") | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
{{- end }}
{{- end }}
