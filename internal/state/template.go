package state

import (
	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/internal/labelset"
)

// Template is the record of a PodTemplate. They are few, so it is kept whole.
type Template struct {
	Namespace   string
	Name        string
	Labels      labelset.Set
	Annotations map[string]string
	Spec        corev1.PodSpec
}

func newTemplate(t *corev1.PodTemplate) *Template {
	return &Template{
		Namespace:   t.Namespace,
		Name:        t.Name,
		Labels:      labelset.From(t.Template.Labels),
		Annotations: t.Template.Annotations,
		Spec:        t.Template.Spec,
	}
}

// Key implements Record.
func (t *Template) Key() Key { return Key{KindTemplate, t.Namespace, t.Name} }
