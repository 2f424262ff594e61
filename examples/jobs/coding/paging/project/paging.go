// Package paging splits a list into pages.
package paging

// Pages returns how many pages it takes to show all the items.
func Pages(items, perPage int) int {
	return items / perPage
}
