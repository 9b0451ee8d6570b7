package installation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

// deploymentLister is a user who may list nothing but Deployments.
type deploymentLister struct{ client.Reader }

func (d deploymentLister) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if _, ok := list.(*appsv1.DeploymentList); !ok {
		return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no right"))
	}
	return d.Reader.List(ctx, list, options...)
}

func TestFindTrustsOnlyWhatATenantCannotWrite(t *testing.T) {
	deployment := func(namespace, name string) client.Object {
		return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: ControllerLabels()}}
	}
	webhook := func(namespace string, labels map[string]string) client.Object {
		return &admissionv1.MutatingWebhookConfiguration{
			ObjectMeta: metav1.ObjectMeta{Name: "sp", Labels: labels},
			Webhooks:   []admissionv1.MutatingWebhook{{ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: namespace}}}},
		}
	}
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "sp", Labels: Labels()},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "ops", Name: "sp"}},
	}
	ours, usual, theirs := deployment("ops", "sp"), deployment(UsualNamespace, "sp"), deployment("tenant", "sp")
	type objects = []client.Object

	for name, tc := range map[string]struct {
		objects   objects
		namespace string
		mayNot    bool
		want      string
	}{
		"by the webhook":                {objects: objects{ours, theirs, deployment("ops", "copy"), webhook("ops", Labels())}, want: "found ops/sp"},
		"by the binding":                {objects: objects{ours, theirs, binding}, want: "found ops/sp"},
		"by the user's word":            {objects: objects{ours, theirs}, namespace: "ops", want: "found ops/sp"},
		"not against the webhook":       {objects: objects{ours, theirs, webhook("ops", Labels())}, namespace: "tenant", want: "not installed"},
		"not by labels":                 {objects: objects{usual, theirs}, want: "not installed"},
		"not in place of a deleted one": {objects: objects{theirs, binding}, want: "not installed"},
		"by getting the webhook":        {objects: objects{ours, theirs, webhook("ops", Labels())}, mayNot: true, want: "found ops/sp"},
		"by the usual namespace":        {objects: objects{usual, theirs}, mayNot: true, want: "found servicepods-system/sp"},
		"not by another's webhook":      {objects: objects{theirs, webhook("tenant", nil)}, mayNot: true, want: "cannot tell"},
		"nothing to confirm":            {mayNot: true, want: "not installed"},
	} {
		t.Run(name, func(t *testing.T) {
			var c client.Reader = fake.NewClientBuilder().WithObjects(tc.objects...).Build()
			if tc.mayNot {
				c = deploymentLister{c}
			}
			found, err := Find(t.Context(), c, tc.namespace)
			got := fmt.Sprint(err)
			if err == nil {
				got = "found " + found.String()
			}
			if !strings.Contains(got, tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
