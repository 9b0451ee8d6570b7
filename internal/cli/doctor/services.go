package doctor

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
)

const (
	// stuckAfter is long enough for a change of leader.
	stuckAfter = 30 * time.Second
	namesShown = 5
)

// census sorts the Services by what the controller has done for them.
type census struct {
	enrolled int
	unmarked []*state.Service
	// held counts those with our finalizer, in any namespace, and stuck those that it has held for over stuckAfter.
	held, stuck tally
	// scaling counts the enrolled ones that have ScaleDown or OnDemand of their own.
	scaling tally
	// stranded counts those that keep a pod of ours because their namespace has lost its RoleBinding.
	stranded tally
	// onDemand holds the namespaces in which a Service has that policy of its own.
	onDemand sets.Set[string]
	// blocked has, for a namespace, the condition of a Service that says that a connection cannot wake it.
	blocked map[string]string
	// For each covered namespace, behind names a Service that waits for a write of
	// the controller's, and tended one that does not.
	behind, tended map[string]string
	// err means that the Services or the namespaces could not be listed.
	err error
}

func (e *checker) takeCensus(ctx context.Context) census {
	c := census{behind: map[string]string{}, tended: map[string]string{}, blocked: map[string]string{}, onDemand: sets.New[string](), err: e.coverage.err}
	if c.err != nil {
		return c
	}
	c.err = eachService(ctx, e.client, e.only, func(s *state.Service) {
		if s.Marks.Finalizer {
			c.held.add(s)
		}
		covered := e.coverage.covered.Has(s.Namespace)
		if covered && !s.Choices.OptedOut && scales(s.Choices.Creation, s.Choices.Deletion) {
			c.scaling.add(s)
		}
		if covered {
			c.noteTrouble(s)
		}
		switch {
		case s.Terminating():
			if !s.Marks.Finalizer || time.Since(s.Deleted) <= stuckAfter {
				return
			}
			c.stuck.add(s)
		case !covered || s.Choices.OptedOut || s.Selector == "":
			return
		case !s.Marks.Finalizer || !s.Marks.HasOriginal:
			c.unmarked = append(c.unmarked, s)
		default:
			c.enrolled++
			// The marks may be the webhook's. Only the controller writes the condition.
			if s.Backed != nil {
				c.tended[s.Namespace] = s.Name
				return
			}
		}
		if covered {
			c.behind[s.Namespace] = s.Name
		}
	})
	return c
}

func (c *census) noteTrouble(s *state.Service) {
	if s.Choices.Creation == marks.OnDemand {
		c.onDemand.Insert(s.Namespace)
	}
	if serving := plan.Stored(s.Serving); serving.Reason == plan.WakeBlocked && c.blocked[s.Namespace] == "" {
		c.blocked[s.Namespace] = "Service " + s.Name + ": " + strings.TrimPrefix(serving.Text, plan.CannotWake)
	}
	if backed := plan.Stored(s.Backed); backed.Ready && strings.Contains(backed.Text, plan.LacksBinding) {
		c.stranded.add(s)
	}
}

// marked passes over the namespaces that refuse our writes, which have a result of their own.
func (e *checker) marked(services census, refusals map[string]error) installation.Result {
	var unmarked tally
	for _, s := range services.unmarked {
		if refusals[s.Namespace] == nil {
			unmarked.add(s)
		}
	}
	switch {
	case services.err != nil:
		return installation.CheckError(services.err)
	case e.settings.DryRun && services.held.count > 0:
		return installation.Failed.Because("Services with our finalizer, which a dry run never releases: %s", services.held).WithFix(
			"Turn dryRun off, or run servicepods uninstall and install again.")
	case e.settings.DryRun:
		return installation.Skipped.Because("under --dry-run no Service is marked")
	case unmarked.count > 0:
		return installation.Failed.Because("Services without our marks: %s", unmarked).WithFix(
			"The leader marks them, which takes a while after a first install. If they stay unmarked, see: %s. "+
				"Add a namespace in which the platform refuses our writes to the chart's excludeNamespaces.", e.logs())
	case len(services.unmarked) > 0:
		return installation.OK.Because("every Service that the controller may write has our marks")
	}
	return installation.OK.Because("every Service that should have our marks has them (%d)", services.enrolled)
}

func terminating(services census) installation.Result {
	switch {
	case services.err != nil:
		return installation.CheckError(services.err)
	case services.stuck.count > 0:
		return installation.Failed.Because("Services held by our finalizer for over %s: %s", stuckAfter, services.stuck).WithFix(
			"If there is a leader, the Service's events say what holds it up: kubectl describe -n NAMESPACE service NAME")
	}
	return installation.OK.Because("no Service is stuck on our finalizer")
}

// leftovers is for a cluster whose controller was deleted without an uninstall.
func leftovers(ctx context.Context, c client.Reader) installation.Result {
	var held tally
	err := eachService(ctx, c, "", func(s *state.Service) {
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

func eachService(ctx context.Context, c client.Reader, namespace string, visit func(*state.Service)) error {
	return installation.Each(ctx, c, &corev1.ServiceList{}, func(s *corev1.Service) { visit(state.NewService(s)) }, client.InNamespace(namespace))
}

// tally counts Services or namespaces, and remembers the first few.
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

func (t tally) String() string { return printable.List(t.names, t.count) }
