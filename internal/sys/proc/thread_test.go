package proc

import (
	"os"
	"runtime"
	"syscall"
	"testing"
)

// A goroutine that ends while locked takes its thread with it.
func onShortLivedThread(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		f()
	}()
	<-done
}

// The kernel sends the parent-death signal when the thread that forked a child ends.
func TestTreesOutliveTheThreadsThatAskedForThem(t *testing.T) {
	s, err := NewSupervisor(Scope{})
	if err != nil {
		t.Fatal(err)
	}
	go s.Serve(t.Context())
	var trees []*Tree
	for range 10 {
		var tree *Tree
		onShortLivedThread(func() {
			tree, err = s.Start(t.Context(), Command{Args: []string{"/bin/sleep", "60"}, Stdout: os.Stdout, Stderr: os.Stderr})
		})
		if err != nil {
			t.Fatal(err)
		}
		trees = append(trees, tree)
	}
	for range 500 {
		onShortLivedThread(runtime.Gosched)
	}
	for _, tree := range trees {
		tree.Signal(syscall.SIGTERM)
		<-tree.Exited()
		if syscall.WaitStatus(tree.Status()).Signal() != syscall.SIGTERM {
			t.Errorf("a child did not live to be stopped: it %s", tree.Status())
		}
	}
}
