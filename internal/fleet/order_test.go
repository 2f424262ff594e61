package fleet

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/workspace"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

const everything = `
defaults: {prompt: "<b>{{ n }}</b> \u2028", cases: [{n: 9007199254740993}], timeout: 90s}
jobs:
  - id: claude
    provider: claude:sonnet
    policy: native
    system_prompt: Be brief
    followups: [More]
    skills: [skill]
    options: {claude: {max_turns: 3, max_budget_usd: 0.5, tools: [Read], agents: {helper: {prompt: Help}}}}
    isolation: {type: sandbox, read: [skill]}
    workspace: {dir: skill, setup: [make, all]}
    checks: [{run: [sh, test.sh], copy: skill, timeout: 5s}, {matches: a+, not: true}, {judge: It is good, provider: claude}]
  - {id: codex, provider: codex, policy: native, options: {codex: {images: [skill/SKILL.md]}}}
  - {id: echo, provider: echo, options: {echo: {reply: "{{ n }}", delay: 1s}}}
  - {id: plain, provider: gemini, process: shared}
`

func TestATrialArrivesAsItWasSent(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "skill"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "skill", "SKILL.md"), []byte("---\nname: skill\ndescription: A skill\n---\n"), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "suite.yaml"), []byte(everything), 0o600))
	s, err := suite.Load(filepath.Join(dir, "suite.yaml"), suite.Options{Providers: builtin.Providers()})
	must(t, err)

	store := manifest.StoreOf(t.TempDir())
	shipper := &Shipper{Store: store, Suite: s}
	for ordinal := range s.Len() {
		must(t, shipper.Add(t.Context(), ordinal, Task{Trial: s.Trial(ordinal)}, workspace.Source{}))
	}
	must(t, shipper.Flush())
	orders := Orders{Shipment: shipper.Shipment, store: store}
	mirror := &Mirror{Dir: string(filepath.Separator), Store: store, SuiteDir: s.Dir} // so that no path changes
	for ordinal, arm := range s.Arms() {
		order, err := orders.Order(ordinal)
		must(t, err)
		got, err := mirror.Receive(order, func(string) providers.Capabilities { return arm.Provider.Capabilities() })
		must(t, err)
		want := s.Trial(ordinal)
		want.Agent = suite.Agent{}
		for _, trial := range []*suite.Trial{&got.Trial, &want} {
			for i := range trial.Judges {
				trial.Judges[i].Request.Schema = nil // which is compiled anew
			}
		}
		if !reflect.DeepEqual(got.Trial, want) {
			t.Errorf("got\n%#v\nwant\n%#v", got.Trial, want)
		}
	}
}

func TestNoPathLeadsOutOfAMirror(t *testing.T) {
	mirror := &Mirror{Dir: t.TempDir()}
	for _, path := range []string{"/etc/passwd", "../up", "/a/../../up"} {
		if local := mirror.Local(path); !strings.HasPrefix(local, mirror.Dir+string(filepath.Separator)) {
			t.Errorf("%s is at %s", path, local)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
