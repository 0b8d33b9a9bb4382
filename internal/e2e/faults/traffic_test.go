package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodetrail/nodetrail/internal/e2e/rig"
	"github.com/nodetrail/nodetrail/schemas"
)

const writers = 4

// traffic changes a set of Nodes at random. Each write names the version that it
// replaces, so the step label rises by exactly one even if an answer is lost.
type traffic struct {
	cluster *rig.Kube
	names   int
	rngs    [writers]*rand.Rand
	changes atomic.Int64
}

func newTraffic(cluster *rig.Kube, seed uint64, names int) *traffic {
	tr := &traffic{cluster: cluster, names: names}
	for i := range tr.rngs {
		tr.rngs[i] = rand.New(rand.NewPCG(seed, uint64(i)))
	}
	return tr
}

// run writes at the given rate until done says so, or ctx ends.
func (tr *traffic) run(ctx context.Context, perSecond float64, done func() bool) {
	pace := rate.NewLimiter(rate.Limit(perSecond), writers)
	var group sync.WaitGroup
	for i, rng := range tr.rngs {
		group.Go(func() {
			known := map[int]*corev1.Node{}
			for !done() && pace.Wait(ctx) == nil {
				n := rng.IntN(tr.names/writers)*writers + i
				ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
				node, err := tr.write(ctx, rng, n, known[n])
				if known[n] = node; err != nil {
					known[n], err = tr.cluster.Core.Nodes().Get(ctx, nodeName(n), metav1.GetOptions{})
				}
				if cancel(); err != nil {
					delete(known, n)
				}
			}
		})
	}
	group.Wait()
}

// burst makes about n changes, as fast as the API server takes them.
func (tr *traffic) burst(ctx context.Context, n int64) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	target := tr.changes.Load() + n
	tr.run(ctx, 5000, func() bool { return tr.changes.Load() >= target })
}

func nodeName(n int) string { return fmt.Sprintf("node-%d.example.internal", n) }

func (tr *traffic) write(ctx context.Context, rng *rand.Rand, n int, node *corev1.Node) (_ *corev1.Node, err error) {
	nodes := tr.cluster.Core.Nodes()
	switch roll := rng.IntN(100); {
	case node == nil:
		node, err = nodes.Create(ctx, newNode(n), metav1.CreateOptions{})
	case roll < 10:
		node.Status.Conditions[0].LastHeartbeatTime = metav1.Unix(rng.Int64N(1<<31), 0)
		return nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{})
	case roll < 17:
		if node, err = nil, nodes.Delete(ctx, node.Name, metav1.DeleteOptions{}); apierrors.IsNotFound(err) {
			return nil, nil
		}
	default:
		node.Labels[StepLabel] = strconv.Itoa(stateOf("", node.Labels).Step + 1)
		node.Spec.Unschedulable = roll%5 == 0
		node, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
	}
	if err == nil {
		tr.changes.Add(1)
	}
	return node, err
}

func newNode(n int) *corev1.Node {
	node := rig.Node(nodeName(n), rig.AWS(n), StepLabel, "0", "team", strconv.Itoa(n%3))
	switch n % 5 {
	case 0:
		node.Spec.ProviderID = "eks-hybrid:///us-east-1/test/mi-" + strconv.Itoa(n)
	case 1:
		node.Annotations = map[string]string{schemas.OptOutAnnotation: "false"}
	case 2:
		node.Labels["karpenter.sh/nodepool"] = "general"
	}
	return node
}
