package lifecycle

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/proxy"
)

// watchedUser runs uninstall through a proxy, which records what it writes.
type watchedUser struct {
	proxy *proxy.Proxy
	flags []string
}

func (r *release) watchedUser(t *testing.T, name string, rules ...rbacv1.PolicyRule) watchedUser {
	t.Helper()
	r.home.Create(&corev1.ServiceAccount{ObjectMeta: named(name)})
	must(t, r.Grant(t.Context(), r.account(name), "", rules...))
	p, err := r.NewProxy()
	must(t, err)
	t.Cleanup(p.Close)
	ca := filepath.Join(t.TempDir(), "ca.crt")
	must(t, os.WriteFile(ca, p.CA, 0o600))
	return watchedUser{p, []string{"--kubeconfig=" + os.DevNull, "--server=" + p.URL, "--certificate-authority=" + ca, "--token=" + r.token(t, name)}}
}

func (u watchedUser) uninstall(t *testing.T, args ...string) (stdout string, writes []proxy.Request, err error) {
	earlier := len(u.proxy.Requests())
	out, err := servicepods(t.Context(), shared.User, slices.Concat([]string{"uninstall"}, u.flags, args)...)
	return out.Stdout, slices.DeleteFunc(u.proxy.Requests()[earlier:], func(r proxy.Request) bool { return !r.IsWrite() }), err
}

// dryRun fails the test if the command fails, or sends any write.
func (u watchedUser) dryRun(t *testing.T, args ...string) string {
	t.Helper()
	out, writes, err := u.uninstall(t, args...)
	must(t, err)
	if len(writes) > 0 {
		t.Fatalf("uninstall %v wrote: %v", args, writes)
	}
	return out
}

func onEverything(verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: verbs}
}

// listed returns the lines of a dry run that say what would happen, sorted.
func listed(out string) []string {
	lines := slices.DeleteFunc(strings.Split(out, "\n"), func(line string) bool { return !strings.HasPrefix(line, "Would ") })
	slices.Sort(lines)
	return lines
}

// asListed words a real run's writes as a dry run would. marks are the traces
// that the Services had before it.
func asListed(t *testing.T, writes []proxy.Request, marks []string) sets.Set[string] {
	t.Helper()
	kinds := map[string]string{
		"mutatingwebhookconfigurations":     "MutatingWebhookConfiguration",
		"mutatingadmissionpolicies":         "MutatingAdmissionPolicy",
		"mutatingadmissionpolicybindings":   "MutatingAdmissionPolicyBinding",
		"validatingadmissionpolicies":       "ValidatingAdmissionPolicy",
		"validatingadmissionpolicybindings": "ValidatingAdmissionPolicyBinding",
		"certificates":                      "Certificate",
		"secrets":                           "Secret",
		"leases":                            "Lease",
		"pods":                              "pod",
	}
	lines := sets.New[string]()
	for _, write := range writes {
		name := strings.TrimPrefix(write.Namespace+"/"+write.Name, "/")
		switch write.Verb + " " + write.Resource {
		case "patch deployments/scale":
			lines.Insert("Would scale Deployment " + name + " to 0")
		case "patch pods":
			lines.Insert("Would cancel the scheduled deletion of pod " + name)
		case "patch services", "patch services/status":
			var keys []string
			for _, trace := range marks {
				if key, ok := strings.CutPrefix(trace, write.Name+": "); ok {
					keys = append(keys, key)
				}
			}
			lines.Insert("Would unmark Service " + name + ": " + strings.Join(keys, ", "))
		case "delete " + write.Resource:
			lines.Insert("Would delete " + kinds[write.Resource] + " " + name)
		default:
			t.Errorf("a dry run has no line for %s", write)
		}
	}
	return lines
}

