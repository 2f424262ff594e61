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
)

func (c *Client) cardsPrefix() string {
	return "workers/" + url.QueryEscape(c.namespace+"."+c.queue) + "/"
}

// announce shows a worker's card until ctx is done.
func (c *Client) announce(ctx context.Context, offer fleet.Offer) (withdrawn <-chan struct{}, err error) {
	key := c.cardsPrefix() + url.Values{"crew": {offer.Crew}, "slots": {strconv.Itoa(offer.Slots)}, "name": {offer.Name}, "id": {rand.Text()[:8]}}.Encode()
	show := func() error { return c.store.bucket.WriteAll(ctx, key, []byte("\n"), nil) }
	if err := show(); err != nil {
		return nil, fmt.Errorf("write to the store: %w", err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ticks := time.Tick(cardPeriod); ctx.Err() == nil; {
			select {
			case <-ticks:
				_ = show() // the next may succeed
			case <-ctx.Done():
			}
		}
		_ = c.store.bucket.Delete(context.WithoutCancel(ctx), key) // or else it grows old
	}()
	return done, nil
}

// roster lists the crews by name. It goes by the store's own clock, as the newest card has it.
func (c *Client) roster(ctx context.Context) (crews []fleet.Crew, newest time.Time, err error) {
	var cards []*blob.ListObject
	for listing := c.store.bucket.List(&blob.ListOptions{Prefix: c.cardsPrefix()}); ; {
		card, err := listing.Next(ctx)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, newest, fmt.Errorf("list the workers in the store: %w", err)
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
	return crews, newest, nil
}
