package standin

import "time"

// handOver is how a placeholder or a holder closes its ports. Its pod is told to stop at the same moment
// as kube-proxy is told to drop it, and nothing reports when that is done on every
// node. So it goes on answering until requests have stopped arriving.
type handOver struct {
	// quiet is twice the second for which kube-proxy may put off a change of its rules.
	quiet time.Duration
	// limit ends the wait under steady traffic, which never stops if the Service has
	// no other endpoint. Until then the pod holds its name and its quota.
	limit time.Duration
	// finish is for the last answers, after which every connection is cut.
	finish time.Duration
}

var defaultHandOver = handOver{quiet: 2 * time.Second, limit: 8 * time.Second, finish: time.Second}

func (h handOver) awaitQuiet(arrivals signal) {
	limit := time.After(h.limit)
	for {
		select {
		case <-arrivals:
		case <-time.After(h.quiet):
			return
		case <-limit:
			return
		}
	}
}

// signal has room for one, so that none is missed and no sender waits.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
