package plan

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

func deployment(replicas int32, status appsv1.DeploymentStatus) state.Record {
	return state.NewRecord(&appsv1.Deployment{
		ObjectMeta: inShop("web"), Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: labelSelector("app=web"), Template: podsWith("app=web")}, Status: status,
	})
}

func replicaFailure(reason string) appsv1.DeploymentStatus {
	return appsv1.DeploymentStatus{Conditions: []appsv1.DeploymentCondition{{Type: "ReplicaFailure", Status: "True", Reason: reason}}}
}

func job(spec batchv1.JobSpec, status batchv1.JobStatus) state.Record {
	spec.Template = podsWith("app=web")
	return state.NewRecord(&batchv1.Job{ObjectMeta: inShop("train"), Spec: spec, Status: status})
}

var complete = batchv1.JobStatus{Conditions: []batchv1.JobCondition{{Type: "Complete", Status: "True"}}}

func yielded(s *state.Service) { s.Yielded = "it could not get a pod" }

// Each row is also planned with an image, whose pod none of these rules withholds.
func TestWhatWithholdsOnlyAPlaceholder(t *testing.T) {
	ifNoPods, ifNoneReady := creating(marks.IfNoPods), creating(marks.IfNoneReady)
	global := func(s *state.Service) { s.Global = true }
	headless := func(s *state.Service) { s.Headless = true }
	database := func(s *state.Service) { s.Ports[0].NotHTTP = true }
	replicationController := state.NewRecord(&corev1.ReplicationController{
		ObjectMeta: inShop("web"), Spec: corev1.ReplicationControllerSpec{Replicas: new(int32(0)), Template: new(podsWith("app=web"))},
	})
	cronJob := state.NewRecord(&batchv1.CronJob{
		ObjectMeta: inShop("web"), Spec: batchv1.CronJobSpec{JobTemplate: batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{Template: podsWith("app=web")}}},
	})
	unready, up := appsv1.DeploymentStatus{Replicas: 1}, appsv1.DeploymentStatus{Replicas: 1, ReadyReplicas: 1}
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		want    Reason
	}{
		{"a Deployment with no ReplicaSet", web(), records{deployment(1, appsv1.DeploymentStatus{})}, WorkloadExists},
		{"a ReplicationController at zero", web(), records{replicationController}, WorkloadExists},
		{"a CronJob", web(), records{cronJob}, WorkloadExists},
		{"a finished Job, by its name", other("web", "job-name=train"), records{job(batchv1.JobSpec{}, complete)}, WorkloadExists},
		{"one index of a Job", other("web", "batch.kubernetes.io/job-completion-index=0,batch.kubernetes.io/job-name=train"), records{job(batchv1.JobSpec{}, complete)}, WorkloadExists},
		{"another Job's name", other("web", "job-name=other"), records{job(batchv1.JobSpec{}, complete)}, getsPod},
		{"a role that is labelled at run time", other("web", "app=db,role=replica"), records{statefulSet("app=db", "app=db")}, WorkloadExists},
		{"an owner that is no controller", web(ownedBy("ConfigMap", "settings")), nil, ControllerOwned},
		{"an owner, under IfNoPods", web(ownedBy("ConfigMap", "settings"), ifNoPods), nil, getsPod},
		{"a global Service", web(global, ifNoneReady), nil, RemoteBackends},
		{"a global neighbour", web(), records{other("api", "app=web", global)}, SelectedByOtherService},

		{"a database alone", web(ifNoPods, database), nil, getsPod},
		{"a database beside its workload", web(ifNoPods, database), records{deployment(0, appsv1.DeploymentStatus{})}, WorkloadExists},
		{"and its unready pod", web(ifNoneReady, database), records{deployment(1, unready), pod()}, PodsNotReady},
		{"a database as a neighbour", web(ifNoPods), records{deployment(0, appsv1.DeploymentStatus{}), other("db", "app=web", ifNoPods, database)}, getsPod},
		{"a database whose placeholder others share", web(ifNoPods, database), append(twins(4, ifNoPods), deployment(0, appsv1.DeploymentStatus{})), getsPod},
		{"a headless Service with no member", web(ifNoneReady, headless), nil, getsPod},
		{"one with an unready member", web(ifNoneReady, headless), records{pod()}, PodsNotReady},
		{"such a neighbour", web(ifNoneReady), records{pod(), other("peers", "app=web", ifNoneReady, headless)}, SelectedByOtherService},

		{"a workload is refused pods", web(ifNoPods), records{deployment(1, replicaFailure("FailedCreate"))}, WorkloadBlocked},
		{"it is refused a deletion", web(ifNoPods), records{deployment(1, replicaFailure("FailedDelete"))}, getsPod},
		{"it has stopped wanting pods", web(ifNoPods, yielded), records{deployment(0, replicaFailure("FailedCreate"))}, getsPod},
		{"it is starting", web(ifNoneReady), records{deployment(1, unready)}, getsPod},
		{"it is starting in the room that we made", web(ifNoneReady, yielded), records{deployment(1, unready)}, WorkloadBlocked},
		{"it is up", web(ifNoneReady, yielded), records{deployment(1, up)}, getsPod},
	} {
		if got := planner.Preview(index(tc.around...), tc.service).NoPod.Reason; got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
		withImage(tc.service)
		if p := planner.Preview(index(tc.around...), tc.service); !p.Actions.Has(Create) {
			t.Errorf("%s: with an image, no pod because %s", tc.name, p.NoPod.Text)
		}
	}
}

