package plan

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

var downscaler = undelayed(func(in *settings.Settings) { in.Workloads.Scale, in.DeletionPolicy = true, marks.ScaleDown })

type appOption func(*appsv1.Deployment)

// app is a Deployment of three replicas that web selects.
func app(options ...appOption) state.Record {
	d := &appsv1.Deployment{ObjectMeta: inShop("web"), Spec: appsv1.DeploymentSpec{Replicas: new(int32(3)), Selector: labelSelector("app=web"), Template: podsWith("app=web")}}
	d.UID = "uid-app"
	for _, option := range options {
		option(d)
	}
	return state.NewRecord(d)
}

func appAnnotated(key, value string) appOption {
	return func(d *appsv1.Deployment) { metav1.SetMetaDataAnnotation(&d.ObjectMeta, key, value) }
}

func appLabelled(labels labelset.Set) appOption {
	return func(d *appsv1.Deployment) { d.Spec.Template.Labels = labels.Map() }
}

func appAtZero(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(0)) }

func appControlled(d *appsv1.Deployment) {
	d.OwnerReferences = []metav1.OwnerReference{{Kind: "Shop", Name: "shop", Controller: new(true)}}
}

func appManaged(manager, fields string) appOption {
	return func(d *appsv1.Deployment) {
		d.ManagedFields = append(d.ManagedFields, metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: metav1.NewFieldsV1(fields)})
	}
}

func appScheduledBy(manager string) appOption {
	schedule := marks.Schedule{Time: deletion, Service: "web", Selector: "app=web", Workload: "uid-app", NamespacePolicy: marks.ScaleDown}
	return func(d *appsv1.Deployment) {
		appAnnotated(marks.DeleteAfter, schedule.String())(d)
		appManaged(manager, `{"f:metadata":{"f:annotations":{"f:servicepods.io/delete-after":{}}}}`)(d)
	}
}

func setWithClaims(whenScaled appsv1.PersistentVolumeClaimRetentionPolicyType, claims int) state.Record {
	return state.NewRecord(&appsv1.StatefulSet{ObjectMeta: inShop("my-db"), Spec: appsv1.StatefulSetSpec{
		Selector: labelSelector("app=web"), Template: podsWith("app=web"), VolumeClaimTemplates: make([]corev1.PersistentVolumeClaim, claims),
		PersistentVolumeClaimRetentionPolicy: &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: whenScaled, WhenDeleted: "Delete"},
	}})
}

func spell(actions Actions) string {
	var texts []string
	for _, one := range actions.OnWorkloads() {
		texts = append(texts, one.WorkloadVerb()+" "+string(one.Reason))
	}
	return strings.Join(texts, ", ")
}

