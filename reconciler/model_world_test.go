package reconciler_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// world is the true state of one namespace. An object in it is replaced, never
// changed, so a copy of a map is a snapshot. Times are whole seconds, from 1.
type world struct {
	creationFlag, deletionFlag string
	delayFlag, createDelay     time.Duration
	// extraLabels are the placeholder's, by --placeholder-overrides.
	extraLabels pairs
	excluded    bool
	// scales and optIn are --scale-workloads and --opt-in.
	scales, optIn bool
	// holdTimeout is in a holder's arguments, so a change of it outdates each one.
	holdTimeout time.Duration

	namespace namespace
	services  map[string]*service
	pods      map[string]*pod
	slices    map[string]*slice
	workloads map[string]*workload
	budgets   map[string]*budget
	templates map[string]*template
	policies  map[string]*networkPolicy
}

// emptied returns the same settings with no objects.
func (w world) emptied() world {
	w.services, w.pods, w.slices, w.workloads = map[string]*service{}, map[string]*pod{}, map[string]*slice{}, map[string]*workload{}
	w.budgets, w.templates, w.policies = map[string]*budget{}, map[string]*template{}, map[string]*networkPolicy{}
	return w
}

// pairs are labels, annotations or a selector.
type pairs map[string]string

func (p pairs) has(key string) bool {
	_, ok := p[key]
	return ok
}

func (p pairs) with(key, value string) pairs {
	changed := pairs{}
	maps.Copy(changed, p)
	changed[key] = value
	return changed
}

func (p pairs) without(key string) pairs {
	changed := maps.Clone(p)
	delete(changed, key)
	return changed
}

// String spells a selector as kubectl -l takes it.
func (p pairs) String() string {
	texts := sortedKeys(p)
	for i, key := range texts {
		texts[i] = key + "=" + p[key]
	}
	return strings.Join(texts, ",")
}

// parsePairs undoes String.
func parsePairs(text string) pairs {
	p := pairs{}
	for pair := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(pair, "=")
		p[key] = value
	}
	return p
}

func sortedKeys[V any](m map[string]V) []string {
	keys := slices.AppendSeq(make([]string, 0, len(m)), maps.Keys(m))
	slices.Sort(keys)
	return keys
}

type namespace struct {
	enabled     string
	annotations pairs
	terminating bool
}

type service struct {
	name, uid        string
	version          int
	created, deleted int

	selector            pairs
	externalName        bool
	port                int32
	enabled             string
	annotations         pairs
	owner               owner
	headless, dualStack bool
	// backed and serving are the conditions of those names.
	backed, serving *metav1.Condition
	// swept and yielded are the messages of the other conditions.
	swept, yielded string

	// These are what managedFields holds: when spec.selector and spec.type were set, and
	// whether a client wrote original-selector.
	selectorSet, typeSet int
	copiedOriginal       bool
	// The finalizers: ours, the garbage collector's, and another controller's.
	finalizer, orphaned, held bool

	// The oracle's memory, which the product never sees.

	// actedOn is the selector that original-selector ought to spell.
	actedOn pairs
	// untrusted means that someone who may not delete pods chose the pods that the
	// Service reaches, and nobody who may has approved since.
	untrusted bool
}

type phase string

const (
	starting      phase = "starting"
	ready         phase = "ready"
	unschedulable phase = "unschedulable"
	crashing      phase = "crashing"
	finished      phase = "finished"
)

type owner struct{ kind, name, uid string }

func (o owner) isController() bool { return o != owner{} && o.kind != "ConfigMap" && o.kind != "Pod" }

type pod struct {
	name, uid string
	version   int
	created   int

	labels, annotations pairs
	owner               owner
	phase               phase
	terminating         bool
	// stuck means that it never finishes terminating.
	stuck bool

	// createdFor and request are set if the controller really did create it,
	// whatever its annotations claim.
	createdFor  string
	request     *corev1.Pod
	placeholder bool

	// These two are for a holder: it becomes ready by itself, and it has a connection that does not end.
	prompt, relaying bool
	// visited is the time in its annotation last-visit.
	visited time.Time
}

type slice struct {
	service   string
	external  bool
	endpoints []endpoint
	port      int32

	// The rest is for a slice of ours, whose owner is the holder.
	uid                       string
	version                   int
	owner                     owner
	family, address, hostname string
}

type endpoint struct {
	pod   string
	ready bool
}

type workload struct {
	kind, name string
	// labels are its template's, and its selector.
	labels pairs
	stage  stage
	// overQuota means that its pod is refused for a quota of one pod.
	overQuota bool

	// The rest matters only to a Deployment, a StatefulSet or a CronJob, whose count is 0 if it is suspended and otherwise 1.
	uid              string
	version, created int
	replicas         int32
	// port is the one that its template declares, or 0.
	port int32
	// subdomain is a StatefulSet's serviceName.
	subdomain                 string
	annotations               pairs
	owner                     owner
	templateKept, losesClaims bool
	// These two are the controller's entry in managedFields.
	weOwnReplicas, weOwnSchedule bool
	// owed is the oracle's memory of the count that the controller has taken away.
	owed int32
	// zeroedFrom is its memory of the count before the last scaling to zero.
	zeroedFrom int32
	// slept is its memory of the count that a sleep has taken, until the wake is over. sleptAt and
	// wokenAt are the API server's versions when that sleep was planned and when it was started again.
	slept            int32
	sleptAt, wokenAt int
}

func (w *workload) String() string {
	return fmt.Sprintf("%s [%s] replicas=%d stage=%d owner=%q annotations=[%s]", w.kind, w.labels.String(), w.replicas, w.stage, w.owner.kind, w.annotations.String()) +
		when(w.templateKept, " kept") + when(w.losesClaims, " loses claims") + when(w.overQuota, " over quota") +
		when(w.port != 0, fmt.Sprint(" port=", w.port)) + when(w.subdomain != "", " under "+w.subdomain)
}

// stage is how far a workload is from running.
type stage int

const (
	idle stage = iota
	hasNoPods
	// refusedPods is hasNoPods with a ReplicaFailure, for the kinds that have one.
	refusedPods
	hasUnreadyPods
	up
)

type budget struct {
	// none is a nil selector. An empty one selects every pod.
	none     bool
	selector pairs
	// unless is the key of a DoesNotExist expression.
	unless string
}

// networkPolicy lets nobody connect to the pods that it selects. An empty selector selects every pod.
type networkPolicy struct{ selector pairs }

type template struct {
	labels pairs
	image  string
}

func (s *service) String() string {
	return fmt.Sprintf("Service %s [%s] port=%d annotations=[%s] enabled=%q", s.name, s.selector.String(), s.port, s.annotations.String(), s.enabled) +
		when(s.externalName, " ExternalName") + when(s.headless, " headless") + when(s.dualStack, " dual-stack") +
		when(s.owner != owner{}, " owned by "+s.owner.kind+" "+s.owner.name) + when(s.finalizer, " finalizer") + when(s.held, " held")
}

func (p *pod) String() string {
	return fmt.Sprintf("pod %s [%s] %s owner=%q annotations=[%s]", p.name, p.labels.String(), p.phase, p.owner.kind, p.annotations.String()) + when(p.stuck, " stuck")
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
