package reconciler

import (
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// tracked is what the leader keeps about one Service between reconciles. None of
// it can cause a write, so a restart only makes a delay start again or a log line repeat.
//
// The queue gives a Service to one worker at a time, so it needs no lock.
type tracked struct {
	uid      types.UID
	timers   timers
	reported reported
	// gauges is read by the metrics collector.
	gauges atomic.Pointer[gauges]
}

type trackedServices struct {
	mu        sync.Mutex
	byRequest map[reconcile.Request]*tracked
}

// track returns what is kept about a Service. A new Service of an old name starts afresh.
func (s *trackedServices) track(request reconcile.Request, uid types.UID) *tracked {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.byRequest[request]
	if t == nil || t.uid != uid {
		if s.byRequest == nil {
			s.byRequest = map[reconcile.Request]*tracked{}
		}
		t = &tracked{uid: uid}
		s.byRequest[request] = t
	}
	return t
}

func (s *trackedServices) forget(request reconcile.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byRequest, request)
}

func (s *trackedServices) gauges() []gauges {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make([]gauges, 0, len(s.byRequest))
	for _, t := range s.byRequest {
		if published := t.gauges.Load(); published != nil {
			all = append(all, *published)
		}
	}
	return all
}
