package raftstore

import (
	"context"

	"github.com/hashicorp/raft"
)

// await bounds a call of the library, which can hang for as long as the disk does.
func await(ctx context.Context, call func() raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- call().Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// either returns a context that ends with a or with b.
func either(a, b context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(a)
	stop := context.AfterFunc(b, cancel)
	return ctx, func() { stop(); cancel() }
}
