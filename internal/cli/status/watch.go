package status

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	authorizationv1 "k8s.io/api/authorization/v1"

	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/listwatch"
	"servicepods.io/servicepods/internal/state"
)

// Watch prints the pods of the Services in scope, and then every change to them
// until ctx ends.
func Watch(ctx context.Context, reader *snapshot.Reader, scope snapshot.Scope, w io.Writer, format output.Format) error {
	if err := mayWatch(ctx, reader, scope); err != nil {
		return err
	}
	// What client-go logs here is why a watch broke, before it tries again.
	ctx = logr.NewContext(ctx, funcr.New(func(_, line string) { reader.Warn("reconnecting: %s", line) }, funcr.Options{}))
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := &stream{tracker: tracker{shown: map[state.Key]sighting{}}, print: newPrinter(w, format, scope), stop: stop, name: scope.Name}

	var running sync.WaitGroup
	// Pods come second, so that each is first shown with all of its Services.
	followPods := sync.OnceFunc(func() {
		running.Go(func() {
			listwatch.Pods(reader.Clientset.CoreV1(), scope.Namespace).Follow(ctx, s.follower(state.KindPod))
		})
	})
	services := s.follower(state.KindService)
	replace := services.Replace
	services.Replace = func(records []state.Record) {
		if !slices.ContainsFunc(records, s.concerns) {
			reader.Warn("no such Service %s yet: waiting", scope)
		}
		replace(records)
		followPods()
	}
	listwatch.Services(reader.Clientset.CoreV1(), scope.Namespace).Matching(scope.Labels).Follow(ctx, services)
	running.Wait()
	return s.err
}

// mayWatch finds a missing right or a wrong address, which Follow would retry for ever.
func mayWatch(ctx context.Context, reader *snapshot.Reader, scope snapshot.Scope) error {
	for _, resource := range []string{"services", "pods"} {
		for _, verb := range []string{"list", "watch"} {
			allowed, err := reader.May(ctx, authorizationv1.ResourceAttributes{Verb: verb, Resource: resource, Namespace: scope.Namespace})
			if err != nil {
				return err
			}
			if !allowed {
				return fmt.Errorf("you may not %s %s in %s", verb, resource, cmp.Or(scope.Namespace, "all namespaces"))
			}
		}
	}
	return nil
}

// stream feeds a tracker from two watches, and prints what comes of it.
type stream struct {
	name  string
	print func([]Event) error
	stop  context.CancelFunc

	mu      sync.Mutex
	tracker tracker
	err     error
}

func (s *stream) concerns(record state.Record) bool {
	key := record.Key()
	return key.Kind != state.KindService || s.name == "" || s.name == key.Name
}

func (s *stream) follower(kind state.Kind) listwatch.Follower {
	return listwatch.Follower{
		Put: func(record state.Record) {
			if s.concerns(record) {
				s.update(func() { s.tracker.put(record) })
			}
		},
		Remove: func(key state.Key) { s.update(func() { s.tracker.remove(key) }) },
		Replace: func(records []state.Record) {
			records = slices.DeleteFunc(records, func(record state.Record) bool { return !s.concerns(record) })
			s.update(func() { s.tracker.replace(kind, records) })
		},
	}
}

func (s *stream) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	events := s.tracker.events
	s.tracker.events = nil
	if len(events) == 0 || s.err != nil {
		return
	}
	slices.SortStableFunc(events, func(a, b Event) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Pod, b.Pod))
	})
	if s.err = s.print(events); s.err != nil {
		s.stop()
	}
}

func newPrinter(w io.Writer, format output.Format, scope snapshot.Scope) func([]Event) error {
	if format.Structured() {
		return func(events []Event) error {
			for _, event := range events {
				if err := format.WriteItem(w, event); err != nil {
					return err
				}
			}
			return nil
		}
	}
	table := output.NewTable(w, []output.Column{
		{Name: "EVENT"}, {Name: "NAMESPACE", Hidden: scope.Namespace != ""}, {Name: "POD"}, {Name: "STATE"},
		{Name: "SERVICES"}, {Name: "LABELS", Hidden: format != output.Wide},
	}...)
	return func(events []Event) error {
		for _, e := range events {
			services := strings.Join(e.Services, ",")
			if e.Former {
				services = "formerly " + services
			}
			// Padded to their longest values, so that these columns never shift.
			table.Row(fmt.Sprintf("%-8s", e.Type), e.Namespace, e.Pod, fmt.Sprintf("%-13s", e.State), services, output.OrNone(e.Labels))
		}
		return table.Flush()
	}
}