func TestDryRunListsWhatUninstallThenDoes(t *testing.T) {
	for _, keepPods := range []bool{false, true} {
		t.Run(fmt.Sprint("keep pods ", keepPods), func(t *testing.T) {
			r := newRelease(t).install(t)
			replica := r.StartController(t, cluster.ControllerOptions{})
			ns := r.apps
			image := kit.Annotation(kit.Image, "app.invalid/app:1")
			theirs, leaving, freed := kit.Pod("theirs", "app=backed"), kit.Service("leaving", "app=leaving", image), kit.Service("freed", "app=freed", image)
			ns.Create(theirs, leaving, freed, kit.Service("backed", "app=backed", kit.Annotation(kit.Restricted, "true")),
				kit.Service("empty", "app=empty"), kit.Service("custom", "app=custom", image),
				kit.Service("out", "app=out", kit.Label(kit.Enabled, "false")))
			placeholder, custom, last, orphan := ns.AwaitOurPod("empty"), ns.AwaitOurPod("custom"), ns.AwaitOurPod("leaving"), ns.AwaitOurPod("freed")
			scheduled := scheduledPod(t, ns)
			ns.AwaitBacked("backed", metav1.ConditionTrue, "")
			ns.Delete(freed, client.PropagationPolicy(metav1.DeletePropagationOrphan))
			ns.AwaitGone(freed)
			must(t, replica.Stop())
			ns.Delete(leaving)
			ns.Annotate(kit.Service("empty", ""), kit.SweepCutoff, "2020-01-01T00:00:00Z")
			setConditions(t, ns, "empty", kit.Serving, kit.Swept, kit.Yielded)

			keep := fmt.Sprint("--keep-pods=", keepPods)
			admin, reader := r.watchedUser(t, "admin", onEverything("*")), r.watchedUser(t, "reader", onEverything("get", "list"))
			out := reader.dryRun(t, keep, "--dry-run")
			t.Log(out)
			// Neither the right to write nor --yes makes a difference.
			if diff := cmp.Diff(listed(out), listed(admin.dryRun(t, keep, "--dry-run=server", "--yes"))); diff != "" {
				t.Errorf("an administrator gets another list:\n%s", diff)
			}

			marks := traces(t, ns)
			_, writes, err := admin.uninstall(t, keep, "--yes")
			must(t, err)
			done := asListed(t, writes, marks)
			wantNoTraces(t, ns)
			wantUnscheduled(t, ns, scheduled)
			ns.AwaitGone(placeholder, leaving, last)
			ns.AssertKept(theirs, orphan)
			// These follow from the writes, or from their absence.
			done.Insert("Would let the deletion of Service "+ns.Name+"/leaving complete", "Would keep pod "+ns.Name+"/"+orphan.Name)
			if keepPods {
				ns.AssertKept(custom)
				done.Insert("Would keep pod "+ns.Name+"/"+custom.Name,
					"Would leave pod "+ns.Name+"/"+last.Name+" to the garbage collector, which deletes it with its Service")
			} else {
				ns.AwaitGone(custom)
			}
			if diff := cmp.Diff(sets.List(done), listed(out)); diff != "" {
				t.Errorf("-done +listed:\n%s", diff)
			}

			if out := reader.dryRun(t, keep, "--dry-run"); !strings.Contains(out, "nothing to remove") {
				t.Errorf("after the real run, a dry run says:\n%s", out)
			}
			ns.Delete(orphan) // A later test's dry run would list it.
			ns.AwaitGone(orphan)
		})
	}
}

func TestDryRunSaysWhatItMayNotRead(t *testing.T) {
	r := newRelease(t).install(t)
	replica := r.StartController(t, cluster.ControllerOptions{})
	r.apps.Create(kit.Service("web", "app=web"))
	placeholder := r.apps.AwaitOurPod("web")
	must(t, replica.Stop())
	deployments := rbacv1.PolicyRule{APIGroups: []string{"apps"}, Resources: []string{"deployments"}, Verbs: []string{"list"}}
	args := []string{"--dry-run", "--namespace=" + r.home.Name}

	out := r.watchedUser(t, "viewer", deployments, kit.Rule("pods", "get", "list"), kit.Rule("services", "list")).dryRun(t, args...)
	t.Log(out)
	list, unread, _ := strings.Cut(out, "The list may be incomplete")
	for _, part := range []string{"scale Deployment", "delete pod " + r.apps.Name + "/" + placeholder.Name, "unmark Service " + r.apps.Name + "/web"} {
		if !strings.Contains(list, part) {
			t.Errorf("the list lacks %q", part)
		}
	}
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingAdmissionPolicy", "Lease", "Certificate", "Secret"} {
		if strings.Contains(list, kind) || !strings.Contains(unread, kind) {
			t.Errorf("%s is not named as unread", kind)
		}
	}

	out, _, err := r.watchedUser(t, "outsider", deployments, kit.Rule("pods", "get", "list")).uninstall(t, args...)
	wantError(t, err, "looking for marked Services", "forbidden")
	if out != "" {
		t.Errorf("without the Services, it still printed:\n%s", out)
	}
}
