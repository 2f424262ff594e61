// Package spans works with ranges of numbers.
package spans

// Span runs from Start to End, both included.
type Span struct{ Start, End int }

// Merge joins the spans that overlap. They must be sorted by Start.
func Merge(spans []Span) (merged []Span) {
	for _, span := range spans {
		if last := len(merged) - 1; last >= 0 && span.Start <= merged[last].End {
			merged[last].End = span.End
		} else {
			merged = append(merged, span)
		}
	}
	return merged
}
