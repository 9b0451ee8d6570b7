package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/kit"
)

// A shape spells what the guard reads of an object. Its keys, or aspects, are
// annotations, the Enabled label, and the constants below.
type shape map[string]string

const (
	shapeSelector     = "selector"
	shapeExternalName = "ExternalName"
	shapeFinalizer    = kit.Finalizer
	shapeOrphan       = metav1.FinalizerOrphanDependents
	// shapeTerminating is for stored Services only: no write changes it.
	shapeTerminating = "terminating"

	// unset, as a value, removes the key.
	unset = "(unset)"
)

// aspects holds the values to try for each key. The odd letters are the Kelvin
// sign and the dotted capital I, whose lower cases are ASCII letters for Unicode
// and not for CEL.
var aspects = map[string][]string{
	kit.Enabled:          {unset, "false", "true", "False"},
	kit.CreationPolicy:   {unset, "Never", " ifnopods\n", "IfNoWorkload", "IfNoneReady", "OnDemand", " onDEMAND", "IfNoWor\u212aload", ""},
	kit.DeletionPolicy:   {unset, "Created", "\u00a0CREATED", "Unowned", "ScaleDown", "scaledown\n", "All", "all ", "\u0130", "i", ""},
	kit.DeletionDelay:    {unset, "0", " 10m\n", "0.5h1\u00b5s", "99999h", "1\u03bcs", "1d", ""},
	kit.Image:            {unset, "nginx:1.29", " [::1]:5000/a@sha256:0\n", "two words", "", strings.Repeat("a", 513)},
	kit.PodTemplate:      {unset, "page", " Other.Page", "a/b", "a-.b", "\u212a", "", strings.Repeat("a", 253), strings.Repeat("a", 254)},
	kit.Restricted:       {unset, "true", "false", " False", ""},
	kit.WakeIgnore:       {unset, "/healthz", "/healthz,Pingdom", "/", ""},
	kit.SleepAfter:       {unset, "10s", " 0.5h\n", "9s1000ms", "9.999s", "0", "1d", ""},
	kit.OriginalSelector: {unset, "", "a=1", "a=2", "a=1,a.b=1", ",a.b=1,,a=1", "a=1, a.b=1", "a=1,a=1"},
	shapeSelector:        {unset, "a=1", "a=2", "a=1,a.b=1"},
	shapeExternalName:    {unset, "yes"},
	shapeFinalizer:       {unset, "yes"},
	shapeOrphan:          {unset, "yes"},
}

var (
	serviceAspects   = slices.DeleteFunc(slices.Sorted(maps.Keys(aspects)), func(key string) bool { return key == kit.SleepAfter })
	namespaceAspects = []string{kit.Enabled, kit.CreationPolicy, kit.DeletionPolicy, kit.DeletionDelay, kit.WakeIgnore, kit.SleepAfter}
)

var enrolledShape = shape{shapeSelector: "a=1,a.b=1", kit.OriginalSelector: "a=1,a.b=1", shapeFinalizer: "yes"}

var restrictedShape = enrolledShape.with(kit.Restricted, "true")

// manyPairs returns a selector of that many keys, each with this value.
func manyPairs(count int, value string) string {
	pairs := make([]string, count)
	for i := range pairs {
		pairs[i] = fmt.Sprintf("key-%05d=%s", i, value)
	}
	return strings.Join(pairs, ",")
}

// longShapes are Services on either side of the length at which the guard turns
// to looking each pair up, with a true original-selector and with each flaw.
func longShapes() []shape {
	var shapes []shape
	for _, count := range []int{100, 101} {
		shared := manyPairs(count-1, "1")
		for _, last := range []string{"z=1", "z=2", "y=1", "z", "z=1=1", "key-00000=1", "", "z=1,y=1"} {
			shapes = append(shapes, shape{shapeSelector: shared + ",z=1", kit.OriginalSelector: shared + "," + last, kit.Restricted: "true"})
		}
	}
	return shapes
}

