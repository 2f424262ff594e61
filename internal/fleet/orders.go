package fleet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sort"
	"strconv"
	"sync"

	"github.com/agentbatch/agentbatch/engine/manifest"
)

// maxCached is how many bytes of pages are held.
const maxCached = 32 << 20

// Orders reads what a [Shipper] has stored. It is safe for concurrent use.
type Orders struct {
	Shipment
	store manifest.Store

	mu     sync.Mutex
	pages  map[manifest.Digest][]byte
	cached int
}

// OpenOrders reads a shipment's list of pages.
func OpenOrders(store manifest.Store, shipment manifest.Digest) (*Orders, error) {
	list, err := Get[Shipment](store, shipment)
	if list == nil || err != nil {
		return nil, fmt.Errorf("the run's trials: %w", err)
	}
	return &Orders{Shipment: *list, store: store}, nil
}

// Order returns one that is the caller's to change.
func (o *Orders) Order(ordinal int) (order Order, err error) {
	var page []byte
	if after := sort.Search(len(o.Pages), func(i int) bool { return o.Pages[i].First > ordinal }); after > 0 {
		if page, err = o.page(o.Pages[after-1].Digest); err != nil {
			return order, err
		}
	}
	prefix := []byte(strconv.Itoa(ordinal) + " ")
	for line := range bytes.Lines(page) {
		if text, found := bytes.CutPrefix(line, prefix); found {
			return order, json.Unmarshal(text, &order)
		}
	}
	return order, fmt.Errorf("the run has no trial %d", ordinal)
}

func (o *Orders) page(digest manifest.Digest) (page []byte, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if page = o.pages[digest]; page != nil {
		return page, nil
	}
	if page, err = read(o.store, digest); err != nil {
		return nil, err
	}
	if o.cached += len(page); o.pages == nil || o.cached > maxCached {
		o.pages, o.cached = map[manifest.Digest][]byte{}, len(page)
	}
	o.pages[digest] = page
	return page, nil
}
