// Command agentbatch-temporal runs a suite on many machines, through Temporal.
package main

import (
	"context"
	"os"

	"github.com/agentbatch/agentbatch/internal/cli"
	"github.com/agentbatch/agentbatch/internal/temporal"
)

func main() {
	process := cli.Process{Args: os.Args[1:], Environ: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	os.Exit(cli.MainWith(context.Background(), process, &temporal.Settings{}))
}
