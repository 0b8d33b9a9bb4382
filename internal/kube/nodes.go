package kube

import (
	"context"
	"errors"
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	nodesPerPage = 500
	pageTimeout  = time.Minute
)

// Nodes yields the cluster's Nodes in order of name, and holds one page of them
// at a time. An error ends the sequence.
//
// If the caller is so slow that the server forgets the list, as behind a pager,
// the remaining Nodes come from the cluster as it is by then.
func (c *Client) Nodes(ctx context.Context) iter.Seq2[*corev1.Node, error] {
	return func(yield func(*corev1.Node, error) bool) {
		for next := ""; ; {
			page, err := c.nodePage(ctx, next)
			if expired, ok := errors.AsType[*apierrors.StatusError](err); ok && expired.ErrStatus.Continue != "" {
				page, err = c.nodePage(ctx, expired.ErrStatus.Continue)
			}
			if err != nil {
				yield(nil, c.Explain("list nodes", err))
				return
			}
			for i := range page.Items {
				if !yield(&page.Items[i], nil) {
					return
				}
			}
			if next = page.Continue; next == "" {
				return
			}
		}
	}
}

func (c *Client) nodePage(ctx context.Context, token string) (*corev1.NodeList, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	return c.Core.Nodes().List(ctx, metav1.ListOptions{Limit: nodesPerPage, Continue: token})
}
