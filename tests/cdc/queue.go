package cdc

import (
	"context"
	"sync"
)

// queue is an unbounded queue with one consumer.
type queue[Item any] struct {
	mu     sync.Mutex
	items  []Item
	filled chan struct{}
}

func newQueue[Item any]() *queue[Item] { return &queue[Item]{filled: make(chan struct{}, 1)} }

func (q *queue[Item]) push(item Item) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.items = append(q.items, item)
	select {
	case q.filled <- struct{}{}:
	default:
	}
}

// pop waits for an item. It reports false once the context has ended.
func (q *queue[Item]) pop(ctx context.Context) (item Item, ok bool) {
	for ctx.Err() == nil {
		q.mu.Lock()
		if ok = len(q.items) > 0; ok {
			item, q.items = q.items[0], q.items[1:]
		}
		q.mu.Unlock()
		if ok {
			break
		}
		select {
		case <-q.filled:
		case <-ctx.Done():
		}
	}
	return item, ok
}

func (q *queue[Item]) each(ctx context.Context, handle func(Item)) {
	for item, ok := q.pop(ctx); ok; item, ok = q.pop(ctx) {
		handle(item)
	}
}

func (q *queue[Item]) takeAll() (items []Item) {
	q.mu.Lock()
	defer q.mu.Unlock()
	items, q.items = q.items, nil
	return items
}
