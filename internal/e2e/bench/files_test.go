package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/nodetrail/nodetrail/internal/e2e/rig"
)

// jqProgram picks the fields of a decision.
const jqProgram = `.items[] | .metadata.labels as $l | {
	node: .metadata.name, uid: .metadata.uid, createdAt: .metadata.creationTimestamp, providerID: .spec.providerID,
	optedOut: .metadata.annotations["k8s.io/cluster-autoscaler-enabled"], pool: $l["eks.amazonaws.com/nodegroup"],
	region: $l["topology.kubernetes.io/region"], zone: $l["topology.kubernetes.io/zone"], instanceType: $l["node.kubernetes.io/instance-type"],
	capacityType: $l["eks.amazonaws.com/capacityType"], kubeletVersion: .status.nodeInfo.kubeletVersion, addresses: .status.addresses,
	labels: $l, ready: (.status.conditions[] | select(.type == "Ready") | .status)}`

func TestFiles(t *testing.T) {
	jq, err := exec.LookPath("jq")
	if err != nil {
		t.Log("jq is not installed, so classify has no baseline")
	}
	eachSize(t, func(t *testing.T, nodes int) {
		list, s := newFleet(nodes).list(t), samples{}
		rate := func(name string, cmd *exec.Cmd) { s.add(name, float64(nodes)/timeLines(t, nodes, cmd)) }
		for range *rounds {
			rate("classify", nodetrail(t, "classify", "-o", "json", list))
			if jq != "" {
				rate("jq", rig.Command(t, jq, "-c", jqProgram, list))
			}
			rate("run --from, temporary store", nodetrail(t, "run", "--from", list, "-o", "json"))
			rate("run --from, syncing every write", nodetrail(t, "run", "--from", list, "-o", "json", "--data", t.TempDir()))
		}
		s.row(t, nodes, "classify", map[bool]string{true: "jq"}[jq != ""], "%.0f/s", "≥ 2")
		s.row(t, nodes, "run --from, temporary store", "", "%.0f/s", "")
		s.row(t, nodes, "run --from, syncing every write", "", "%.0f/s", "")
	})
}

func TestBudgetWindows(t *testing.T) {
	rig.Binary(t)
	var manifests strings.Builder
	zones := []string{"UTC", "Europe/Berlin", "America/New_York", "Asia/Seoul", "Australia/Lord_Howe"}
	for pool := range 100 {
		var budgets []string
		for i := range 50 {
			budgets = append(budgets, fmt.Sprintf(`{nodes: "%d", schedule: "%d %d * * mon-fri", duration: 2h, timeZone: %s}`, i, (pool+i)%60, i%24, zones[i%len(zones)]))
		}
		manifests.WriteString(rig.NodePool(fmt.Sprint("pool-", pool), "["+strings.Join(budgets, ", ")+"]"))
	}
	file, s := rig.WriteFile(t, "pools.yaml", manifests.String()), samples{}
	for range *rounds {
		for name, until := range map[string]string{"budget windows, a year": "+365d", "a tenth of a year": "+876h"} {
			s.add(name, timeLines(t, -1, nodetrail(t, "budget", "windows", "-f", file, "--since", "now", "--until", until, "-o", "json")))
		}
	}
	s.row(t, 0, "budget windows, a year", "a tenth of a year", "%.2f s", "≤ 10")
}
