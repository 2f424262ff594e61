package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/compare"
	"github.com/agentbatch/agentbatch/internal/export"
	"github.com/agentbatch/agentbatch/internal/report"
	"github.com/agentbatch/agentbatch/internal/spell"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

// subject is what a report is made from.
type subject struct {
	export.Rows
	comparison *compare.Comparison
	style      terminal.Style
}

// format writes either a file or a directory.
type format struct {
	name, extension string
	// flags are those that only some formats take.
	flags string
	file  func(io.Writer, subject) error
	dir   func(string, *manifest.View) (export.Written, error)
}

var formats = []format{
	{name: "text", extension: ".txt", flags: "baseline", file: func(w io.Writer, s subject) error {
		if report.Text(w, s.Overview, s.style); s.comparison != nil {
			fmt.Fprintln(w)
			report.Comparison(w, s.comparison)
		}
		return nil
	}},
	{name: "html", extension: ".html", flags: "baseline", file: func(w io.Writer, s subject) error { return report.HTML(w, s.View, s.comparison) }},
	{name: "markdown", extension: ".md", flags: "baseline", file: func(w io.Writer, s subject) error {
		report.Markdown(w, s.Overview, s.comparison)
		return nil
	}},
	{name: "junit", extension: ".xml", file: func(w io.Writer, s subject) error { return export.JUnit(w, s.View) }},
	{name: "csv", extension: ".csv", flags: "status bom", file: func(w io.Writer, s subject) error { return s.CSV(w) }},
	{name: "jsonl", extension: ".jsonl", flags: "status", file: func(w io.Writer, s subject) error { return s.JSONL(w) }},
	{name: "swebench", dir: export.SWEBench},
	{name: "atif", dir: export.ATIF},
}

var statuses = []string{"passed", "failed", "error", "skipped"}

type reportFlags struct {
	format, output, baseline string
	statuses                 []string
	bom                      bool
}

