package subscribe_test

import (
	"os"
	"strings"
	"testing"
)

func TestTheManualShowsTheFilesThatAreTested(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	manual := read("../../docs/subscribing.md")
	for path, start := range map[string]string{"example/main.go": "func main", "../../deploy/nats/accounts.conf": "accounts {"} {
		if _, rest, found := strings.Cut(read(path), start); !found || !strings.Contains(manual, start+rest) {
			t.Errorf("docs/subscribing.md does not show %s as it is now", path)
		}
	}
}
