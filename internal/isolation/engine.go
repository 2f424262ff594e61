package isolation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentbatch/agentbatch/providers"
)

// engine is Docker or Podman.
type engine struct {
	path string
	// env is the caller's own, and not the job's.
	env providers.Env
	// user is who, in a container, makes files that belong to us.
	user string
}

// engines holds those that have answered, by name and environment.
var engines sync.Map

var rootless = regexp.MustCompile(`"rootless":\s*true|name=rootless`)

// findEngine returns the one that is named, or else the first that answers.
func findEngine(ctx context.Context, name string, env providers.Env) (engine, error) {
	key := fmt.Sprint(name, env.Inherited)
	if known, found := engines.Load(key); found {
		return known.(engine), nil
	}
	candidates := []string{"docker", "podman"}
	if name != "" {
		candidates = []string{name}
	}
	e := engine{env: providers.Env{Inherited: env.Inherited}, user: fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())}
	var faults []string
	for _, candidate := range candidates {
		var about string
		var err error
		if e.path, err = e.env.LookPath(candidate); err == nil {
			about, err = e.ask(ctx, "info", "--format={{json .}}")
		}
		if err != nil {
			faults = append(faults, err.Error())
			continue
		}
		if rootless.MatchString(about) {
			e.user = "0:0"
		}
		engines.Store(key, e)
		return e, nil
	}
	e.path = candidates[0]
	return e, fmt.Errorf(`isolation "docker" needs a container engine: %s`, strings.Join(faults, "; "))
}

// ask does not go through a launcher, since a rootless engine may start a helper that is meant to stay.
func (e engine) ask(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, e.path, args...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = e.env.Pairs(), &stderr, time.Second
	output, err := cmd.Output()
	complaint := strings.Join(strings.Fields(stderr.String()), " ")
	// Some releases of Docker's client succeed with no daemon to ask.
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) || strings.Contains(string(output), `"ServerErrors":["`) {
		return "", fmt.Errorf("%s %s: %s", filepath.Base(e.path), args[0], cmp.Or(complaint, fmt.Sprint(err)))
	}
	return string(output), nil
}

// CheckImages makes sure that the isolation's engine has the images. It pulls none.
func CheckImages(ctx context.Context, isolation *providers.Isolation, env providers.Env, images []string) error {
	e, err := findEngine(ctx, isolation.Engine, env)
	if err != nil {
		return err
	}
	const perCommand = 200
	for some := range slices.Chunk(images, perCommand) {
		if _, err := e.ask(ctx, append([]string{"image", "inspect", "--format={{.Id}}", "--"}, some...)...); err != nil {
			return fmt.Errorf("an image is missing; pull or build it first: %w", err)
		}
	}
	return nil
}
