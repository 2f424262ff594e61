//go:build unix

package capture_test

import (
	"context"
	"fmt"
	"log"

	"github.com/agentbatch/agentbatch/capture"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

// This records a shell script. For an agent, open "claude" or "codex" with a zero setup.
func ExampleRecord() {
	ctx := context.Background()
	client, err := builtin.Open(ctx, "command", providers.Setup{Command: []string{"sh", "-c", `printf 'Name? '; read name; echo "Hello, $name."`}})
	if err != nil {
		log.Fatal(err)
	}
	recording, err := capture.Record(ctx, client, providers.Request{}, capture.Script{
		Steps:      []capture.Step{capture.Wait("Name?"), capture.Type("Ada"), capture.Key("enter")},
		StopMarker: "Hello",
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(recording.Transcript) // recording.Save(dir) writes all the files
	// Output:
	// Name? Ada
	// Hello, Ada.
}
