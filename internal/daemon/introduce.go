package daemon

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"net"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"smd/internal/engine"
	"smd/internal/ha/peer"
	"smd/internal/swact"
	"smd/internal/sys/clock"
)

const (
	// introChannel carries one line of JSON each way: the caller's introduction, and the answer.
	// An smd that does not know the channel refuses the connection, and counts as silent.
	introChannel = "introduce"
	// maxIntro has room for a lineage that awaits every controller.
	maxIntro = 32 << 10
	// introTimeout bounds one exchange, and introRedial follows one that failed.
	introTimeout = 3 * time.Second
	introRedial  = 500 * time.Millisecond
)

// clusterID is all that an ID may hold, since a peer's ID is shown to the operator.
var clusterID = regexp.MustCompile(`^[0-9a-z]{0,64}$`)

// introduction is what the node tells its peers, until replaced is closed.
type introduction struct {
	swact.Introduction
	replaced chan struct{}
}

// introducer holds the node's present introduction. It has one once the daemon has started.
type introducer struct{ current atomic.Pointer[introduction] }

func (i *introducer) set(own swact.Introduction) {
	if last := i.current.Swap(&introduction{own, make(chan struct{})}); last != nil {
		close(last.replaced)
	}
}

// introduceToPeers keeps one goroutine asking each other node of the config.
func (d *daemon) introduceToPeers() {
	asking := map[string]context.CancelFunc{}
	for {
		reconfigured := *d.reconfigured.Load()
		nodes := d.snapshot().Config.NodeNames()
		for _, node := range nodes {
			if asking[node] == nil && node != d.Node {
				ctx, cancel := context.WithCancel(d.done)
				asking[node] = cancel
				go d.keepIntroducing(ctx, node)
			}
		}
		for node, cancel := range asking {
			if !slices.Contains(nodes, node) {
				cancel()
				delete(asking, node)
			}
		}
		select {
		case <-reconfigured:
		case <-d.done.Done():
			return
		}
	}
}

// keepIntroducing asks one peer at intervals, and at once when the node has something new to say.
// So it does when a link is back, since a pause of the whole machine shows in nothing but broken links.
// A failure counts only if two calls in a row fail while the node has nothing new to say. The peer may have restarted, or
// the node may just have reached the store, with the kernel still waiting for an ARP reply from before the network was up.
func (d *daemon) keepIntroducing(ctx context.Context, node string) {
	var link *introLink
	defer func() { link.close() }()
	// failed is what the last call was to say, if it failed.
	var failed *introduction
	for ctx.Err() == nil {
		own := d.introducer.current.Load()
		var relinked <-chan struct{}
		if network := d.network.Load(); network != nil {
			relinked = network.Relinked()
		}
		if link == nil {
			link = d.dialIntro(ctx, node, relinked)
		}
		pause := engine.AskInterval
		asked := time.Now()
		said, err := link.exchange(own.Introduction)
		if err == nil {
			d.network.Load().NoteRoundTrip(node, time.Since(asked))
			failed = nil
		} else {
			link.close()
			link = nil
			pause = introRedial
			if failed != d.introducer.current.Load() {
				failed = own
				continue
			}
		}
		d.tell(func(e *engine.Engine) {
			if err == nil {
				e.PeerIntroduced(node, said)
			}
			e.PeerAsked(node, own.Lineage.ID)
		})
		select {
		case <-time.After(pause):
		case <-own.replaced:
		case <-relinked:
		case <-ctx.Done():
		}
	}
}

// dialIntro returns nil if the peer cannot be reached. Other alarms say why.
// A call that hangs begins again once a link has come up, since TCP would not retry before the node has claimed.
func (d *daemon) dialIntro(ctx context.Context, node string, relinked <-chan struct{}) *introLink {
	network := d.network.Load()
	if network == nil {
		return nil
	}
	first, giveUp := context.WithCancel(ctx)
	defer giveUp()
	go func() {
		clock.Sleep(first, introRedial)
		select {
		case <-relinked:
			giveUp()
		case <-first.Done():
		}
	}()
	conn, err := network.Dial(first, node, introChannel)
	if err != nil && first.Err() != nil {
		conn, err = network.Dial(ctx, node, introChannel)
	}
	if err != nil {
		return nil
	}
	return newIntroLink(conn)
}

func (d *daemon) answerCaller(conn *peer.Conn) {
	link := newIntroLink(conn)
	defer link.close()
	select {
	case <-d.started:
	case <-d.done.Done():
		return
	}
	for conn.Node != d.Node {
		said, err := link.read()
		if err != nil {
			return
		}
		// The engine hears first, so that the caller's round ends only when both sides know.
		d.tell(func(e *engine.Engine) { e.PeerIntroduced(conn.Node, said) })
		if link.write(d.introducer.current.Load().Introduction) != nil {
			return
		}
	}
}

// introLink is one connection on introChannel. A nil one fails.
type introLink struct {
	conn  net.Conn
	lines *bufio.Reader
}

func newIntroLink(conn net.Conn) *introLink {
	return &introLink{conn: conn, lines: bufio.NewReaderSize(conn, maxIntro)}
}

func (l *introLink) exchange(own swact.Introduction) (swact.Introduction, error) {
	if l == nil {
		return swact.Introduction{}, peer.ErrNotSent
	}
	if err := errors.Join(l.conn.SetDeadline(time.Now().Add(introTimeout)), l.write(own)); err != nil {
		return swact.Introduction{}, err
	}
	return l.read()
}

func (l *introLink) write(own swact.Introduction) error { return json.NewEncoder(l.conn).Encode(own) }

func (l *introLink) read() (said swact.Introduction, err error) {
	line, err := l.lines.ReadSlice('\n')
	if err == nil {
		err = json.Unmarshal(line, &said)
	}
	if err == nil && !clusterID.MatchString(said.Lineage.ID) {
		err = errors.New("the cluster's ID is malformed")
	}
	return said, err
}

func (l *introLink) close() {
	if l != nil {
		_ = l.conn.Close()
	}
}
