package driver

import (
	"bufio"
	"io"
	"iter"
	"math"
	"os"

	"github.com/tidwall/gjson"
)

// Appended yields the whole lines of JSON that a CLI has added to a file since offset, which it moves past each that is taken.
func Appended(path string, offset *int64) iter.Seq[gjson.Result] {
	return func(yield func(gjson.Result) bool) {
		file, err := os.Open(path)
		if err != nil {
			return
		}
		defer file.Close()
		for lines := bufio.NewReader(io.NewSectionReader(file, *offset, math.MaxInt64-*offset)); ; {
			text, err := lines.ReadString('\n')
			if err != nil || !yield(gjson.Parse(text)) {
				return
			}
			*offset += int64(len(text))
		}
	}
}
