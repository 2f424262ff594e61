package providers_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/builtin"
	"github.com/agentbatch/agentbatch/schema"
)

// The examples use "echo", which answers with the prompt and costs nothing.
// Name "claude", "codex" or [providers.Auto] for a real agent.
func Example() {
	ctx := context.Background()
	client, err := builtin.Open(ctx, "echo", providers.Setup{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := client.Call(ctx, providers.Request{
		Prompt:    "What does this project do?",
		Followups: []string{"Now in one line."},
		Dir:       ".",
		Timeout:   5 * time.Minute,
		OnEvent:   func(event providers.Event) { fmt.Printf("%s: %s\n", event.Kind, event.Text) },
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("answer:", result.Text)
	// Output:
	// prompt: What does this project do?
	// message: What does this project do?
	// prompt: Now in one line.
	// message: Now in one line.
	// answer: Now in one line.
}

// An error's kind says whether the agent was wrong or could not be measured.
func ExampleClient_Call_schema() {
	ctx := context.Background()
	client, err := builtin.Open(ctx, "echo", providers.Setup{})
	if err != nil {
		log.Fatal(err)
	}
	count, err := schema.Compile("count.json", `{"properties": {"n": {"type": "integer"}}}`, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, prompt := range []string{`{"n": 3}`, `{"n": "three"}`} {
		result, err := client.Call(ctx, providers.Request{Prompt: prompt, Schema: count})
		if failure, failed := errors.AsType[*providers.Error](err); failed {
			fmt.Println(failure.Kind, failure.Kind.AgentsFault())
		} else {
			fmt.Println(string(result.JSON))
		}
	}
	// Output:
	// {"n":3}
	// schema true
}

func ExampleApprover() {
	testsOnly := func(_ context.Context, asked providers.Permission) providers.Decision {
		if asked.Subject() == "go test ./..." {
			return providers.Once
		}
		return providers.Reject
	}
	request := providers.Request{Prompt: "Do the tests pass?", Policy: providers.PolicyAsk, Approve: testsOnly}

	// This is what Client.Call does when the agent wants a tool.
	fmt.Println(request.Approve(context.Background(), providers.Permission{Tool: "Bash", Input: []byte(`{"command": "rm -r ."}`)}))
	// Output: reject
}
