package suite

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/agentbatch/agentbatch/engine/check"
	"github.com/agentbatch/agentbatch/internal/tempdir"
	"github.com/agentbatch/agentbatch/providers"
)

// isolationSetting is an isolation as it is written. Nil is none.
type isolationSetting struct {
	providers.Isolation
	image, name *template
}

// isolationKeys are those that each type takes.
var isolationKeys = map[providers.IsolationType]string{
	"none":              "type",
	providers.Sandbox:   "type read write network",
	providers.Container: "type read write network image engine cli cpus memory name",
	providers.Screen:    "type name",
}

func (l *loader) isolation(n node) (*isolationSetting, bool) {
	i, before := &isolationSetting{}, len(l.faults)
	readType := func(n node) {
		i.Type, _ = oneOf("isolation", "none", providers.Sandbox, providers.Container, providers.Screen)(l, n)
	}
	if n.Kind != yaml.MappingNode {
		readType(n)
	} else {
		l.fields(n, map[string]func(node){
			"type":    readType,
			"read":    func(n node) { i.Mounts = slices.Concat(l.mounts(n, false), i.Mounts) },
			"write":   func(n node) { i.Mounts = slices.Concat(i.Mounts, l.mounts(n, true)) },
			"network": func(n node) { i.Network = l.network(n) },
			"image":   func(n node) { i.image, _ = l.template(n) },
			"name":    func(n node) { i.name, _ = l.template(n) },
			"engine":  func(n node) { i.Engine, _ = oneOf("engine", "docker", "podman")(l, n) },
			"cli": func(n node) {
				source, _ := oneOf("source", "host", "image")(l, n)
				i.ImageHasCLI = source == "image"
			},
			"cpus":   func(n node) { i.CPUs, _ = l.amount(n) },
			"memory": func(n node) { i.Memory = l.memory(n) },
		})
	}
	if len(l.faults) == before {
		l.checkIsolationKeys(i, n)
	}
	if i.Type == "none" {
		i = nil
	}
	return i, len(l.faults) == before
}

func (l *loader) checkIsolationKeys(i *isolationSetting, n node) {
	switch {
	case i.Type == "":
		l.fault(n.at(), `an isolation needs a "type": sandbox, docker or screen`)
		return
	case i.Type == providers.Container && i.image == nil:
		l.fault(n.at(), `isolation "docker" needs an "image", as in {type: docker, image: "python:3.13"}`)
	case i.Type == providers.Sandbox && i.Network != "" && i.Network != providers.NoNetwork:
		value, _ := n.field("network")
		l.mismatch(value, "true or false")
	}
	for at := 0; at < len(n.Content); at += 2 {
		if key := n.child(at); !slices.Contains(strings.Fields(isolationKeys[i.Type]), key.Value) {
			l.fault(key.at(), "isolation %q takes no %q", i.Type, key.Value)
		}
	}
}

// mounts reads paths, or a map from a place inside to a path. One that starts with ~ is in the home of whoever runs the agent.
func (l *loader) mounts(n node, writable bool) (all []providers.Mount) {
	add := func(at string, n node) {
		source := path.Clean(n.Value)
		if n.isNull() && n.Value == "~" {
			l.fault(n.at(), `YAML reads this as nothing; for your whole home, write "~"`)
		} else if source != "~" && !strings.HasPrefix(source, "~/") {
			source, _ = l.existing(n)
		}
		all = append(all, providers.Mount{Path: source, At: at, Writable: writable})
	}
	if n.Kind != yaml.MappingNode || n.isBareTemplate() {
		for _, item := range n.items() {
			add("", item)
		}
		return all
	}
	for place, source := range l.pairs(n) {
		if !path.IsAbs(place.Value) {
			l.mismatch(place, "an absolute path, at which the agent is to find it")
		}
		add(path.Clean(place.Value), source)
	}
	return all
}

func (l *loader) network(n node) string {
	switch name, _ := l.word(n); strings.ToLower(name) {
	case "host", "true", "yes", "on":
		return ""
	case providers.NoNetwork, "false", "no", "off":
		return providers.NoNetwork
	default:
		return name
	}
}

// memorySyntax takes the container engines' own units too, in which g is 1024 m.
var memorySyntax = regexp.MustCompile(`(?i)^(\d+(?:\.\d+)?) ?([MG])(i?B)?$`)

func (l *loader) memory(n node) int64 {
	const least, most = 6 << 20, 1 << 50
	if match := memorySyntax.FindStringSubmatch(n.Value); match != nil {
		number, _ := strconv.ParseFloat(match[1], 64)
		if bytes := number * sizeUnits[strings.ToLower(match[2]+cmp.Or(match[3], "ib"))]; bytes >= least && bytes <= most {
			return int64(bytes)
		}
	}
	l.mismatch(n, "a size such as 512MB or 4GB, of 6MiB or more")
	return 0
}

var imageName = regexp.MustCompile(`^\w[\w./:@+-]*$`)

func (l *loader) checkImages(s *settings) {
	if s.isolation == nil || s.isolation.image == nil {
		return
	}
	l.checkCases(s, s.isolation.image.at, func(vars string) string {
		if image := s.isolation.image.render(vars); !imageName.MatchString(image) {
			return fmt.Sprintf("%q is not the name of an image", image)
		}
		return ""
	})
}

// checkSight refuses a check that names a file which it will not see, since it might then pass as well as fail.
func (l *loader) checkSight(s *settings) {
	if !s.isolation.written().Confines() {
		return
	}
	for _, c := range s.checks {
		if c.command == nil {
			continue
		}
		for _, file := range c.command.render("{}", 0).SuiteFiles(l.suite.Dir) {
			isIn := func(dir string) bool { _, found := tempdir.Below(dir, file); return found }
			mounted := slices.ContainsFunc(s.isolation.Mounts, func(m providers.Mount) bool { return m.At == "" && isIn(m.Path) })
			if name, _ := filepath.Rel(l.suite.Dir, file); !check.IsScript(file) && !mounted && (s.cwd == nil || !isIn(resolvePath(l.suite.Dir, s.cwd.text))) {
				l.fault(c.at, `the isolation hides %s from this check; lay it in the workspace with "copy", or let the agent see it too with "read"`, name)
			}
		}
	}
}

func (i *isolationSetting) String() string {
	text, _ := json.Marshal(i.written()) // plain data
	return fmt.Sprint(string(text), i.templates())
}

func (i *isolationSetting) templates() []*template {
	if i == nil {
		return nil
	}
	return slices.DeleteFunc([]*template{i.image, i.name}, func(t *template) bool { return t == nil })
}

// written leaves the image's template as it is.
func (i *isolationSetting) written() *providers.Isolation {
	if i == nil {
		return nil
	}
	isolation := i.Isolation
	if i.image != nil {
		isolation.Image = i.image.text
	}
	return &isolation
}

func (i *isolationSetting) render(vars string) *providers.Isolation {
	isolation := i.written()
	if i != nil {
		isolation.Image, isolation.Name = i.image.render(vars), i.name.render(vars)
	}
	return isolation
}

// Images yields the image of each of the arm's cases, if it runs in containers.
func (a *Arm) Images() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, row := range a.Job.cases {
			if !a.Request.Isolation.Is(providers.Container) || !yield(a.settings.isolation.image.render(a.settings.varsFor(row))) {
				return
			}
		}
	}
}