// interplays are stored Services, each with aspects that one rule reads together.
var interplays = []struct {
	stored shape
	keys   []string
}{
	{enrolledShape, []string{shapeSelector, kit.OriginalSelector}},
	{enrolledShape, []string{shapeSelector, shapeExternalName, kit.Restricted}},
	{enrolledShape.with(kit.OriginalSelector, "a=2"), []string{shapeSelector, kit.OriginalSelector}},
	{shape{shapeSelector: "a=1"}, []string{shapeSelector, kit.OriginalSelector}},
	{shape{shapeSelector: "a=1", kit.Enabled: "false"}, []string{shapeSelector, kit.OriginalSelector}},
	{shape{shapeSelector: "a=1", kit.Enabled: "false"}, []string{shapeSelector, kit.Enabled}},
	{shape{kit.OriginalSelector: "a=1", kit.Enabled: "false"}, []string{kit.OriginalSelector, kit.Enabled}},
	{enrolledShape.with(kit.Image, "two words"), []string{shapeSelector, kit.PodTemplate}},
	{enrolledShape.with(kit.PodTemplate, "page"), []string{shapeSelector, shapeExternalName}},
	{enrolledShape.with(kit.PodTemplate, "page").with(kit.Image, "nginx:1.29"), []string{kit.Image, kit.PodTemplate}},
	{enrolledShape.with(shapeOrphan, "yes"), []string{shapeFinalizer, shapeOrphan, kit.Restricted}},
	{enrolledShape.with(kit.DeletionPolicy, "ScaleDown"), []string{shapeSelector, kit.OriginalSelector}},
	{enrolledShape.with(kit.CreationPolicy, " onDEMAND"), []string{shapeExternalName, kit.CreationPolicy}},
	{restrictedShape.with(kit.CreationPolicy, "OnDemand"), []string{kit.Restricted, kit.Enabled}},
	{shape{kit.DeletionPolicy: "scaledown\n", kit.Restricted: "true", kit.OriginalSelector: "a=1"}, []string{kit.Restricted, kit.OriginalSelector}},
	{enrolledShape.with(kit.DeletionPolicy, "ScaleDown").with(kit.Enabled, "false"), []string{kit.Restricted, kit.Enabled}},
	{enrolledShape.with(kit.WakeIgnore, "/healthz"), []string{kit.WakeIgnore, kit.Enabled}},
	{enrolledShape.with(kit.WakeIgnore, ""), []string{kit.WakeIgnore}},
	{restrictedShape, []string{kit.Restricted, kit.OriginalSelector}},
	{restrictedShape, []string{shapeOrphan, kit.Enabled}},
	{restrictedShape.with(shapeOrphan, "yes"), []string{shapeSelector, shapeOrphan}},
	{enrolledShape.with(shapeTerminating, "yes"), []string{shapeFinalizer, shapeSelector}},
	{enrolledShape.with(shapeTerminating, "yes").with(shapeOrphan, "yes"), []string{shapeFinalizer, shapeOrphan, kit.Enabled}},
}

func (s shape) has(key string) bool {
	_, ok := s[key]
	return ok
}

func (s shape) with(key, value string) shape {
	changed := maps.Clone(s)
	changed[key] = value
	if value == unset {
		delete(changed, key)
	}
	return changed
}

// combinations returns the shape with every combination of values for these aspects.
func (s shape) combinations(keys ...string) []shape {
	if len(keys) == 0 {
		return []shape{s}
	}
	var all []shape
	for _, value := range aspects[keys[0]] {
		all = append(all, s.with(keys[0], value).combinations(keys[1:]...)...)
	}
	return all
}

// varied sets some of these aspects at random.
func (s shape) varied(random *rand.Rand, keys []string, changes int) shape {
	for range changes {
		key := pick(random, keys)
		s = s.with(key, pick(random, aspects[key]))
	}
	return s
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// distance counts the keys in which two shapes differ.
func (s shape) distance(other shape) int {
	count := 0
	for key, value := range s {
		if !other.has(key) || other[key] != value {
			count++
		}
	}
	for key := range other {
		if !s.has(key) {
			count++
		}
	}
	return count
}

func (s shape) metadata() metav1.ObjectMeta {
	var meta metav1.ObjectMeta
	for key, value := range s {
		switch key {
		case shapeSelector, shapeExternalName:
		case shapeTerminating:
			held(&meta)
		case shapeFinalizer, shapeOrphan:
			meta.Finalizers = append(meta.Finalizers, key)
		case kit.Enabled:
			kit.Label(key, value)(&meta)
		default:
			kit.Annotation(key, value)(&meta)
		}
	}
	return meta
}

func (s shape) service() *corev1.Service {
	service := kit.Service("", s[shapeSelector])
	service.ObjectMeta = s.metadata()
	if s.has(shapeExternalName) {
		return externalName(service)
	}
	return service
}

func (s shape) namespace() *corev1.Namespace { return &corev1.Namespace{ObjectMeta: s.metadata()} }
