package placeholder

import "time"

// These time a hand-over, a holder's too.
const (
	// HandOverQuiet is twice the second for which kube-proxy may put off a change of its rules.
	HandOverQuiet = 2 * time.Second
	// HandOverLimit ends the wait under steady traffic, which never stops if the Service has
	// no other endpoint. Until then the pod holds its name and its quota.
	HandOverLimit = 8 * time.Second
)

// handOver is how a placeholder leaves. Its pod is told to stop at the same moment
// as kube-proxy is told to drop it, and nothing reports when that is done on every
// node. So it goes on answering until requests have stopped arriving.
type handOver struct {
	quiet, limit time.Duration
	// finish is for the connections that are open when the ports close.
	finish time.Duration
}

var defaultHandOver = handOver{quiet: HandOverQuiet, limit: HandOverLimit, finish: time.Second}

func (h handOver) awaitQuiet(arrivals traffic) {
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

// traffic signals connections on which a client spoke. The kubelet's probes do
// not, and they go on while a pod terminates.
type traffic chan struct{}

func (t traffic) note() {
	select {
	case t <- struct{}{}:
	default:
	}
}
