package faults

import (
	"errors"
	"maps"
	"strconv"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

// version is a Service, a pod, a Deployment or a budget as one write left it.
type version struct {
	client.Object
	gone bool
	// seen is when the watch brought it, and so later than the write.
	seen time.Time
}

// revision orders the writes to all four kinds, which here share one etcd.
func revision(resourceVersion string) uint64 {
	n, err := strconv.ParseUint(resourceVersion, 10, 64)
	if err != nil {
		panic(err)
	}
	return n
}

// history collects every version of every Service, pod, Deployment and budget, by namespace.
type history struct {
	mu       sync.Mutex
	versions map[string][]version
	latest   map[string]map[types.UID]client.Object
}

func record(t *testing.T) *history {
	t.Helper()
	now, err := env.Clientset.CoreV1().Services("default").List(t.Context(), metav1.ListOptions{})
	must(t, err)
	h := &history{versions: map[string][]version{}, latest: map[string]map[types.UID]client.Object{}}
	for _, open := range []cache.WatchFuncWithContext{
		env.Clientset.CoreV1().Services("").Watch, env.Clientset.CoreV1().Pods("").Watch, env.Clientset.AppsV1().Deployments("").Watch,
		env.Clientset.PolicyV1().PodDisruptionBudgets("").Watch,
	} {
		// Unlike an informer it never skips a version: it stops, and stop then times out.
		watcher, err := watchtools.NewRetryWatcherWithContext(t.Context(), now.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: open})
		must(t, err)
		go func() {
			for event := range watcher.ResultChan() {
				if object, ok := event.Object.(client.Object); ok {
					h.add(version{object, event.Type == watch.Deleted, time.Now()})
				}
			}
		}()
	}
	return h
}

func (h *history) add(v version) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, isService := v.Object.(*corev1.Service); !isService {
		v.SetManagedFields(nil)
	}
	namespace := v.GetNamespace()
	h.versions[namespace] = append(h.versions[namespace], v)
	if h.latest[namespace] == nil {
		h.latest[namespace] = map[types.UID]client.Object{}
	}
	h.latest[namespace][v.GetUID()] = v.Object
	if v.gone {
		delete(h.latest[namespace], v.GetUID())
	}
}

// seen returns a namespace as the watches last showed it.
func (h *history) seen(namespace string) (services []corev1.Service, pods []corev1.Pod) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, object := range h.latest[namespace] {
		switch object := object.(type) {
		case *corev1.Service:
			services = append(services, *object)
		case *corev1.Pod:
			pods = append(pods, *object)
		}
	}
	return services, pods
}

// stop returns the history once the watches have caught up with the present.
func (h *history) stop(t *testing.T) map[string][]version {
	t.Helper()
	last := env.Namespace(t)
	last.Create(kit.Service("last", ""), kit.Pod("last", ""), kit.Deployment("last", "app=last", 0), kit.Budget("last", "app=last"))
	var versions map[string][]version
	kit.Eventually(t, "the history to be complete", func() error {
		h.mu.Lock()
		defer h.mu.Unlock()
		if versions = maps.Clone(h.versions); len(h.latest[last.Name]) < 4 {
			return errors.New("a watch is behind")
		}
		return nil
	})
	return versions
}
