package temporal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"time"

	"gocloud.dev/blob"

	"github.com/agentbatch/agentbatch/internal/fleet"
)

// A worker is known by a card that it keeps fresh in the store. Temporal's own list of pollers covers one partition of a queue.
const (
	cardPeriod = 15 * time.Second
	cardLife   = 3 * cardPeriod
	// cardsKept is how long that of a worker which was killed stays.
	cardsKept = time.Hour
	idKey     = "workers/id"
)

func (c *Client) cardsPrefix() string {
	return "workers/" + url.QueryEscape(c.namespace+"."+c.stem) + "/"
}

// queue is the workflows' own. It is named after the store, whatever the address of that is here, so that a worker on another store gets no task.
func (c *Client) queue() string { return c.stem + "-" + c.storeID }

func (c *Client) readStoreID(ctx context.Context) error {
	id, err := c.store.bucket.ReadAll(ctx, idKey)
	if err != nil {
		return fmt.Errorf("read the store: %w", err)
	}
	c.storeID = string(id)
	return nil
}

// nameStore gives it an id unless it has one. Whether that has worked shows when the id is read.
func (c *Client) nameStore(ctx context.Context, id string) {
	if named, _ := c.store.bucket.Exists(ctx, idKey); !named {
		_ = c.store.bucket.WriteAll(ctx, idKey, []byte(id), &blob.WriterOptions{IfNotExist: true})
	}
}

// announce shows a worker's card until ctx is done. The error is for a store that is no longer the one it was.
func (c *Client) announce(ctx context.Context, offer fleet.Offer, ready func()) error {
	key := c.cardsPrefix() + url.Values{"crew": {offer.Crew}, "slots": {strconv.Itoa(offer.Slots)}, "name": {offer.Name}, "id": {rand.Text()[:8]}}.Encode()
	if err := c.store.bucket.WriteAll(ctx, key, []byte("\n"), nil); err != nil {
		return fmt.Errorf("write to the store: %w", err)
	}
	defer c.store.bucket.Delete(context.WithoutCancel(ctx), key) //nolint:errcheck // or else it grows old
	ready()
	for ticks := time.Tick(cardPeriod); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		c.nameStore(ctx, c.storeID) // in case a bucket's rules have removed it
		if id, err := c.store.bucket.ReadAll(ctx, idKey); err == nil && string(id) != c.storeID {
			return errors.New("the store has been replaced; start the worker again")
		}
		_ = c.store.bucket.WriteAll(ctx, key, []byte("\n"), nil) // the next may succeed
	}
}

// roster lists the crews by name. It goes by the store's own clock, as the newest card has it.
func (c *Client) roster(ctx context.Context) (crews []fleet.Crew, err error) {
	var newest time.Time
	var cards []*blob.ListObject
	for listing := c.store.bucket.List(&blob.ListOptions{Prefix: c.cardsPrefix()}); ; {
		card, err := listing.Next(ctx)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("list the workers in the store: %w", err)
		}
		if cards = append(cards, card); card.ModTime.After(newest) {
			newest = card.ModTime
		}
	}
	byName := map[string]fleet.Crew{}
	for _, card := range cards {
		if path.Ext(card.Key) == ".tmp" { // a directory has one that is being written
			continue
		}
		offer, _ := url.ParseQuery(path.Base(card.Key))
		switch slots, _ := strconv.Atoi(offer.Get("slots")); {
		case newest.Sub(card.ModTime) > cardsKept:
			_ = c.store.bucket.Delete(ctx, card.Key) // another may have
		case newest.Sub(card.ModTime) <= cardLife && slots > 0:
			crew := byName[offer.Get("crew")]
			crew.Name, crew.Workers, crew.Slots = offer.Get("crew"), append(crew.Workers, offer.Get("name")), crew.Slots+slots
			byName[crew.Name] = crew
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		crews = append(crews, byName[name])
	}
	return crews, nil
}
