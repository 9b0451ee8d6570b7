package reconciler_test

import (
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"servicepods.io/servicepods/internal/state"
)

// server is the API server, and the controllers that come with Kubernetes.
type server struct {
	world
	now     time.Time
	version int
	exists  map[state.Key]bool
	// events holds each kind's watch.
	events map[state.Kind][]event
}

// event is a deletion if it has no record.
type event struct {
	key    state.Key
	record state.Record
	// These are the object as the oracle knows it, for the kinds whose stale versions it allows for.
	namespace namespace
	service   *service
	policy    *networkPolicy
	budget    *budget
	pod       *pod
	workload  *workload
	slice     *slice
}

func keyOf(kind state.Kind, name string) state.Key {
	return state.Key{Kind: kind, Namespace: namespaceName, Name: name}
}

// second is the time as a timestamp has it.
func (s *server) second() int { return int(s.now.Unix()) }

func (s *server) nextVersion() int {
	s.version++
	return s.version
}

func (s *server) newUID() string { return "uid-" + strconv.Itoa(s.nextVersion()) }

func (s *server) publish(object runtime.Object) {
	record := state.NewRecord(object)
	key := record.Key()
	s.exists[key] = true
	s.events[key.Kind] = append(s.events[key.Kind], event{
		key, record, s.namespace, s.services[key.Name], s.policies[key.Name], s.budgets[key.Name],
		s.pods[key.Name], s.workloads[string(key.Kind)], s.slices[key.Name],
	})
}

func (s *server) retract(kind state.Kind, name string) {
	if key := keyOf(kind, name); s.exists[key] {
		s.version++
		delete(s.exists, key)
		s.events[kind] = append(s.events[kind], event{key: key})
	}
}

func (s *server) putNamespace(n namespace) {
	s.namespace = n
	s.publish(n.object())
}

// putService returns the new version. A deleted Service goes with its last finalizer.
func (s *server) putService(v service) int {
	v.version = s.nextVersion()
	if v.deleted != 0 && !v.finalizer && !v.orphaned && !v.held {
		delete(s.services, v.name)
		s.retract(state.KindService, v.name)
	} else {
		s.services[v.name] = &v
		s.publish(v.object())
	}
	return v.version
}

func (s *server) putPod(p pod) {
	p.version = s.nextVersion()
	s.pods[p.name] = &p
	s.publish(p.object())
}

// terminate deletes a pod, at once if nothing runs in it.
func (s *server) terminate(p pod) {
	switch {
	case p.terminating:
	case p.phase == finished || p.phase == unschedulable:
		s.removePod(p.name)
	default:
		p.terminating = true
		s.putPod(p)
	}
}

func (s *server) removePod(name string) {
	delete(s.pods, name)
	s.retract(state.KindPod, name)
}

func (s *server) putSlice(name string, v slice) {
	v.version = s.nextVersion()
	s.slices[name] = &v
	s.publish(v.object(name))
}

func (s *server) removeSlice(name string) {
	delete(s.slices, name)
	s.retract(state.KindSlice, name)
}

// collectGarbage strips owners for an orphaning, and otherwise deletes the pods
// of Services that are gone, and the slices of pods that are. The guard holds "orphan" while our finalizer stays.
func (s *server) collectGarbage() {
	for _, name := range sortedKeys(s.slices) {
		if v := s.slices[name]; v.isOurs() && s.ownerOf(v) == nil {
			s.removeSlice(name)
		}
	}
	for _, name := range sortedKeys(s.pods) {
		p := *s.pods[name]
		switch parent := s.services[p.owner.name]; {
		case p.owner.kind != "Service":
		case parent == nil || parent.uid != p.owner.uid:
			s.terminate(p)
		case parent.orphaned:
			p.owner = owner{}
			s.putPod(p)
		}
	}
	for _, name := range sortedKeys(s.services) {
		if v := *s.services[name]; v.orphaned && !v.finalizer {
			v.orphaned = false
			s.putService(v)
		}
	}
}

func (s *server) startPods() {
	for _, name := range sortedKeys(s.pods) {
		if p := *s.pods[name]; p.phase == starting && !p.terminating {
			p.phase = ready
			s.putPod(p)
		}
	}
}

func (s *server) stopPods() {
	for _, name := range sortedKeys(s.pods) {
		if p := s.pods[name]; p.terminating && !p.stuck {
			s.removePod(name)
		}
	}
}

// syncSlices gives each Service a slice of its own name.
func (s *server) syncSlices() {
	pods := sortedKeys(s.pods)
	for _, name := range serviceNames {
		if v := s.services[name]; v != nil && len(v.selects()) == 0 {
			continue // Kubernetes leaves its slices as they were.
		}
		var endpoints []endpoint
		for _, podName := range pods {
			if p, v := s.pods[podName], s.services[name]; v != nil && matches(v.selects(), p.labels) && (p.phase == ready || p.phase == starting) {
				endpoints = append(endpoints, endpoint{podName, p.phase == ready && !p.terminating})
			}
		}
		if old := s.slices[name]; len(endpoints) == 0 {
			s.removeSlice(name)
		} else if old == nil || !slices.Equal(old.endpoints, endpoints) || old.port != s.services[name].port {
			s.putSlice(name, slice{service: name, endpoints: endpoints, port: s.services[name].port})
		}
	}
}
