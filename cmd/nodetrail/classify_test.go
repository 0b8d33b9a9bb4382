package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestClassifyDecidesEveryProviderID(t *testing.T) {
	lines, err := os.ReadFile("../../processor/classify/testdata/provider-ids.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	type idCase struct {
		ProviderID string         `json:"providerID"`
		Want       map[string]any `json:"want"`
	}
	var (
		cases []idCase
		nodes bytes.Buffer
	)
	for line := range bytes.Lines(lines) {
		var c idCase
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		id, _ := json.Marshal(c.ProviderID)
		fmt.Fprintf(&nodes, `{"kind":"Node","metadata":{"name":"n%d"},"spec":{"providerID":%s}}`, len(cases), id)
		cases = append(cases, c)
	}

	cmd := exec.CommandContext(t.Context(), "nodetrail", "classify", "-", "-o", "json")
	cmd.Stdin, cmd.Stderr = &nodes, t.Output()
	out, err := cmd.Output()
	decisions := slices.Collect(bytes.Lines(out))
	if err != nil || len(decisions) != len(cases) || len(cases) == 0 {
		t.Fatalf("%d decisions for %d cases: %v", len(decisions), len(cases), err)
	}
	for i, c := range cases {
		var got map[string]any
		if err := json.Unmarshal(decisions[i], &got); err != nil {
			t.Fatal(err)
		}
		for field, want := range c.Want {
			if got[field] != want && (got[field] != nil || want != "") {
				t.Errorf("%q: %s is %v, want %v", c.ProviderID, field, got[field], want)
			}
		}
	}
}
