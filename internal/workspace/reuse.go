package workspace

import (
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/internal/tempdir"
)

// maxUsed bounds the disk that is spent on copies which may never be wanted again.
const maxUsed = 16

// used is a copy that a trial has finished with. To undo its changes costs far less than to copy a project again.
type used struct {
	source   Source
	loan     *tempdir.Loan
	pristine snapshot
	// left names what is still there of it.
	left map[string]bool
}

// shelve first takes out all that the trial has added, since that has its answer and its hidden tests.
func (r *Root) shelve(copied used) {
	var err error
	if copied.left, err = copied.undo(); err != nil {
		copied.loan.Return()
		return
	}
	r.mu.Lock()
	r.used = append(r.used, copied)
	excess := max(len(r.used)-maxUsed, 0)
	oldest := slices.Clone(r.used[:excess])
	r.used = slices.Delete(r.used, 0, excess)
	r.mu.Unlock()
	for _, copied := range oldest {
		copied.loan.Return()
	}
}

func (r *Root) unshelve(source Source) (copied used, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.used, func(u used) bool { return u.source == source })
	if found = i >= 0; found {
		copied, r.used = r.used[i], slices.Concat(r.used[:i], r.used[i+1:])
	}
	return copied, found
}

// undo removes all that is not exactly as it was copied, and returns the names of what is left.
func (u used) undo() (left map[string]bool, err error) {
	left = map[string]bool{}
	return left, walk(u.loan.Dir, nil, func(name string, entry fs.DirEntry) error {
		info, err := entry.Info()
		switch mode, wasDir := u.pristine.dirs[name]; {
		case err != nil || name == ".":
			return err
		case wasDir && mode == info.Mode(), !differ(u.pristine.infos[name], info):
			left[name] = true
			return nil
		}
		if err := reaper.RemoveAll(filepath.Join(u.loan.Dir, name)); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
}
