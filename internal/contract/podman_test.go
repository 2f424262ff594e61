package contract

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/providers"
)

const testImage = "localhost/agentbatch-test"

var inContainer = &providers.Isolation{Type: providers.Container, Engine: "podman", Image: testImage}

// importImages makes two images of a few of this machine's programs, which no registry is needed for. Only the second has /other.
const importImages = `
programs=$(for name in sh bash cat cut curl env find grep head id ls mkdir rg seq setsid sleep tail touch tr uname wc; do echo /usr/bin/$name; done)
libraries=$(ldd $programs "$(command -v node)" | grep -o '/[^ :]*\.so[^ ]*' | sort -u)
mkdir -p root/usr/bin root/tmp root/etc
cp -L $programs root/usr/bin && ln -s usr/bin root/bin
cp -L --parents $libraries /lib/*/librt.so.1 /lib/*/libutil.so.1 root
tar -cC root . | podman import --quiet - ` + testImage + `
touch root/other && tar -cC root . | podman import --quiet - ` + testImage + `:other
`

// podmanEnv returns the environment of a podman with a store of its own, which goes with this process.
var podmanEnv = sync.OnceValues(func() ([]string, error) {
	dir, err := reaper.TempDir()
	if err != nil {
		return nil, err
	}
	var env []string
	for variable, content := range map[string]string{
		// These are for a machine with hybrid cgroups, low limits and no systemd.
		"CONTAINERS_CONF":         "[containers]\ndefault_ulimits = ['nofile=4096:4096', 'nproc=4096:4096']\n[engine]\nruntime = 'runc'\ncgroup_manager = 'cgroupfs'\nevents_logger = 'none'\n",
		"CONTAINERS_STORAGE_CONF": fmt.Sprintf("[storage]\ndriver = 'vfs'\ngraphroot = '%s/graph'\nrunroot = '%[1]s/run'\n", dir),
	} {
		path := filepath.Join(dir, variable)
		if env = append(env, variable+"="+path); os.WriteFile(path, []byte(content), 0o600) != nil {
			return nil, fmt.Errorf("cannot write %s", path)
		}
	}
	cmd := exec.Command("sh", "-ec", importImages)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, output)
	}
	return env, nil
})

// engineFor returns the variables that an isolation needs.
func engineFor(t *testing.T, isolation *providers.Isolation) []string {
	t.Helper()
	if !isolation.Is(providers.Container) {
		return nil
	}
	pathWithCLIs(t)
	env, err := podmanEnv()
	must(t, err)
	return env
}
