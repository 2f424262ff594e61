package report

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"maps"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/compare"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

var (
	//go:embed page/page.html
	pageMarkup string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/data.js
	dataScript string
	//go:embed page/summary.js
	summaryScript string
	//go:embed page/plot.js
	plotScript string
	//go:embed page/trial.js
	trialScript string
	//go:embed page/grid.js
	gridScript string
)

const (
	trialsPerChunk = 50
	maxPreview     = 120
	maxFlipsInPage = 200
)

// index is all that the page needs to open. The trials follow it in compressed chunks, which are read when they are wanted.
type index struct {
	Run        manifest.Run `json:"run"`
	Verdict    string       `json:"verdict"`
	GateMet    bool         `json:"gate_met"`
	Groups     []pageGroup  `json:"groups"`
	Baseline   string       `json:"baseline,omitempty"`
	Comparison []pairing    `json:"comparison"`
	Cases      []*pageCase  `json:"cases"`
	ChunkSize  int          `json:"chunk_size"`
}

type pageGroup struct {
	*manifest.Group
	// Figures are its cells in the other reports, by title.
	Figures map[string]string `json:"figures"`
	Notes   []string          `json:"notes"`
}

type pageCase struct {
	Job     string `json:"job"`
	ID      string `json:"id"`
	Preview string `json:"preview"`
	// Cells are in the order of the trials.
	Cells []*pageCell `json:"cells"`
}

type pageCell struct {
	Provider string `json:"provider"`
	// Statuses has the first letter of each repeat's.
	Statuses string `json:"statuses"`
}

// HTML writes a page that needs no other file and no network. The comparison may be nil.
func HTML(w io.Writer, view *manifest.View, comparison *compare.Comparison) error {
	all, err := indexOf(view, comparison)
	if err != nil {
		return err
	}
	data, err := json.Marshal(all) // with < escaped, so that it cannot end its element
	if err != nil {
		return err
	}
	script := strings.Join([]string{`"use strict";`, dataScript, summaryScript, plotScript, trialScript, gridScript}, "\n")
	_, err = strings.NewReplacer(
		"{{title}}", html.EscapeString(terminal.Line(view.Run.Suite)), "{{data}}", string(terminal.JSON(data)),
		"{{style}}", pageStyle, "{{style hash}}", hash(pageStyle), "{{script}}", script, "{{script hash}}", hash(script),
	).WriteString(w, pageMarkup)
	return cmp.Or(err, writeChunks(w, view))
}

// hash names the page's own code in its security policy, so that no other can run.
func hash(code string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(code, "\r\n", "\n")))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

func indexOf(view *manifest.View, comparison *compare.Comparison) (*index, error) {
	all := &index{
		Run: view.Run, Verdict: verdict(view.Overview), GateMet: view.Summary.GateMet(),
		Comparison: pairings(comparison), Cases: []*pageCase{}, ChunkSize: trialsPerChunk,
	}
	all.Run.Inputs, all.Run.File, all.Run.BaselinePath = nil, "", "" // a page is for sharing, and has no need of this machine's paths
	all.Run.Providers = maps.Clone(all.Run.Providers)
	for label, program := range all.Run.Providers {
		all.Run.Providers[label] = manifest.Program{Use: program.Use, Version: program.Version}
	}
	if comparison != nil {
		all.Baseline = comparison.First.RunID
	}
	for _, pair := range all.Comparison {
		pair.Flipped = pair.Flipped[:min(len(pair.Flipped), maxFlipsInPage)]
	}
	shown := columns(view.Summary.Groups)
	for _, group := range view.Summary.Groups {
		figures := map[string]string{}
		for _, c := range shown {
			figures[c.title] = c.of(group)
		}
		all.Groups = append(all.Groups, pageGroup{group, figures, notes(group)})
	}

	row, cell := &pageCase{}, &pageCell{}
	return all, view.EachJSON(func(result []byte) error {
		field := func(key string) gjson.Result { return gjson.GetBytes(result, key) }
		if job, id := field("job").Str, field("case").Str; job != row.Job || id != row.ID {
			row, cell = &pageCase{Job: job, ID: id, Preview: preview(id, field("vars"), field("prompt").Str)}, &pageCell{}
			all.Cases = append(all.Cases, row)
		}
		if provider := field("provider").Str; provider != cell.Provider {
			cell = &pageCell{Provider: provider}
			row.Cells = append(row.Cells, cell)
		}
		cell.Statuses += fmt.Sprintf("%.1s", field("status").Str)
		return nil
	})
}

// preview tells a case from the others, since its id may be only a number or a digest.
func preview(id string, vars gjson.Result, prompt string) string {
	var values []string
	for value := range vars.Values() {
		if text := value.String(); text != id && text != "" {
			values = append(values, terminal.Shorten(text, maxPreview))
		}
	}
	return strings.Clone(terminal.Shorten(cmp.Or(strings.Join(values, " · "), prompt), maxPreview))
}

func writeChunks(w io.Writer, view *manifest.View) error {
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
	count, limit := 0, textLimit(view.Summary.Total)
	flush := func() error {
		err := packer.Close()
		_, unwritten := fmt.Fprintf(w, "<script type=\"text/plain\" id=\"chunk-%d\">%s</script>\n", (count-1)/trialsPerChunk, base64.StdEncoding.EncodeToString(packed.Bytes()))
		packed.Reset()
		packer.Reset(&packed)
		return errors.Join(err, unwritten)
	}
	err := view.Each(func(result *manifest.Result) error {
		err := json.NewEncoder(packer).Encode(detailOf(view, result, limit))
		if count++; err == nil && count%trialsPerChunk == 0 {
			err = flush()
		}
		return err
	})
	if err == nil && count%trialsPerChunk != 0 {
		err = flush()
	}
	return err
}
