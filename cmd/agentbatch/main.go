// Command agentbatch runs a YAML file of prompts through coding-agent CLIs.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/agentbatch/agentbatch/internal/cli"
)

func main() {
	if os.Getenv("GOGC") == "" {
		// A large run's heap is its cases, which stay, so the default would double it for nothing. The
		// ballast, which is never touched and so takes no memory, keeps a small run from collecting all the time.
		debug.SetGCPercent(50)
		defer runtime.KeepAlive(make([]byte, 24<<20))
	}
	os.Exit(cli.Main(context.Background(), cli.Process{Args: os.Args[1:], Environ: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}))
}
