package e2e

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/nodetrail/nodetrail/internal/e2e/rig"
	"github.com/nodetrail/nodetrail/internal/kube"
	"github.com/nodetrail/nodetrail/internal/natstest"
	"github.com/nodetrail/nodetrail/internal/trail"
	"github.com/nodetrail/nodetrail/schemas"
)

// stage plays the controllers of an incident. Each step returns once the cluster "prod" has decided it.
type stage struct {
	*rig.Kube
	t         *testing.T
	trail     *trail.Trail
	instances int
}

func (s *stage) check(_ any, err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *stage) claims() dynamic.ResourceInterface {
	return s.Dynamic.Resource(kube.NodePools.GroupVersion().WithResource("nodeclaims"))
}

// await waits until a node's last decision passes a test.
func (s *stage) await(node string, ok func(*schemas.Decision) bool) {
	s.t.Helper()
	s.awaitIn("prod", node, ok)
}

func (s *stage) awaitIn(cluster, node string, ok func(*schemas.Decision) bool) {
	s.t.Helper()
	natstest.Eventually(s.t, func() error {
		head, err := trail.ChainOf[schemas.Decision](s.trail, cluster, node).Head(s.t.Context())
		if err == nil && (head.Last == nil || !ok(&head.Last.Data)) {
			return fmt.Errorf("the last decision about %s is %+v", node, head.Record())
		}
		return err
	})
}

func claimIs(state schemas.NodeClaimState) func(*schemas.Decision) bool {
	return func(d *schemas.Decision) bool { return d.NodeClaimState == state }
}

func changeIs(change schemas.Change) func(*schemas.Decision) bool {
	return func(d *schemas.Decision) bool { return d.Change == change }
}

func (s *stage) setBudgets(pool, budgets string, count int) {
	s.t.Helper()
	s.Kubectl(rig.NodePool(pool, budgets), "apply", "-f", "-")
	natstest.Eventually(s.t, func() error {
		head, err := trail.ChainOf[schemas.Window](s.trail, "prod", pool).Head(s.t.Context())
		if err == nil && (head.Last == nil || len(head.Last.Data.Budgets) != count) {
			return fmt.Errorf("the last window of %s is %+v", pool, head.Record())
		}
		return err
	})
}

// join adds a node that has no NodeClaim.
func (s *stage) join(name string, labels ...string) *corev1.Node {
	s.t.Helper()
	s.instances++
	node := s.CreateNode(rig.Node(name, rig.AWS(s.instances), labels...))
	s.await(name, func(d *schemas.Decision) bool { return d.UID == string(node.UID) })
	return node
}

// launch adds a NodeClaim and its node.
func (s *stage) launch(name, pool, capacityType, expireAfter string) {
	s.t.Helper()
	claim, err := s.claims().Create(s.t.Context(), &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim",
		"metadata": map[string]any{"name": name + "-claim", "finalizers": []any{"karpenter.sh/termination"}},
		"spec": map[string]any{
			"expireAfter": expireAfter, "requirements": []any{},
			"nodeClassRef": map[string]any{"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
		},
	}}, metav1.CreateOptions{})
	s.check(nil, err)
	s.instances++
	node := rig.Node(name, rig.AWS(s.instances), "karpenter.sh/nodepool", pool, "karpenter.sh/capacity-type", capacityType,
		"karpenter.sh/registered", "true", "karpenter.sh/initialized", "true")
	node.OwnerReferences = []metav1.OwnerReference{{APIVersion: "karpenter.sh/v1", Kind: "NodeClaim", Name: claim.GetName(), UID: claim.GetUID()}}
	s.CreateNode(node)
	s.await(name, claimIs(schemas.ClaimActive))
}

func (s *stage) taint(node, fieldManager, key, value string) {
	s.t.Helper()
	patch := fmt.Sprintf(`{"spec": {"taints": [{"key": %q, "value": %q, "effect": "NoSchedule"}]}}`, key, value)
	s.check(s.Core.Nodes().Patch(s.t.Context(), node, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: fieldManager}))
	s.await(node, func(d *schemas.Decision) bool { return d.State == schemas.Disrupting })
}

func (s *stage) mark(node, condition, reason string) {
	s.t.Helper()
	claim, err := s.claims().Get(s.t.Context(), node+"-claim", metav1.GetOptions{})
	s.check(nil, err)
	conditions, _, _ := unstructured.NestedSlice(claim.Object, "status", "conditions")
	conditions = append(conditions, map[string]any{
		"type": condition, "status": "True", "reason": reason, "message": "", "lastTransitionTime": time.Now().UTC().Format(time.RFC3339),
	})
	s.check(nil, unstructured.SetNestedSlice(claim.Object, conditions, "status", "conditions"))
	s.check(s.claims().UpdateStatus(s.t.Context(), claim, metav1.UpdateOptions{}))
}

// choose is Karpenter picking a node for disruption.
func (s *stage) choose(node string, reason schemas.DisruptionReason) {
	s.t.Helper()
	s.taint(node, "karpenter", "karpenter.sh/disrupted", "")
	s.mark(node, "DisruptionReason", string(reason))
	s.await(node, claimIs(schemas.ClaimDisrupting))
}

func (s *stage) drain(node string) {
	s.t.Helper()
	s.check(nil, s.claims().Delete(s.t.Context(), node+"-claim", metav1.DeleteOptions{}))
	s.await(node, claimIs(schemas.ClaimDeleting))
}

// terminate ends a drained node, and then its NodeClaim.
func (s *stage) terminate(node string) {
	s.t.Helper()
	s.mark(node, "InstanceTerminating", "InstanceTerminating")
	s.await(node, claimIs(schemas.ClaimTerminating))
	s.remove(node)
	s.check(s.claims().Patch(s.t.Context(), node+"-claim", types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{}))
}

func (s *stage) remove(node string) {
	s.t.Helper()
	s.DeleteNode(node)
	s.await(node, changeIs(schemas.Removed))
}

func (s *stage) announce(kind, name string, uid types.UID, reason, message string) {
	s.t.Helper()
	s.check(s.Core.Events(metav1.NamespaceDefault).Create(s.t.Context(), &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: name + "."},
		InvolvedObject: corev1.ObjectReference{Kind: kind, Name: name, UID: uid},
		Reason:         reason, Message: message, LastTimestamp: metav1.Now(), Source: corev1.EventSource{Component: "test"},
	}, metav1.CreateOptions{}))
}
