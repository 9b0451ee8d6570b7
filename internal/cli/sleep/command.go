// Package sleep is `servicepods sleep` and `servicepods wake`. Both need only the edit role
// in a namespace. The first asks the controller, which alone can put the holder in place
// beforehand. The second makes the writes itself.
package sleep

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/listwatch"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
)

// Command is one run of either.
type Command struct {
	Reader *snapshot.Reader
	// Namespace is empty for all whose labels match Labels.
	Namespace, Labels string
	DryRun            bool
	Timeout           time.Duration
	// Progress gets a line for each workload as it reaches its state.
	Progress io.Writer

	report Report
}

// Report is the result of either command. Its JSON form is a promise.
type Report struct {
	Workloads []Workload `json:"workloads"`
	Refused   []Refusal  `json:"refused,omitempty"`
}

// Workload is what became of one.
type Workload struct {
	Namespace string `json:"namespace"`
	// Workload is as kubectl takes it, and Replicas the count that is stored or restored.
	Workload string      `json:"workload"`
	State    State       `json:"state"`
	Replicas int32       `json:"replicas,omitempty"`
	Reason   plan.Reason `json:"reason,omitempty"`
	Message  string      `json:"message"`
	// LosesData means that its pods have an emptyDir and no claim, so sleep erases what they wrote.
	LosesData bool `json:"losesData,omitempty"`
}

// State is where a command leaves a workload.
type State string

// The states.
const (
	Asleep     State = "Asleep"
	Awake      State = "Awake"
	StaysUp    State = "StaysUp"
	WouldSleep State = "WouldSleep"
	WouldWake  State = "WouldWake"
	// Unfinished means that it did not get there in time, or was called back.
	Unfinished State = "Unfinished"
)

// Refusal is a namespace that is not put to sleep, since nothing could wake it.
type Refusal struct {
	Namespace string `json:"namespace"`
	Message   string `json:"message"`
	Fix       string `json:"fix"`
}

// WriteText implements output.Result. All has been said as it happened.
func (Report) WriteText(io.Writer, bool) error { return nil }

func (c *Command) record(w *state.Workload, shown Workload) {
	shown.Namespace, shown.Workload, shown.Message = w.Namespace, w.ForKubectl(), printable.Line(shown.Message, 1024)
	c.report.Workloads = append(c.report.Workloads, shown)
	prefix := ""
	if c.Namespace == "" {
		prefix = w.Namespace + ": "
	}
	fmt.Fprintf(c.Progress, "%s%s %s\n", prefix, shown.Workload, shown.Message)
}

// result fails if a workload is Unfinished.
func (c *Command) result() (Report, error) {
	if c.report.Workloads == nil {
		c.report.Workloads = []Workload{}
	}
	if i := slices.IndexFunc(c.report.Workloads, func(w Workload) bool { return w.State == Unfinished }); i >= 0 {
		first := c.report.Workloads[i]
		return c.report, fmt.Errorf("not finished: in namespace %s, %s %s", first.Namespace, first.Workload, first.Message)
	}
	return c.report, nil
}

// namespaces returns the names of those that the command is for.
func (c *Command) namespaces(ctx context.Context) ([]string, error) {
	if c.Namespace != "" {
		// Whoever may not read it is told what else they lack.
		if _, err := c.Reader.Clientset.CoreV1().Namespaces().Get(ctx, c.Namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("namespace %s does not exist", c.Namespace)
		}
		return []string{c.Namespace}, nil
	}
	list, err := c.Reader.Clientset.CoreV1().Namespaces().List(ctx, metav1.ListOptions{LabelSelector: c.Labels})
	if err != nil {
		return nil, fmt.Errorf("listing Namespaces: %w", err)
	}
	if len(list.Items) == 0 {
		return nil, fmt.Errorf("no namespace has the labels %s", c.Labels)
	}
	var names []string
	for _, namespace := range list.Items {
		names = append(names, namespace.Name)
	}
	return names, nil
}

// step looks at what has been read, and returns the namespaces that are still to be waited for.
type step func(*state.Cluster) (open sets.Set[string], err error)

// follow reads the workloads of some namespaces, and their pods if asked, again and again until none
// is open or the time is up. It returns the last that it read, and no error for the latter.
func (c *Command) follow(ctx context.Context, open sets.Set[string], withPods bool, look step) (last *state.Cluster, err error) {
	client := c.Reader.Clientset
	last = &state.Cluster{}
	err = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, c.Timeout, true, func(context.Context) (done bool, err error) {
		next := &state.Cluster{}
		for name := range open {
			kinds := []listwatch.Resource{listwatch.Deployments(client.AppsV1(), name), listwatch.StatefulSets(client.AppsV1(), name), listwatch.CronJobs(client.BatchV1(), name)}
			if withPods {
				kinds = append(kinds, listwatch.Pods(client.CoreV1(), name))
			}
			for _, kind := range kinds {
				if _, err := kind.List(ctx, "", next.Put); err != nil {
					return false, err
				}
			}
		}
		last = next
		open, err = look(next)
		return len(open) == 0, err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		err = nil
	}
	return last, err
}

func namespacesOf(workloads []*state.Workload) sets.Set[string] {
	names := sets.New[string]()
	for _, w := range workloads {
		names.Insert(w.Namespace)
	}
	return names
}

// current returns the workload as it is now, or nil if it is gone or going.
func current(cluster *state.Cluster, was *state.Workload) (now *state.Workload, hasPods bool) {
	cluster.View(was.Namespace, func(ix *state.Index) {
		if w, found := ix.Get(was.Key()).(*state.Workload); found && w.Sleeper != nil {
			now, hasPods = w, slices.ContainsFunc(slices.Collect(ix.PodsOf(w)), func(pod *state.Pod) bool { return !pod.Finished })
		}
	})
	return now, hasPods
}
