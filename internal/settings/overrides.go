package settings

import (
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"
)

// Overrides are the fields of a placeholder pod that an installation may set.
// None of them can weaken the pod's security context.
type Overrides struct {
	Labels            map[string]string             `json:"labels,omitempty"`
	Annotations       map[string]string             `json:"annotations,omitempty"`
	ImagePullSecrets  []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	ImagePullPolicy   corev1.PullPolicy             `json:"imagePullPolicy,omitempty"`
	NodeSelector      map[string]string             `json:"nodeSelector,omitempty"`
	Tolerations       []corev1.Toleration           `json:"tolerations,omitempty"`
	Affinity          *corev1.Affinity              `json:"affinity,omitempty"`
	PriorityClassName string                        `json:"priorityClassName,omitempty"`
	Resources         corev1.ResourceRequirements   `json:"resources,omitzero"`
}

// Set implements pflag.Value. A misspelt field is an error.
func (o *Overrides) Set(text string) error {
	*o = Overrides{}
	unknown, err := strictjson.UnmarshalStrict([]byte(text), o)
	invalid := append(metav1validation.ValidateLabels(o.Labels, field.NewPath("labels")),
		apivalidation.ValidateAnnotations(o.Annotations, field.NewPath("annotations"))...)
	return errors.Join(append(unknown, err, invalid.ToAggregate())...)
}

// String implements pflag.Value.
func (o *Overrides) String() string {
	text, err := json.Marshal(o)
	if err != nil || string(text) == "{}" {
		return ""
	}
	return string(text)
}

// Type implements pflag.Value.
func (*Overrides) Type() string { return "json" }
