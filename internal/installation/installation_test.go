package installation

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestArgumentsAreExpandedAsByTheKubelet(t *testing.T) {
	fromField := func(path string) *corev1.EnvVarSource {
		return &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}
	}
	i := &Installation{&appsv1.Deployment{}}
	i.Spec.Template.Annotations = map[string]string{"example.com/image": "sp:v2"}
	got := i.expandedArgs(corev1.Container{
		Env: []corev1.EnvVar{
			{Name: "POLICY", Value: "Created"},
			{Name: "POLICY", Value: "All"},
			{Name: "IMAGE", ValueFrom: fromField("metadata.annotations['example.com/image']")},
			{Name: "NODE", ValueFrom: fromField("spec.nodeName")},
		},
		Args: []string{"$(POLICY)", "--image=$(IMAGE)", "$$(IMAGE)", "$(NODE)", "$(UNSET)"},
	})
	if diff := cmp.Diff([]string{"All", "--image=sp:v2", "$(IMAGE)", "$(NODE)", "$(UNSET)"}, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestSettingsComeFromTheControllerAndNotASidecar(t *testing.T) {
	i := &Installation{&appsv1.Deployment{}}
	i.Spec.Template.Spec.Containers = []corev1.Container{{Args: []string{"proxy", "--dry-run"}}}
	if _, err := i.Settings(); err == nil {
		t.Error("got settings from a Deployment without a controller")
	}
	i.Spec.Template.Spec.Containers = append(i.Spec.Template.Spec.Containers, corev1.Container{Args: []string{"run", "--deletion-policy=All"}})
	if s, err := i.Settings(); err != nil || s.DryRun || s.DeletionPolicy != "All" {
		t.Errorf("got %+v, %v", s, err)
	}
}
