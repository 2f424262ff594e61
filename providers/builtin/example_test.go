package builtin_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

// These examples use "echo", which costs nothing. Name "claude", "codex" or providers.Auto for a real agent.

func ExampleOpen() {
	ctx := context.Background()
	client, err := builtin.Open(ctx, "echo", providers.Setup{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := client.Call(ctx, providers.Request{Prompt: "Hello", Timeout: time.Minute})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Text)
	// Output: Hello
}
