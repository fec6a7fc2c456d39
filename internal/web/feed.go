package web

import (
	"encoding/json"
	"net/http"
	"strconv"
	"sync"
	"time"

	"smd/internal/status"
)

const (
	// frameTime is the least time between two frames, however many pages are open.
	frameTime = 200 * time.Millisecond
	// heartbeat is the longest that a page waits for an answer while the daemon lives.
	heartbeat = 2 * time.Second
)

// A feed serves /status.json. With ?after=FRAME it first waits for a change.
type feed struct {
	source Source
	mu     sync.Mutex
	last   frame
}

type frame struct {
	id      string
	body    []byte
	made    time.Time
	changed <-chan struct{}
}

func (f *feed) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	current, err := f.frame()
	if err == nil && r.URL.Query().Get("after") == current.id {
		select {
		case <-current.changed:
			time.Sleep(frameTime - time.Since(current.made))
		case <-time.After(heartbeat - time.Since(current.made)):
		case <-r.Context().Done():
			return
		}
		current, err = f.frame()
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(current.body) // the page has gone
}

func (f *feed) frame() (frame, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	life := heartbeat
	select {
	case <-f.last.changed:
		life = frameTime
	default:
	}
	if time.Since(f.last.made) < life {
		return f.last, nil
	}
	next := frame{changed: f.source.Changed(), made: time.Now()}
	next.id = strconv.FormatInt(next.made.UnixNano(), 36)
	v := publicView(f.source.Glance(), status.InOrder(f.source.History()), f.source.Jobs())
	v.Frame = next.id
	v.Now = next.made
	body, err := json.Marshal(v)
	if err != nil {
		return frame{}, err
	}
	next.body = body
	f.last = next
	return next, nil
}
