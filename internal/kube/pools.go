package kube

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ErrNoNodePoolCRD means that the cluster does not serve NodePools.
var ErrNoNodePoolCRD = errors.New("the cluster has no NodePool CRD of karpenter.sh/v1, so Karpenter 1.0 or later is not installed")

// ListNodePools returns each of the cluster's NodePools as JSON, in order of name.
func (c *Client) ListNodePools(ctx context.Context) ([][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	list, err := c.Dynamic.Resource(NodePools).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && !c.servesKarpenter(ctx) {
		return nil, ErrNoNodePoolCRD
	}
	if err != nil {
		return nil, c.Explain("list nodepools.karpenter.sh", err)
	}
	objects := make([][]byte, len(list.Items))
	for i := range list.Items {
		if objects[i], err = list.Items[i].MarshalJSON(); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// servesKarpenter asks discovery, which every user may read. The API server
// checks permission first, and so also forbids resources that do not exist.
func (c *Client) servesKarpenter(ctx context.Context) bool {
	err := c.Core.RESTClient().Get().AbsPath("/apis", NodePools.Group, NodePools.Version).Do(ctx).Error()
	return !apierrors.IsNotFound(err)
}
