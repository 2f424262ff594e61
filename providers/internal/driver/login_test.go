package driver

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestACopyOfALoginIsKeptInStep(t *testing.T) {
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	c := &loginCopy{root: root, name: "login", users: filepath.Join(t.TempDir(), "login")}
	for _, step := range []struct{ name, users, copied, wantUsers, wantCopied string }{
		{"at first", `1`, "", `1`, `1`},
		{"the CLI refreshes", "", `2`, `2`, `2`},
		{"another refreshes", `3`, "", `3`, `3`},
		{"both do", `4`, `5`, `4`, `4`},
		{"the CLI is still writing", "", `{"half`, `4`, `{"half`},
	} {
		if step.users != "" {
			err = os.WriteFile(c.users, []byte(step.users), 0o600)
		}
		if step.copied != "" {
			err = errors.Join(err, root.WriteFile(c.name, []byte(step.copied), 0o600))
		}
		err = errors.Join(err, c.reconcile())
		if users, _ := os.ReadFile(c.users); err != nil || string(users) != step.wantUsers || string(c.read()) != step.wantCopied {
			t.Fatalf("%s: the user has %s and the CLI %s: %v", step.name, users, c.read(), err)
		}
	}
}
