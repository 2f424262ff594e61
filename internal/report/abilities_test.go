package report

import (
	"errors"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/agentbatch/agentbatch/providers/builtin"
)

var update = flag.Bool("update", false, "rewrite the table in the manual")

func TestTheManualHoldsTheAbilitiesTable(t *testing.T) {
	const page = "../../docs/providers.md"
	written, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	const start, end = "<!-- generated: go test ./internal/report -update -->\n", "<!-- end -->\n"
	before, rest, _ := strings.Cut(string(written), start)
	_, after, _ := strings.Cut(rest, end)
	var table strings.Builder
	AbilitiesTable(&table, builtin.Providers())
	if want := before + start + table.String() + end + after; *update {
		err = os.WriteFile(page, []byte(want), 0o600)
	} else if string(written) != want {
		err = errors.New("the table is stale; run this test with -update")
	}
	if err != nil {
		t.Error(err)
	}
}
