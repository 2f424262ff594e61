package providers

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Env is a child's environment. It is kept as changes to an inherited one, so
// that a dry run can show them, and a key the user set can be told from a stray one.
type Env struct {
	// Inherited holds NAME=VALUE pairs.
	Inherited []string
	// Unset is removed from Inherited, and then Set is added.
	Unset []string
	Set   map[string]string
}

// Lookup returns a variable as the child will see it.
func (e Env) Lookup(name string) (string, bool) {
	if value, ok := e.Set[name]; ok {
		return value, true
	}
	if slices.Contains(e.Unset, name) {
		return "", false
	}
	for _, pair := range slices.Backward(e.Inherited) {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value, true
		}
	}
	return "", false
}

// Get returns a variable, or "" if it is not set.
func (e Env) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

// With returns the environment with variables set.
func (e Env) With(variables map[string]string) Env {
	set := make(map[string]string, len(e.Set)+len(variables))
	maps.Copy(set, e.Set)
	maps.Copy(set, variables)
	e.Set = set
	return e
}

// Without returns the environment with variables removed.
func (e Env) Without(names ...string) Env {
	present := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, ok := e.Lookup(name)
		return !ok
	})
	e = e.With(nil)
	for _, name := range present {
		delete(e.Set, name)
	}
	e.Unset = slices.Concat(e.Unset, present)
	return e
}

// Pairs returns the environment as NAME=VALUE pairs.
func (e Env) Pairs() []string {
	pairs := make([]string, 0, len(e.Inherited)+len(e.Set))
	for _, pair := range e.Inherited {
		name, _, _ := strings.Cut(pair, "=")
		if _, replaced := e.Set[name]; !replaced && !slices.Contains(e.Unset, name) {
			pairs = append(pairs, pair)
		}
	}
	for name, value := range e.Set {
		pairs = append(pairs, name+"="+value)
	}
	return pairs
}

// Home returns the child's home directory.
func (e Env) Home() string { return cmp.Or(e.Get("HOME"), e.Get("USERPROFILE")) }

// LookPath finds a program as the child's own PATH would, and then in moreDirs.
func (e Env) LookPath(program string, moreDirs ...string) (string, error) {
	if filepath.Base(program) != program {
		path, err := exec.LookPath(program)
		if err == nil {
			return filepath.Abs(path)
		}
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		return "", fmt.Errorf("cannot run %s: %w", program, err)
	}
	for _, dir := range append(filepath.SplitList(cmp.Or(e.Get("PATH"), e.Get("Path"))), moreDirs...) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is %w", program, ErrNotInstalled)
}

// ErrNotInstalled is the error for a program that cannot be found.
var ErrNotInstalled = errors.New("not on PATH")

// WithDefaults returns the environment with variables from a CLI's own
// configuration, which beat inherited ones but not what the caller set or removed.
func (e Env) WithDefaults(variables map[string]string) Env {
	variables = maps.Clone(variables)
	maps.DeleteFunc(variables, func(name, _ string) bool {
		_, chosen := e.Set[name]
		return chosen || slices.Contains(e.Unset, name)
	})
	return e.With(variables)
}
