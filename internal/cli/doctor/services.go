package doctor

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/state"
)

const (
	// stuckAfter is long enough for a change of leader.
	stuckAfter = 30 * time.Second
	namesShown = 5
)

func (e *checker) services(ctx context.Context) (marked, terminating installation.Result) {
	covered, err := e.coveredNamespaces(ctx)
	if err != nil {
		return installation.CheckError(err), installation.CheckError(err)
	}
	var enrolled, unmarked, stuck tally
	err = eachService(ctx, e.client, func(s *state.Service) {
		switch {
		case s.Terminating():
			if s.Marks.Finalizer && time.Since(s.Deleted) > stuckAfter {
				stuck.add(s)
			}
		case !covered[s.Namespace] || s.Choices.OptedOut || s.Selector == "":
		case s.Marks.Finalizer && s.Marks.HasOriginal:
			enrolled.add(s)
		default:
			unmarked.add(s)
		}
	})
	if err != nil {
		return installation.CheckError(err), installation.CheckError(err)
	}

	marked = installation.OK.Because("every Service that should have our marks has them (%d)", enrolled.count)
	if e.settings.DryRun {
		marked = installation.Skipped.Because("under --dry-run no Service is marked")
	} else if unmarked.count > 0 {
		marked = installation.Failed.Because("Services without our marks: %s", unmarked).WithFix(
			"The leader marks them, which takes a while after a first install. If they stay unmarked, see: %s", e.logs())
	}
	terminating = installation.OK.Because("no Service is stuck on our finalizer")
	if stuck.count > 0 {
		terminating = installation.Failed.Because("Services held by our finalizer for over %s: %s", stuckAfter, stuck).WithFix(
			"If there is a leader, the Service's events say what holds it up: kubectl describe -n NAMESPACE service NAME")
	}
	return marked, terminating
}

// leftovers is for a cluster whose controller was deleted without an uninstall.
func leftovers(ctx context.Context, c client.Reader) installation.Result {
	var held tally
	err := eachService(ctx, c, func(s *state.Service) {
		if s.Marks.Finalizer {
			held.add(s)
		}
	})
	switch {
	case err != nil:
		return installation.CheckError(err)
	case held.count > 0:
		return installation.Failed.Because("Services with our finalizer and no controller to release it: %s", held).WithFix("servicepods uninstall")
	}
	return installation.OK.Because("no Service has our finalizer")
}

func (e *checker) coveredNamespaces(ctx context.Context) (map[string]bool, error) {
	covered := map[string]bool{}
	err := installation.EachPage(ctx, e.client, &corev1.NamespaceList{}, func(page *corev1.NamespaceList) {
		for _, item := range page.Items {
			if n := state.NewNamespace(&item); e.settings.Covers(n.Name) && !n.Choices.OptedOut && !n.Terminating {
				covered[n.Name] = true
			}
		}
	})
	return covered, err
}

func eachService(ctx context.Context, c client.Reader, visit func(*state.Service)) error {
	return installation.EachPage(ctx, c, &corev1.ServiceList{}, func(page *corev1.ServiceList) {
		for _, item := range page.Items {
			visit(state.NewService(&item))
		}
	})
}

// tally counts Services, and remembers the first few.
type tally struct {
	count int
	names []string
}

func (t *tally) add(s *state.Service) {
	t.count++
	if t.count <= namesShown {
		t.names = append(t.names, s.Namespace+"/"+s.Name)
	}
}

func (t tally) String() string {
	text := strings.Join(t.names, ", ")
	if more := t.count - len(t.names); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}