func TestWhichWorkloadsASweepScalesDown(t *testing.T) {
	const member, down = "statefulset.kubernetes.io/pod-name=my-db-0", "ScaleDown ServiceDeleted"
	set, primary := statefulSet("app=web", "app=web"), pod(owned, labelled("app=web,role=primary"))
	delayed := func(s *state.Service) { s.Choices.Delay = marks.Delay{Set: true, Duration: time.Hour} }
	operators := func(s *state.Service) { s.Owner = state.NewOwner("Shop", "shop", "") }
	for name, tc := range map[string]struct {
		service *state.Service
		others  records
		want    string
	}{
		"a deletion":             {web(deleted), records{app()}, down},
		"a StatefulSet":          {web(deleted), records{set}, down},
		"no other kind":          {web(deleted), records{replicaSet("app=web", "app=web"), daemonSet("app=web", "app=web")}, ""},
		"a new selector":         {web(selecting("app=next")), records{app()}, "ScaleDown SelectorChanged"},
		"both selectors, once":   {web(selecting("tier=x"), deleted), records{app(appLabelled("app=web,tier=x"))}, down},
		"a delay":                {web(deleted, delayed), records{app()}, "ScheduleScaleDown ServiceDeleted"},
		"a Service at rest":      {web(), records{app()}, ""},
		"Unowned":                {web(deleted, deleting(marks.Unowned)), records{app()}, ""},
		"All":                    {web(deleted, deleting(marks.All)), records{app()}, ""},
		"restricted":             {web(deleted, restricted, deleting(marks.ScaleDown)), records{app()}, ""},
		"opted out":              {web(deleted, optedOut), records{app()}, ""},
		"the namespace has left": {web(deleted), records{app(), namespace(marks.Choices{OptedOut: true})}, ""},
		"the namespace is going": {web(deleted), records{app(), &state.Namespace{Name: "shop", Terminating: true}}, ""},
		"an owner's Service":     {web(deleted, operators), records{app()}, ""},
		"with its own policy":    {web(deleted, operators, deleting(marks.ScaleDown)), records{app()}, down},
		"orphaning":              {web(orphaning), records{app()}, "Keep Orphaned"},

		"one member":                    {other("web", "app=web,"+member, deleted), records{set}, "Keep TemplateNotSelected"},
		"one member, after all of them": {web(selecting("app=web,"+member), deleted), records{set}, down},
		"a label set at run time":       {other("web", "role=primary", deleted), records{app(), primary}, ""},
		"the workload's own selector":   {other("web", "app=web,role=primary", deleted), records{app()}, ""},
		"the new selector, by template": {web(selecting("tier=x")), records{app(appLabelled("app=web,tier=x"))}, "Keep StillSelected"},
		"the new selector, by a pod":    {web(selecting("role=primary")), records{app(), primary}, "Keep StillSelected"},
		"another, by template":          {web(deleted), records{app(), other("api", "app=web", optedOut)}, "Keep SelectedByOtherService"},
		"another, by a pod":             {web(deleted), records{app(), primary, other("api", "role=primary")}, "Keep SelectedByOtherService"},
		"another, by a member":          {web(deleted), records{set, other("api", member)}, "Keep SelectedByOtherService"},
		"another, by a bare pod":        {web(deleted), records{app(), pod(labelled(primary.Labels)), other("api", "role=primary")}, down},
		"another that is going too":     {web(deleted), records{app(), other("api", "app=web", deleted)}, down},

		"kept":              {web(deleted), records{app(appAnnotated(marks.Keep, "true"))}, "Keep Keep"},
		"kept by Helm":      {web(deleted), records{app(appAnnotated("helm.sh/resource-policy", "keep"))}, "Keep Keep"},
		"a kept template":   {web(deleted), records{app(appLabelled("app=web," + marks.Keep + "=true"))}, "Keep Keep"},
		"a kept pod":        {web(deleted), records{app(), pod(owned, kept)}, "Keep Keep"},
		"its pod's Service": {web(deleted, func(s *state.Service) { s.OwnerPods = []string{"pod"} }), records{app(), pod(owned)}, "Keep OwnsService"},
		"a controller's":    {web(deleted), records{app(appControlled)}, "Keep Owned"},
		"created later":     {web(deleted), records{app(func(d *appsv1.Deployment) { d.CreationTimestamp.Time = deletion.Add(time.Second) })}, "Keep CreatedLater"},
		"at zero":           {web(deleted), records{app(appAtZero)}, "Keep AlreadyAtZero"},
		"scaled up since":   {web(deleted), records{app(appAnnotated(marks.Replicas, "2"))}, "Keep ScaledByOthers"},
		"claims that go":    {web(deleted), records{setWithClaims("Delete", 1)}, "Keep WouldLoseClaims"},
		"claims that stay":  {web(deleted), records{setWithClaims("Retain", 1)}, down},
		"no claims":         {web(deleted), records{setWithClaims("Delete", 0)}, down},
	} {
		ix := index(append(tc.others, tc.service)...)
		if got := spell(downscaler.Preview(ix, tc.service).Actions); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestWhatBecomesOfMarkedWorkloads(t *testing.T) {
	stored, scheduled := appAnnotated(marks.Replicas, "3"), appScheduledBy("servicepods")
	const replicas = `{"f:spec":{"f:replicas":{}}}`
	for name, tc := range map[string]struct {
		records records
		want    string
	}{
		"selected again":           {records{app(appAtZero, stored), web(deleting(marks.Created))}, "Restore SelectedAgain"},
		"by nobody":                {records{app(appAtZero, stored)}, ""},
		"by a restricted one":      {records{app(appAtZero, stored), web(restricted)}, ""},
		"by that and another":      {records{app(appAtZero, stored), other("api", "app=web", restricted), web()}, "Restore SelectedAgain"},
		"by one that opted out":    {records{app(appAtZero, stored), web(optedOut)}, ""},
		"by one that is going":     {records{app(appAtZero, stored), web(deleted)}, ""},
		"in a namespace that left": {records{app(appAtZero, stored), web(), namespace(marks.Choices{OptedOut: true})}, ""},
		"at zero by another hand":  {records{app(appAtZero), web()}, ""},
		"an unreadable count":      {records{app(appAtZero, appAnnotated(marks.Replicas, "-1")), web()}, ""},
		"now a controller's":       {records{app(appAtZero, stored, appControlled), web()}, ""},
		"scaled up":                {records{app(stored)}, "ForgetReplicas ScaledByOthers"},
		"scaled up in a sweep":     {records{app(stored), web(deleted)}, ""},
		"our count":                {records{app(appManaged("servicepods", replicas))}, "DisownReplicas ReplicasOwned"},
		"Helm's count":             {records{app(appManaged("helm", replicas))}, ""},

		"scheduled":               {records{app(scheduled), other("api", "app=web", deleted)}, "ScaleDown DelayElapsed"},
		"a rollback's schedule":   {records{app(appScheduledBy("kubectl"))}, ""},
		"a copy's schedule":       {records{app(scheduled, func(d *appsv1.Deployment) { d.UID = "copy" })}, ""},
		"scheduled, and selected": {records{app(scheduled), web(restricted)}, "CancelScaleDown SelectedByOtherService"},
		"and a pod is selected":   {records{app(scheduled), pod(owned, labelled("app=web,role=primary")), other("api", "role=primary")}, "CancelScaleDown SelectedByOtherService"},
		"and kept":                {records{app(scheduled, appAnnotated(marks.Keep, "true"))}, "CancelScaleDown Keep"},
		"and relabelled":          {records{app(scheduled, appLabelled("app=next"))}, "CancelScaleDown NoLongerSelected"},
		"and adopted":             {records{app(scheduled, appControlled)}, "CancelScaleDown OwnerChanged"},
		"and scaled to zero":      {records{app(scheduled, appAtZero)}, "CancelScaleDown AlreadyAtZero"},
		"and the namespace left":  {records{app(scheduled), namespace(marks.Choices{OptedOut: true})}, "CancelScaleDown OptedOut"},
		"and its policy changed":  {records{app(scheduled), namespace(marks.Choices{Deletion: marks.Unowned})}, "CancelScaleDown PolicyChanged"},
	} {
		ix := index(tc.records...)
		if got := spell(unattached(downscaler, ix)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
		if got := spell(unattached(planner, ix)); got != "" {
			t.Errorf("%s: with scaling off, got %q", name, got)
		}
	}
}

func TestSummaryOfScaling(t *testing.T) {
	for _, tc := range []struct {
		service         *state.Service
		others          records
		named, nameless string
	}{
		{web(deleted), records{app(), pod(owned)}, "would scale Deployment web to zero", "would scale 1 workload to zero"},
		{web(), records{app(appAtZero, appAnnotated(marks.Replicas, "3"))}, "would scale Deployment web back up", "would scale 1 workload back up"},
		{web(deleted), records{app(appControlled)}, "does not scale Deployment web, owned by Shop shop", "does not scale 1 workload, owned by a controller"},
	} {
		p := downscaler.Preview(index(tc.others...), tc.service)
		got := slices.Concat(p.Summary(WithNames, DryRun), p.Summary(WithoutNames, DryRun))
		if diff := cmp.Diff([]string{tc.named, tc.nameless}, got); diff != "" {
			t.Error(diff)
		}
	}
}
