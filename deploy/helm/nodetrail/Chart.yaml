apiVersion: v2
name: nodetrail
description: Records every change to every Node, who manages each, and disruption-budget windows
type: application
version: 0.1.0
# The single pod runs NATS as a sidecar container.
kubeVersion: ">=1.29.0-0"
