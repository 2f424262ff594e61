package export

import (
	"cmp"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/agentbatch/agentbatch/engine/manifest"
)

type prediction struct {
	InstanceID string `json:"instance_id"`
	Model      string `json:"model_name_or_path"`
	Patch      string `json:"model_patch"`
}

// Written is what an export to a directory came to.
type Written struct {
	Files int
	// LeftOut counts the trials that the format has no true way to hold.
	LeftOut int
	// NotText names those of them whose patch is in another encoding.
	NotText []string
}

// SWEBench writes a file of predictions for each job, provider and repeat. It leaves out
// the trials that measured nothing, since an empty patch would be scored as a wrong one.
func SWEBench(dir string, view *manifest.View) (written Written, err error) {
	names, paths := fileNames{}, map[[3]string]string{}
	err = view.Each(func(r *manifest.Result) error {
		patch, err := view.Patch(r, math.MaxInt64)
		isText := utf8.ValidString(patch)
		patchKnown := isText && r.Changed != nil && (len(r.Changed) == 0) == (patch == "")
		if !isText {
			written.NotText = append(written.NotText, r.ID)
		}
		if err != nil || !patchKnown || r.Status != manifest.Failed && !r.HasAnswer() {
			written.LeftOut++
			return err
		}
		// The harness makes a directory and a container of the model's name.
		line, err := jsonLine(prediction{cmp.Or(gjson.GetBytes(r.Vars, "instance_id").Str, r.Case), unsafeInName.ReplaceAllString(r.Provider, "_"), patch})
		if err != nil {
			return err
		}
		key, mode := [3]string{r.Job, r.Provider, strconv.Itoa(r.Repeat)}, os.O_APPEND
		if paths[key] == "" {
			paths[key], mode = filepath.Join(dir, names.next(key[0], key[1], key[2])+".jsonl"), os.O_TRUNC
		}
		file, err := os.OpenFile(paths[key], os.O_WRONLY|os.O_CREATE|mode, 0o600)
		if err != nil {
			return err
		}
		_, err = file.Write(line)
		return errors.Join(err, file.Close())
	})
	if written.Files = len(paths); err == nil && written.Files == 0 && len(written.NotText) > 0 {
		err = errors.New("no patch of this run is UTF-8")
	} else if err == nil && written.Files == 0 {
		err = errors.New(`no trial of this run has a patch to export; an agent makes one in a "workspace"`)
	}
	return written, err
}
