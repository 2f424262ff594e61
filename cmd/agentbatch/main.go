// Command agentbatch runs a YAML file of prompts through coding-agent CLIs.
package main

import (
	"context"
	"os"
	"runtime/debug"

	"github.com/agentbatch/agentbatch/internal/cli"
)

// ballast is never touched, and so takes no memory. It keeps a small run from collecting garbage all the time.
var ballast []byte //nolint:unused // only the collector looks at it

func main() {
	if os.Getenv("GOGC") == "" { // a large run's heap is its cases, which stay, so the default would double it for nothing
		debug.SetGCPercent(33)
		ballast = make([]byte, 32<<20)
	}
	os.Exit(cli.Main(context.Background(), cli.Process{Args: os.Args[1:], Environ: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}))
}
