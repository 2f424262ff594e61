package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/internal/reaper"
	"github.com/agentbatch/agentbatch/internal/workspace"
)

// Merge joins all the shards of a run into the run that one machine would have written, in dir. It leaves them as they are.
func Merge(dir string, shards ...string) (*Overview, error) {
	var views []*View
	for _, shard := range shards {
		view, err := Open(shard)
		if err != nil {
			return nil, err
		}
		defer view.Close()
		views = append(views, view)
	}
	if len(views) == 0 {
		return nil, errors.New("there is no shard to merge")
	} else if err := checkShards(views); err != nil {
		return nil, err
	}
	journal, err := OpenJournal(dir)
	if err != nil {
		return nil, err
	}
	defer journal.Close() //nolint:errcheck // it is synced by then
	if HoldsRun(dir) {
		return nil, fmt.Errorf("%s %w", dir, ErrExists)
	}

	plan, ended := joinPlans(views)
	err = journal.Begin(plan, nil)
	for _, view := range views {
		if err == nil {
			err = journal.takeIn(view)
		}
	}
	if err = cmp.Or(err, journal.End(ended)); err != nil {
		return nil, errors.Join(err, journal.file.Truncate(0)) // half a run would be refused as the place for another try
	}
	return Build(dir)
}

func joinPlans(views []*View) (plan Plan, ended time.Time) {
	plan = views[0].plan
	plan.Owner, plan.Run.Shard = 0, nil
	for i, view := range views {
		if view.Run.EndedAt.After(ended) {
			ended = *view.Run.EndedAt
		}
		if i == 0 {
			continue
		}
		if view.Run.StartedAt.Before(plan.Run.StartedAt) {
			plan.Run.ID, plan.Run.StartedAt = view.Run.ID, view.Run.StartedAt
		}
		plan.Run.Invocations, plan.Run.OutOfDate = max(plan.Run.Invocations, view.Run.Invocations), plan.Run.OutOfDate+view.Run.OutOfDate
		for i, arm := range view.plan.Arms {
			plan.Arms[i].Trials += arm.Trials
		}
		for label, program := range view.Run.Providers {
			plan.Run.Providers[label] = plan.Run.Providers[label].Beside(program)
		}
	}
	return plan, ended
}

// takeIn copies the results that stand in a shard, with their digests and their files.
func (j *Journal) takeIn(shard *View) error {
	ordinals := map[int64]int{}
	for ordinal, span := range shard.spans {
		if span.Length > 0 {
			ordinals[span.Offset] = ordinal
		}
	}
	var copied bytes.Buffer
	_, err := scan(shard.journal, func(l line) error {
		if !l.is(resultEntry) {
			return nil
		}
		span, head := l.result()
		ordinal, stands := ordinals[span.Offset]
		if !stands {
			return nil
		}
		result := l.text[len(head):][:span.Length]
		copied.Reset()
		fmt.Fprintf(&copied, `{"type":"result","ordinal":%d,"digest":%q,"grade_digest":%q,"result":%s`,
			ordinal, gjson.GetBytes(head, "digest").Str, gjson.GetBytes(head, "grade_digest").Str, result)
		return cmp.Or(j.write(&copied), j.copyFiles(shard.Dir, result))
	})
	if damage, ok := errors.AsType[*DamageError](err); ok { // the line is sound, since it has just been read
		return fmt.Errorf("%s: %w", shard.Dir, damage.Err)
	}
	return err
}

func (j *Journal) copyFiles(shard string, result []byte) error {
	fields := gjson.GetManyBytes(result, "workspace", "patch", "attempts.#.transcript")
	for _, digest := range slices.Concat(fields[1].Array(), fields[2].Array()) {
		if err := Copy(StoreOf(j.Dir), StoreOf(shard), Digest(digest.Str)); err != nil {
			return err
		}
	}
	kept := filepath.FromSlash(fields[0].Str)
	if _, err := os.Lstat(filepath.Join(shard, kept)); !filepath.IsLocal(kept) || filepath.Dir(kept) != KeptDir || errors.Is(err, fs.ErrNotExist) { // it is the user's to delete
		return nil
	}
	return cmp.Or(reaper.RemoveAll(filepath.Join(j.Dir, kept)), workspace.Copy(filepath.Join(shard, kept), filepath.Join(j.Dir, kept)))
}