func TestAWorkloadIsSaidToProvidePodsOnlyIfItsTemplateMatches(t *testing.T) {
	ix := index(statefulSet("app=db", "app=db"))
	for selector, want := range map[labelset.Set]string{
		"app=db":              " provides the Service's pods",
		"app=db,role=replica": " would count a placeholder as its own pod",
	} {
		if got := planner.Preview(ix, other("web", selector)).NoPod.Text; !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %q, want it to end in %q", selector, got, want)
		}
	}
}

func TestWhenAServiceYields(t *testing.T) {
	ifNoPods, ifNoneReady := creating(marks.IfNoPods), creating(marks.IfNoneReady)
	starting := deployment(1, appsv1.DeploymentStatus{Replicas: 1})
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		// waited means that the records have been so for long enough to be believed.
		waited bool
		// want starts the condition's message.
		want string
	}{
		{"a refusal", web(ifNoPods), records{deployment(1, replicaFailure("FailedCreate"))}, false, "Deployment web"},
		{"a refusal, with no placeholder to take away", web(), records{deployment(1, replicaFailure("FailedCreate"))}, false, ""},
		{"an unschedulable pod", web(ifNoneReady), records{starting, pod(unschedulable)}, false, "Deployment web"},
		{"it goes on while another rule applies", web(ifNoneReady, yielded), records{starting, budget("app=web")}, false, "Deployment web"},
		{"it ends with the workload", web(ifNoneReady, yielded), nil, false, ""},
		{"a StatefulSet has just begun to want pods", web(ifNoPods), records{statefulSet("app=web", "app=web")}, false, ""},
		{"it has had none for long", web(ifNoPods), records{statefulSet("app=web", "app=web")}, true, "StatefulSet my-db"},
		{"a Job has had none for long", web(ifNoPods), records{job(batchv1.JobSpec{}, batchv1.JobStatus{})}, true, "Job train"},
		{"a Job is suspended", web(ifNoPods), records{job(batchv1.JobSpec{Suspend: new(true)}, batchv1.JobStatus{})}, true, ""},
		{"a Job is complete", web(ifNoPods), records{job(batchv1.JobSpec{}, complete)}, true, ""},
		{"a Deployment would say so itself", web(ifNoPods), records{deployment(1, appsv1.DeploymentStatus{})}, true, ""},
	} {
		before := past{lasted: believedAfter - time.Millisecond}
		if tc.waited {
			before.lasted = believedAfter
		}
		got := planAfter(planner, index(tc.around...), tc.service, before).Conditions
		if !strings.HasPrefix(got.Yielded, tc.want) || (got.Yielded == "") != (tc.want == "") {
			t.Errorf("%s: got %q, want %q", tc.name, got.Yielded, tc.want)
		}
	}
}

func TestTheOverridesLabelsCountAsThePlaceholders(t *testing.T) {
	labelling := &Planner{Settings: settings.Default()}
	labelling.Settings.PlaceholderOverrides.Labels = map[string]string{"app": "ignored", "team": "platform"}
	if got := labelset.From(labelling.Preview(index(), web()).Pod.Labels); got != "app=web,team=platform" {
		t.Errorf("the pod is labelled %s", got)
	}
	for _, selector := range []string{"team=platform", "app=web,team=platform"} {
		ix := index(web())
		if got := spellKeys(labelling.Put(ix, budget(selector))); got != "web" {
			t.Errorf("a budget for %s affects %q", selector, got)
		}
		if got := labelling.Preview(ix, web()).NoPod.Reason; got != DisruptionBudget {
			t.Errorf("beside a budget for %s: got %q", selector, got)
		}
	}
}

func TestWhichFormsOfThePodAreTried(t *testing.T) {
	sized := &Planner{Settings: settings.Default()}
	if err := sized.Settings.PlaceholderOverrides.Set(`{"resources":{"requests":{"cpu":"1"}}}`); err != nil {
		t.Fatal(err)
	}
	template := page("")
	template.Spec.Containers = []corev1.Container{{Name: "page"}}
	for _, tc := range []struct {
		name    string
		planner *Planner
		service *state.Service
		// want has the CPU request and limit of each form.
		want string
	}{
		{"a placeholder", planner, web(), "5m/200m 0/0"},
		{"an image", planner, web(withImage), "10m/0 0/0"},
		{"a template", planner, web(withPage), "0/0"},
		{"a placeholder with the administrator's resources", sized, web(), "1/0"},
	} {
		p := tc.planner.Preview(index(template), tc.service)
		var got []string
		for _, attempt := range p.Actions.With(Create)[0].PodAttempts() {
			resources := attempt.Spec.Containers[0].Resources
			got = append(got, resources.Requests.Cpu().String()+"/"+resources.Limits.Cpu().String())
			if attempt.Name != p.Pod.Name {
				t.Errorf("%s: resources change the name", tc.name)
			}
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func ownedBy(kind, name string) serviceOption {
	return func(s *state.Service) {
		record := state.NewService(&corev1.Service{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Kind: kind, Name: name}}}})
		s.Owner, s.OwnerPods = record.Owner, record.OwnerPods
	}
}
