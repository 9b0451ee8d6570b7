package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
)

// Warning is a Kubernetes event of that type. Anyone with the edit role can write one.
type Warning struct {
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Time    time.Time `json:"time"`
}

func (w Warning) String() string {
	return fmt.Sprintf("%s, %s ago: %s", w.Reason, duration.HumanDuration(max(time.Since(w.Time), 0)), w.Message)
}

// addEvents makes one list for all the Services, since the API server reads all of a
// namespace's events to find those of one pod.
func (r Report) addEvents(ctx context.Context, reader *snapshot.Reader) {
	wanted := map[state.Key][]*Diagnosis{}
	for _, s := range r.Services {
		if d := s.Diagnosis; d != nil && (d.podUID != "" || d.Reason == plan.Reason(diagnosis.PodsRefused)) {
			key := state.Key{Kind: d.subject.Kind, Namespace: s.Namespace, Name: d.subject.Name}
			wanted[key] = append(wanted[key], d)
		}
	}
	if len(wanted) == 0 {
		return
	}
	events := reader.Clientset.CoreV1().Events(r.scope.Namespace)
	each(ctx, reader, "Events", r.scope.Namespace, "type="+corev1.EventTypeWarning, events.List, func(event *corev1.Event) {
		about := event.InvolvedObject
		for _, d := range wanted[state.Key{Kind: state.Kind(about.Kind), Namespace: event.Namespace, Name: about.Name}] {
			// A StatefulSet's pod has the name of the one before it, whose events remain.
			if d.podUID == "" || d.podUID == about.UID {
				d.consider(newWarning(event))
			}
		}
	})
}

func newWarning(event *corev1.Event) *Warning {
	// Which of these is set depends on the API by which the event was written.
	times := []time.Time{event.CreationTimestamp.Time}
	if written := cmp.Or(event.LastTimestamp.Time, event.EventTime.Time); !written.IsZero() {
		times[0] = written
	}
	if event.Series != nil {
		times = append(times, event.Series.LastObservedTime.Time)
	}
	return &Warning{
		Reason:  printable.Line(event.Reason, 128),
		Message: printable.Message(strings.TrimSpace(event.Message), textLimit),
		Time:    slices.MaxFunc(times, time.Time.Compare).UTC().Truncate(time.Second),
	}
}

// consider keeps the last warning. In a crash loop that is nearly always the back-off,
// which would hide that it is a probe that has the container killed.
func (d *Diagnosis) consider(w *Warning) {
	kills := func(w *Warning) bool {
		return d.Reason == plan.Reason(diagnosis.CrashLooping) && (strings.HasPrefix(w.Message, "Liveness probe") || strings.HasPrefix(w.Message, "Startup probe"))
	}
	if d.Event == nil || kills(w) && !kills(d.Event) || kills(w) == kills(d.Event) && !w.Time.Before(d.Event.Time) {
		d.Event = w
	}
}
