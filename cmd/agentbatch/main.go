// Command agentbatch runs a YAML file of prompts through coding-agent CLIs.
package main

import (
	"context"
	"os"

	"github.com/agentbatch/agentbatch/internal/cli"
)

func main() {
	os.Exit(cli.Main(context.Background(), cli.Process{Args: os.Args[1:], Environ: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}))
}
