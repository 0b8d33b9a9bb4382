package rig

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Node returns a small Node that is ready. The labels are pairs of key and value.
func Node(name, providerID string, labels ...string) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}},
		Spec:       corev1.NodeSpec{ProviderID: providerID},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	for i := 0; i < len(labels); i += 2 {
		node.Labels[labels[i]] = labels[i+1]
	}
	return node
}

// AWS returns the provider ID of the nth instance.
func AWS(n int) string { return fmt.Sprintf("aws:///us-east-1a/i-%017x", n) }

// CreateNode creates a Node, with its status.
func (k *Kube) CreateNode(node *corev1.Node) *corev1.Node {
	k.t.Helper()
	created, err := k.Core.Nodes().Create(k.t.Context(), node, metav1.CreateOptions{})
	check(k.t, err)
	return created
}

// PatchNode applies a strategic merge patch to a Node, or to its "status".
func (k *Kube) PatchNode(name, patch string, subresource ...string) {
	k.t.Helper()
	_, err := k.Core.Nodes().Patch(k.t.Context(), name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	check(k.t, err)
}

// Heartbeat updates a Node as an idle kubelet does.
func (k *Kube) Heartbeat(name string, at time.Time) {
	k.t.Helper()
	k.PatchNode(name, fmt.Sprintf(`{"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": %q}], "images": [{"names": ["app:%d"]}]}}`,
		at.UTC().Format(time.RFC3339), at.Unix()), "status")
}

// DeleteNode deletes a Node.
func (k *Kube) DeleteNode(name string) {
	k.t.Helper()
	check(k.t, k.Core.Nodes().Delete(k.t.Context(), name, metav1.DeleteOptions{}))
}
