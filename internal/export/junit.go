package export

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/agentbatch/agentbatch/engine/manifest"
	"github.com/agentbatch/agentbatch/internal/terminal"
)

// maxJUnitText keeps a test case within what CI servers show, in characters.
const maxJUnitText = 10_000

type testCase struct {
	XMLName   xml.Name `xml:"testcase"`
	ClassName string   `xml:"classname,attr"`
	Name      string   `xml:"name,attr"`
	Time      string   `xml:"time,attr"`
	Failure   *problem `xml:"failure"`
	Error     *problem `xml:"error"`
	Skipped   *problem `xml:"skipped"`
	Output    string   `xml:"system-out,omitempty"`
}

type problem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Detail  string `xml:",chardata"`
}

// totals are those of a test suite.
type totals struct {
	manifest.Counts
	milliseconds int64
}

func (t *totals) add(group *manifest.Group) {
	t.Total, t.Failed, t.Errored = t.Total+group.Total-group.Pending, t.Failed+group.Failed, t.Errored+group.Errored
	t.Skipped, t.milliseconds = t.Skipped+group.Skipped, t.milliseconds+group.DurationMS
}

func (t totals) element(kind, name string) xml.StartElement {
	start := xml.StartElement{Name: xml.Name{Local: kind}}
	for _, pair := range [][2]string{
		{"name", printable(name)},
		{"tests", strconv.Itoa(t.Total)},
		{"failures", strconv.Itoa(t.Failed)},
		{"errors", strconv.Itoa(t.Errored)},
		{"skipped", strconv.Itoa(t.Skipped)},
		{"time", seconds(t.milliseconds)},
	} {
		start.Attr = append(start.Attr, xml.Attr{Name: xml.Name{Local: pair[0]}, Value: pair[1]})
	}
	return start
}

func seconds(milliseconds int64) string {
	return strconv.FormatFloat(float64(milliseconds)/1000, 'f', 3, 64)
}

// JUnit writes a test suite for each job, and a test case for each trial.
func JUnit(w io.Writer, view *manifest.View) error {
	whole, byJob := totals{}, map[string]*totals{}
	for _, group := range view.Summary.Groups {
		if group.Job != "" {
			byJob[group.Job] = cmp.Or(byJob[group.Job], &totals{})
			byJob[group.Job].add(group)
			whole.add(group)
		}
	}
	// A CI server takes skipped tests for a success, and cannot see those that are missing.
	unrun := view.Summary.Pending + view.Summary.Skipped
	whole.Total, whole.Errored = whole.Total+min(unrun, 1), whole.Errored+min(unrun, 1)

	_, err := io.WriteString(w, xml.Header)
	encoder, root, job := xml.NewEncoder(w), whole.element("testsuites", view.Run.Suite), ""
	encoder.Indent("", "  ")
	enter := func(name string, t totals) (err error) {
		if job != "" {
			err = encoder.EncodeToken(t.element("testsuite", "").End())
		}
		if job = name; name != "" {
			err = cmp.Or(err, encoder.EncodeToken(t.element("testsuite", name)))
		}
		return err
	}
	err = errors.Join(err, encoder.EncodeToken(root), view.Each(func(r *manifest.Result) (err error) {
		if r.Job != job {
			err = enter(r.Job, *byJob[r.Job])
		}
		return cmp.Or(err, encoder.Encode(testCaseOf(r)))
	}))
	if unrun > 0 {
		err = errors.Join(err, enter("agentbatch", totals{Counts: manifest.Counts{Total: 1, Errored: 1}}), encoder.Encode(testCase{
			ClassName: "agentbatch", Name: "every trial ran", Time: seconds(0), Error: &problem{Message: terminal.Count(unrun, "trial") + " did not run"},
		}))
	}
	err = errors.Join(err, enter("", totals{}), encoder.EncodeToken(root.End()), encoder.Close())
	fmt.Fprintln(w)
	return err
}

func testCaseOf(r *manifest.Result) testCase {
	fit := func(text string) string { return printable(terminal.Shorten(text, maxJUnitText)) }
	c := testCase{ClassName: fit(r.Job + "." + r.Provider), Name: fit(r.ID), Time: seconds(*cmp.Or(r.DurationMS, new(int64)))}
	if r.Reason == nil {
		return c
	}
	message, _, _ := strings.Cut(r.Reason.Message, "\n")
	found := &problem{fit(message), string(r.Reason.Kind), fit(r.Reason.Message)}
	switch r.Status {
	case manifest.Failed:
		c.Failure = found
	case manifest.Skipped:
		c.Skipped = &problem{Message: found.Message}
	default:
		c.Error = found
	}
	c.Output = fit(*cmp.Or(r.Text, new(string)))
	return c
}
