package cli

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/agentbatch/agentbatch/engine/suite"
	"github.com/agentbatch/agentbatch/internal/terminal"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/builtin"
)

//go:embed starter.yaml
var starter string

const (
	schemaFile = "agentbatch.schema.json"
	standIn    = `echo
    # No agent CLI was found, and echo stands in for one by giving this reply.
    options: {echo: {reply: '{"bug": {{ bug }}}'}}`
)

func newInitCommand(p Process) *cobra.Command {
	return &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a first job file, for the CLIs that you have",
		Long: `Write a first job file for the CLIs that you have, and beside it the JSON Schema
that editors use to complete and check it. FILE is agentbatch.yaml by default.`,
		Example: "  agentbatch init\n  agentbatch init evals/nightly.yaml",
		Args:    needs("at most one file", cobra.MaximumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := cmp.Or(ofTwo(args, 0), "agentbatch.yaml")
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				path = filepath.Join(path, "agentbatch.yaml")
			}
			checkups, err := examine(cmd.Context(), nil, providers.Setup{Env: providers.Env{Inherited: append([]string{}, p.Environ...)}})
			if err != nil {
				return err
			}
			var ready []string
			for _, c := range checkups {
				switch {
				case c.missing():
				case c.failure != nil:
					fmt.Fprintf(p.Stdout, "Left out %s: %s\n", c.Name, terminal.Line(c.failure.Error()))
				case c.installation.Billing == providers.BillingNone:
					fmt.Fprintf(p.Stdout, "Left out %s: it has no login or key\n", c.Name)
				default:
					ready = append(ready, c.Name)
				}
			}
			chosen, about := standIn, "echo, a stand-in that costs nothing"
			if len(ready) > 0 {
				chosen, about = "["+strings.Join(ready, ", ")+"]", strings.Join(ready, ", ")+": three short prompts each, on your account"
			}
			if err := writeStarter(path, strings.Replace(starter, "PROVIDERS", chosen, 1)); err != nil {
				return err
			}
			fmt.Fprintf(p.Stdout, "Wrote %s for %s.\nRun it: agentbatch run %s\n", terminal.Line(path), about, terminal.Line(shellescape.Quote(path)))
			return nil
		},
	}
}

func writeStarter(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s is there already; name another file", path)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close(), os.WriteFile(filepath.Join(filepath.Dir(path), schemaFile), suite.JSONSchema(builtin.Providers()), 0o666))
}

func newSchemaCommand(p Process) *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of job files, for editors",
		Long: `Print the JSON Schema of job files. An editor with the YAML language server uses
it for a file whose first line is:

  # yaml-language-server: $schema=` + schemaFile,
		Example: "  agentbatch schema > " + schemaFile,
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := p.Stdout.Write(suite.JSONSchema(builtin.Providers()))
			return err
		},
	}
}
