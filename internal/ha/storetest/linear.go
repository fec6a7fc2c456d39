package storetest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"smd/internal/ha"
)

// operation is a read, or a compare-and-swap, of one register. Every value is written once.
type operation struct {
	key      string
	swap     bool
	old, new string
}

type result struct {
	value    string
	conflict bool
	unknown  bool
}

var registers = porcupine.NondeterministicModel{
	Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
		byKey := map[string][]porcupine.Operation{}
		for _, op := range history {
			in, _ := op.Input.(operation)
			byKey[in.key] = append(byKey[in.key], op)
		}
		for _, part := range byKey {
			parts = append(parts, part)
		}
		return parts
	},
	Init: func() []any { return []any{""} },
	Step: func(state, input, output any) []any {
		in, _ := input.(operation)
		out, _ := output.(result)
		switch matches := state == in.old; {
		case !in.swap && state == out.value, in.swap && !matches && (out.conflict || out.unknown):
			return []any{state}
		case in.swap && matches && out.unknown:
			return []any{state, in.new}
		case in.swap && matches && !out.conflict:
			return []any{in.new}
		}
		return nil
	},
}

type history struct {
	began time.Time
	swaps atomic.Int64 // that succeeded
	mu    sync.Mutex
	ops   []porcupine.Operation
}

func (h *history) record(in operation, out result, called time.Duration) {
	returned := int64(time.Since(h.began))
	if out.unknown {
		returned = math.MaxInt64
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ops = append(h.ops, porcupine.Operation{Input: in, Output: out, Call: int64(called), Return: returned})
}

// client reads and swaps until ctx ends. Readers alone keep asking a deposed leader, where writers would be stuck.
func (h *history) client(ctx context.Context, s ha.Store, id int, writes bool) {
	for i := 0; ctx.Err() == nil; i++ {
		key := fmt.Sprintf("x/%d", rand.N(3))
		call, cancel := context.WithTimeout(ctx, 3*time.Second)
		called := time.Since(h.began)
		e, _, err := s.Get(call, key)
		if err == nil {
			h.record(operation{key: key}, result{value: string(e.Value)}, called)
		}
		if err == nil && writes {
			in := operation{key: key, swap: true, old: string(e.Value), new: fmt.Sprintf("%d.%d", id, i)}
			called = time.Since(h.began)
			_, err = s.Commit(call, ha.Txn{If: []ha.Cond{{Key: key, Rev: e.Rev}}, Then: []ha.Op{{Key: key, Value: []byte(in.new)}}})
			if conflict := errors.Is(err, ha.ErrConflict); !errors.Is(err, ha.ErrUnavailable) {
				h.record(in, result{conflict: conflict, unknown: err != nil && !conflict}, called)
			}
			if err == nil {
				h.swaps.Add(1)
			}
		}
		cancel()
		time.Sleep(2 * time.Millisecond)
	}
}

func linearizability(t *testing.T, c Cluster) {
	h := &history{began: time.Now()}
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for i := range 9 {
		clients.Go(func() { h.client(ctx, c.Stores()[i%3], i, i < 6) })
	}
	progress := func() {
		goal := h.swaps.Load() + 15
		Eventually(t, "writes go through", func() bool { return h.swaps.Load() >= goal })
	}
	for _, offset := range []int{0, 0, 1, 0} { // the leader, but for once
		progress()
		heal := c.Isolate(t, (c.Leader(t)+offset)%3)
		progress()
		heal()
	}
	progress()
	stop()
	clients.Wait()
	if verdict := porcupine.CheckOperationsTimeout(registers.ToModel(), h.ops, Patience); verdict != porcupine.Ok {
		t.Fatalf("a history of %d operations is not linearizable: %s", len(h.ops), verdict)
	}
	t.Logf("%d operations, %d swaps", len(h.ops), h.swaps.Load())
}
