package opencode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/providers"
	"github.com/agentbatch/agentbatch/providers/internal/driver"
)

// logins are what a confined CLI gets of the user's database, which also holds all their sessions.
type logins struct {
	// database has the saved keys, and nothing else.
	database string
	keys     []string
	// uncopied are the vendors with a login by OAuth. To refresh a copy would end the user's own.
	uncopied []string
}

func readLogins(ctx context.Context, cli driver.CLI) (l logins, err error) {
	cli.Isolation = nil
	cli, dir, remove, err := cli.Aside()
	if err != nil {
		return l, err
	}
	defer remove()
	cli.Env = cli.Env.With(map[string]string{"OPENCODE_CONFIG_DIR": dir}) // with none of the user's plugins
	auth := func(args ...string) (string, error) {
		output, err := cli.Ask(ctx, slices.Concat([]string{"auth"}, args, []string{"--standalone"})...)
		if err == nil && !output.Exit.Is(0) {
			err = fmt.Errorf("opencode auth %s: %w", args[0], driver.ExitError(providers.KindSetup, output.Exit))
		}
		return output.Text, err
	}

	exported, err := auth("export")
	var copied []string
	for login := range gjson.Parse(exported).Values() {
		if login.Get("value.type").Str == "key" {
			copied, l.keys = append(copied, login.Raw), append(l.keys, login.Get("value.key").Str)
		} else if login.Get("active").Bool() {
			l.uncopied = append(l.uncopied, login.Get("integrationID").Str)
		}
	}
	if err != nil || len(copied) == 0 {
		return l, err
	}
	file, database := filepath.Join(dir, "logins.json"), filepath.Join(dir, "opencode.db")
	cli.Env = cli.Env.With(map[string]string{"OPENCODE_DB": database})
	if err = os.WriteFile(file, []byte(rawjson.Array(copied...)), 0o600); err == nil {
		_, err = auth("import", file)
	}
	content, unread := os.ReadFile(database)
	l.database = string(content)
	return l, cmp.Or(err, unread)
}

func (l logins) plan(plan *providers.Plan, turn driver.Turn, model string) error {
	if vendor, _, _ := strings.Cut(model, "/"); slices.Contains(l.uncopied, vendor) {
		return errors.New("OpenCode's login to " + vendor + " is by OAuth, in a database with all your sessions, so isolation cannot pass it on; log in with a key")
	}
	plan.Setenv("OPENCODE_DB", filepath.Join(turn.Scratch, "opencode.db"))
	if l.database != "" && !turn.Later {
		plan.Write(turn.Scratch, "opencode.db", l.database)
	}
	return nil
}

var (
	variables         = regexp.MustCompile(`_(?:API_KEY|BASE_URL)$|^(?:OPENCODE|AWS|AZURE|GOOGLE|VERTEX)_`)
	variableReference = regexp.MustCompile(`\{env:([^}]+)\}`)
)

// variables names those that the configuration reads.
func (u userConfig) variables() (named []string) {
	for _, match := range variableReference.FindAllStringSubmatch(u.carried.String(), -1) {
		named = append(named, match[1])
	}
	return named
}

// files are those that the configuration reads.
func (u userConfig) files(env providers.Env) (mounts []providers.Mount) {
	for _, match := range fileReference.FindAllStringSubmatch(u.carried.String(), -1) {
		if path := pathIn(match, env); driver.Exists(path) {
			mounts = append(mounts, providers.Mount{Path: path})
		}
	}
	return mounts
}