func newReportCommand(p Process) *cobra.Command {
	var f reportFlags
	var names []string
	for _, format := range formats {
		names = append(names, format.name)
	}
	cmd := &cobra.Command{
		Use:   "report [RUN]",
		Short: "Write a run as a page, a summary, a table or another program's format",
		Long: `Write a run as a page, a summary, a table or another program's format.
RUN is a run directory, the latest by default. It need not have ended.`,
		Example: `  agentbatch report -o report.html
  agentbatch report --format markdown >> "$GITHUB_STEP_SUMMARY"
  agentbatch report runs/friday --status failed,error -o rejects.csv
  agentbatch report --format swebench -o predictions`,
		Args:              needs("at most one run", cobra.MaximumNArgs(1)),
		ValidArgsFunction: completeRun,
		RunE: func(cmd *cobra.Command, args []string) error {
			format, err := f.choose(cmd, names)
			if err != nil {
				return err
			}
			view, err := openRun(args)
			if err != nil {
				return err
			}
			defer view.Close()
			if view.Summary.Pending > 0 {
				zerolog.Ctx(cmd.Context()).Warn().Int("pending", view.Summary.Pending).Msg("the run has not ended, so some trials are missing")
			}
			if format.dir != nil {
				return f.writeDir(cmd.Context(), format, view)
			}
			return f.writeFile(cmd.Context(), p, format, view)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.format, "format", "", "the `format`: "+strings.Join(names, ", ")+" (default: by the output's name, or text)")
	flags.StringVarP(&f.output, "output", "o", "", "write to this `file`, or for swebench and atif this directory")
	flags.StringVar(&f.baseline, "baseline", "", "compare with this `run` (default: the one that the run was given)")
	flags.StringSliceVar(&f.statuses, "status", nil, "in csv and jsonl, keep only the trials with these `statuses`")
	flags.BoolVar(&f.bom, "bom", false, "begin a csv with a byte order mark, which Excel needs to read UTF-8")
	completeFlag(cmd, "format", names...)
	completeFlag(cmd, "status", statuses...)
	return cmd
}

func (f *reportFlags) choose(cmd *cobra.Command, names []string) (format, error) {
	extension := strings.ToLower(filepath.Ext(f.output))
	i := slices.IndexFunc(formats, func(one format) bool {
		return one.name == f.format || f.format == "" && (f.output == "" || extension != "" && one.extension == extension)
	})
	if i < 0 && f.format == "" {
		return format{}, fmt.Errorf("cannot tell the format from the name %s; add --format with one of: %s", f.output, strings.Join(names, ", "))
	} else if i < 0 {
		return format{}, errors.New("--format: " + spell.Unknown("format", f.format, names))
	}
	var faults []error
	for _, flag := range []string{"baseline", "status", "bom"} {
		if cmd.Flags().Changed(flag) && !strings.Contains(formats[i].flags, flag) {
			faults = append(faults, fmt.Errorf("--%s: format %s has no use for it", flag, formats[i].name))
		}
	}
	for _, status := range f.statuses {
		if !slices.Contains(statuses, status) {
			faults = append(faults, errors.New("--status: "+spell.Unknown("status", status, statuses)))
		}
	}
	if formats[i].dir != nil && f.output == "" {
		faults = append(faults, fmt.Errorf("format %s writes a directory; name it with -o", formats[i].name))
	}
	if name := filepath.Base(f.output); (name == manifest.JournalFile || name == manifest.ManifestFile) && manifest.HoldsRun(filepath.Dir(f.output)) {
		faults = append(faults, fmt.Errorf("%s is a run's own file; choose another name", f.output))
	}
	return formats[i], errors.Join(append(faults, refuseEmpty(cmd, "output", "baseline", "status"))...)
}

func (f *reportFlags) writeDir(ctx context.Context, format format, view *manifest.View) error {
	if err := os.MkdirAll(f.output, 0o700); err != nil {
		return err
	}
	written, err := format.dir(f.output, view)
	for _, id := range written.NotText {
		zerolog.Ctx(ctx).Warn().Str("trial", id).Msg("left out: its patch is not UTF-8, which JSON cannot hold")
	}
	if err == nil {
		zerolog.Ctx(ctx).Info().Str("out", f.output).Int("files", written.Files).Int("trials_left_out", written.LeftOut).Msg("written")
	}
	return err
}

func (f *reportFlags) writeFile(ctx context.Context, p Process, format format, view *manifest.View) (err error) {
	output, _ := os.Stat(f.output)
	for name := range view.Run.Inputs {
		if input, err := os.Stat(filepath.Join(filepath.Dir(view.Run.File), name)); err == nil && os.SameFile(input, output) {
			return fmt.Errorf("%s is one of the run's own inputs; choose another name", f.output)
		}
	}
	s := subject{Rows: export.Rows{View: view, BOM: f.bom}}
	for _, status := range f.statuses {
		s.Statuses = append(s.Statuses, manifest.Status(status))
	}
	if strings.Contains(format.flags, "baseline") {
		if s.comparison, err = f.compare(ctx, view); err != nil {
			return err
		}
	}
	out := p.Stdout
	if f.output != "" && f.output != "-" {
		_ = os.MkdirAll(filepath.Dir(f.output), 0o700) // opening the file tells what is wrong
		file, unopened := os.OpenFile(f.output, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if unopened != nil {
			return unopened
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		out = file
	}
	s.style = p.styleOf(out)
	buffered := bufio.NewWriterSize(out, 64<<10)
	return cmp.Or(format.file(buffered, s), buffered.Flush())
}

// compare passes over the run's own baseline if that has gone, since the gate's figures are in the run.
func (f *reportFlags) compare(ctx context.Context, view *manifest.View) (*compare.Comparison, error) {
	baseline := cmp.Or(f.baseline, view.Run.BaselinePath)
	if baseline == "" {
		return nil, nil
	}
	comparison, err := compare.Of(compare.Side{Run: baseline}, compare.Side{Run: view.Dir})
	if f.baseline != "" || err == nil && comparison.First.RunID == view.Run.Baseline {
		return comparison, err
	}
	zerolog.Ctx(ctx).Warn().Err(err).Str("baseline", baseline).Msg("the cases cannot be compared with the baseline; if it has moved, name it with --baseline")
	return nil, nil
}
