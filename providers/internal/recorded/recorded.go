// Package recorded tests adapters against output recorded from their CLIs.
package recorded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/agentbatch/agentbatch/providers"
)

// Output is a launcher that plays back what a CLI once printed.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Launch implements [providers.Launcher]. Lines arrive in pieces, as they may from a pipe.
func (o Output) Launch(_ context.Context, _ providers.Command, _ io.Reader, stdout io.Writer) (providers.Exit, error) {
	_, err := io.CopyBuffer(stdout, iotest.HalfReader(strings.NewReader(o.Stdout)), make([]byte, 1000))
	return providers.Exit{Code: &o.Code, Status: fmt.Sprint("exit status ", o.Code), StderrTail: o.Stderr}, err
}

// File reads testdata/NAME.jsonl, and NAME.stderr if there is one.
func File(tb testing.TB, name string, code int) Output {
	tb.Helper()
	stdout, err := os.ReadFile(filepath.Join("testdata", name+".jsonl"))
	if err != nil {
		tb.Fatal(err)
	}
	stderr, _ := os.ReadFile(filepath.Join("testdata", name+".stderr"))
	return Output{string(stdout), string(stderr), code}
}

// Call makes one call to a provider whose CLI prints o.
func (o Output) Call(tb testing.TB, provider providers.Provider, request providers.Request) (providers.Result, error) {
	tb.Helper()
	request.Dir, request.Scratch = tb.TempDir(), tb.TempDir()
	client, err := providers.NewClient(provider, providers.Setup{Launcher: o, Env: providers.Env{Inherited: []string{"HOME=" + request.Dir}}})
	if err != nil {
		tb.Fatal(err)
	}
	return client.Call(tb.Context(), request)
}

// Case is a stream and what it amounts to: an answer, or a kind of error.
type Case struct {
	// Name is the recording, unless Stdout is set.
	Name           string
	Stdout, Stderr string
	Policy         providers.Policy
	Code           int
	Text           string
	Kind           providers.ErrorKind
}

// Check runs each case through a provider.
func Check(t *testing.T, provider providers.Provider, cases []Case) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			output := Output{c.Stdout, c.Stderr, c.Code}
			if c.Stdout == "" {
				output = File(t, c.Name, c.Code)
			}
			result, err := output.Call(t, provider, providers.Request{Prompt: "Hello", Policy: cmp.Or(c.Policy, providers.PolicyNative), MaxOutput: 1000})
			if result.Text != c.Text {
				t.Errorf("the answer is %q, want %q", result.Text, c.Text)
			}
			failure, failed := errors.AsType[*providers.Error](err)
			switch {
			case !failed && c.Kind == "":
			case !failed || failure.Kind != c.Kind:
				t.Errorf("the error is %v, want kind %q", err, c.Kind)
			case failure.Provider != provider.Capabilities().Name || *failure.ExitCode != c.Code || failure.StderrTail != output.Stderr:
				t.Errorf("the error lacks its provider, exit code or stderr: %+v", *failure)
			}
		})
	}
}
