package kube_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/nodetrail/nodetrail/internal/kube"
)

type reply struct {
	status int
	body   string
}

func nodePage(name, next string) reply {
	return reply{200, fmt.Sprintf(`{"apiVersion":"v1","kind":"NodeList","metadata":{"continue":%q},"items":[{"metadata":{"name":%q}}]}`, next, name)}
}

func refusal(status int, next string) reply {
	return reply{status, fmt.Sprintf(`{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"metadata":{"continue":%q}}`, status, next)}
}

func TestNodesFollowsPages(t *testing.T) {
	for name, c := range map[string]struct {
		replies map[string]reply
		want    []string
	}{
		"to the end":           {map[string]reply{"": nodePage("a", "2"), "2": nodePage("b", "")}, []string{"a", "b"}},
		"past an expired list": {map[string]reply{"": nodePage("a", "2"), "2": refusal(410, "fresh"), "fresh": nodePage("b", "")}, []string{"a", "b"}},
		"up to a refusal":      {map[string]reply{"": nodePage("a", "2"), "2": refusal(403, "")}, []string{"a", "no permission to list nodes"}},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Query().Get("limit") == "" {
					t.Error("the whole list was asked for at once")
				}
				reply := c.replies[r.URL.Query().Get("continue")]
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(reply.status)
				fmt.Fprint(w, reply.body)
			}))
			defer server.Close()
			config := &rest.Config{Host: server.URL}
			client := kube.Client{Core: corev1.NewForConfigOrDie(config), Config: config}

			var got []string
			for node, err := range client.Nodes(t.Context()) {
				if err != nil {
					got = append(got, err.Error())
				} else {
					got = append(got, node.Name)
				}
			}
			if !slices.EqualFunc(got, c.want, strings.HasPrefix) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
