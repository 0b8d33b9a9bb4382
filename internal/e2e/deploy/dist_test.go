package deploy

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/nodetrail/nodetrail/internal/e2e/rig"
)

// TestDist unpacks this platform's archive outside the checkout, and records a cluster with it.
func TestDist(t *testing.T) {
	t.Parallel()
	dist, unpacked := t.TempDir(), t.TempDir()
	build := exec.Command("make", "-C", rig.Root(), "dist", "DIST="+dist, "VERSION=v0.0.0-test", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	rig.Start(t, build).Succeed()

	name := "nodetrail_v0.0.0-test_" + runtime.GOOS + "_" + runtime.GOARCH
	if got, want := read(t, dist, "checksums.txt"), fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256([]byte(read(t, dist, name+".tar.gz"))), name); got != want {
		t.Errorf("checksums: got %q, want %q", got, want)
	}
	run(t, "tar", "-xzf", filepath.Join(dist, name+".tar.gz"), "-C", unpacked)
	dir := filepath.Join(unpacked, name)
	start := func(args ...string) *rig.Process {
		cmd := rig.Command(t, filepath.Join(dir, "nodetrail"), args...)
		cmd.Dir = dir
		return rig.Start(t, cmd)
	}
	expect := func(got, want string) {
		t.Helper()
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}

	if runtime.GOOS == "linux" {
		binary, err := elf.Open(filepath.Join(dir, "nodetrail"))
		check(t, err)
		defer binary.Close()
		if binary.Section(".interp") != nil {
			t.Error("the binary is not static")
		}
	}
	expect(start("version").Succeed(), "nodetrail v0.0.0-test ")
	expect(start("__complete", "budget", "wi").Succeed(), "windows")
	for _, shell := range []string{"bash", "zsh", "fish"} {
		expect(read(t, dir, "completions", "nodetrail."+shell), "__complete")
	}
	expect(start("run", "--from", "docs/samples/nodes.jsonl", "--budgets", "docs/samples/budgets.yaml", "-o", "json").Succeed(), "nodetrail.window.v1")

	cluster, data := rig.StartKube(t), t.TempDir()
	recorder := start("run", "--kubeconfig", cluster.Kubeconfig, "--data", data, "--listen", "127.0.0.1:0", "-o", "json")
	cluster.CreateNode(rig.Node("from-dist", rig.AWS(1), "karpenter.sh/nodepool", "general"))
	recorder.Await(`"reason":"Karpenter"`)
	recorder.Stop()
	expect(start("fleet", "--data", data).Succeed(), "from-dist")
}
