package check

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/itchyny/gojq"
)

const orderName = "_order"

// orderStrictly rewrites each a < b in a query as _order(a; b) < 0. In jq, null is less
// than any number and text is greater, so that ".score < 5" would hold with no score at all.
func orderStrictly(node reflect.Value) {
	switch node.Kind() {
	case reflect.Pointer:
		if node.IsNil() {
			return
		}
		orderStrictly(node.Elem())
		if q, is := reflect.TypeAssert[*gojq.Query](node); is && (q.Op == gojq.OpLt || q.Op == gojq.OpLe || q.Op == gojq.OpGt || q.Op == gojq.OpGe) {
			q.Left = &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: orderName, Args: []*gojq.Query{q.Left, q.Right}}}}
			q.Right = &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeNumber, Number: "0"}}
		}
	case reflect.Struct:
		for _, field := range node.Fields() {
			orderStrictly(field)
		}
	case reflect.Slice:
		for _, item := range node.Seq2() {
			orderStrictly(item)
		}
	default:
	}
}

// order compares values of one type. Beside a number, a table's text is read as one.
func order(_ any, pair []any) any {
	sides := [2]any(pair)
	for i, side := range sides {
		if text, is := side.(string); is && gojq.TypeOf(sides[1-i]) == "number" && decimal.MatchString(strings.TrimSpace(text)) {
			sides[i] = json.Number(strings.TrimSpace(text))
		}
	}
	if kind := gojq.TypeOf(sides[0]); kind == "null" || kind != gojq.TypeOf(sides[1]) {
		return fmt.Errorf("cannot order %s and %s", gojq.Preview(pair[0]), gojq.Preview(pair[1]))
	}
	return gojq.Compare(sides[0], sides[1])
}
