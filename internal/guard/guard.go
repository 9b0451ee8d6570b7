// Package guard predicts what the chart's ValidatingAdmissionPolicies will say of a write, for
// the command line and the model. It evaluates the shipped CEL with the API server's own library.
package guard

import (
	"cmp"
	"context"
	"errors"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"servicepods.io/servicepods/config"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

// Guard judges writes in the namespaces that an installation covers. It is safe for concurrent use.
type Guard struct {
	services, namespaces, orphaning validating.Validator
	optIn                           bool
}

// New returns the guard that the chart installs with these settings.
func New(s *settings.Settings) (*Guard, error) {
	services, err1 := compile(config.GuardOfServices, s)
	namespaces, err2 := compile(config.GuardOfNamespaces, s)
	orphaning, err3 := compile(config.GuardOfOrphaning, s)
	return &Guard{services, namespaces, orphaning, s.OptIn}, errors.Join(err1, err2, err3)
}

// Rights reports whether the author of a write may make some other request.
type Rights func(context.Context, authorizationv1.ResourceAttributes) (bool, error)

// Refusal is a rule that a write breaks. The API server names only the first.
type Refusal struct {
	// Invalid means that a value is wrong, whoever writes it.
	Invalid bool
	Text    string
}

// Service judges a write as it is after mutating admission. Stored is nil on a create.
func (g *Guard) Service(ctx context.Context, stored, requested *corev1.Service, in *corev1.Namespace, may Rights) ([]Refusal, error) {
	write := request{object: withType(requested), namespace: in}
	if stored != nil {
		write.old = withType(stored)
	}
	return write.judge(ctx, g.services, may)
}

// withType applies the one default of the API server's that the policy reads.
func withType(service *corev1.Service) *corev1.Service {
	defaulted := *service
	defaulted.Spec.Type = cmp.Or(service.Spec.Type, corev1.ServiceTypeClusterIP)
	return &defaulted
}

// Namespace is Service for a Namespace.
func (g *Guard) Namespace(ctx context.Context, stored, requested *corev1.Namespace, may Rights) ([]Refusal, error) {
	write := request{object: requested, namespace: requested}
	if stored != nil {
		write.old = stored
	}
	return write.judge(ctx, g.namespaces, may)
}

// Deletion judges that of a Service.
func (g *Guard) Deletion(ctx context.Context, stored *corev1.Service, options *metav1.DeleteOptions, in *corev1.Namespace, may Rights) ([]Refusal, error) {
	if state.NewNamespace(in).IsOutByLabel(g.optIn) {
		return nil, nil // as the policy's namespaceSelector has it
	}
	return request{old: stored, options: options, namespace: in}.judge(ctx, g.orphaning, may)
}

// request holds all that the policies read of an admission request.
type request struct {
	object, old, options runtime.Object
	namespace            *corev1.Namespace
}

func (r request) judge(ctx context.Context, policy validating.Validator, may Rights) (refusals []Refusal, err error) {
	// CEL would take a failure to ask for a no.
	rights := authorizer.AuthorizerFunc(func(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		allowed, failure := may(ctx, authorizationv1.ResourceAttributes{
			Namespace: a.GetNamespace(), Verb: a.GetVerb(), Group: a.GetAPIGroup(), Resource: a.GetResource(), Subresource: a.GetSubresource(),
		})
		if err = cmp.Or(err, failure); allowed {
			return authorizer.DecisionAllow, "", nil
		}
		return authorizer.DecisionDeny, "", nil
	})
	kind, resource := corev1.SchemeGroupVersion.WithKind(""), corev1.SchemeGroupVersion.WithResource("")
	attributes := &admission.VersionedAttributes{
		Attributes:      admission.NewAttributesRecord(r.object, r.old, kind, r.namespace.Name, "", resource, "", "", r.options, true, &user.DefaultInfo{}),
		VersionedObject: admission.NewLazyObject(r.object), VersionedOldObject: admission.NewLazyObject(r.old),
	}
	for _, d := range policy.Validate(ctx, resource, attributes, nil, r.namespace, celconfig.RuntimeCELCostBudget, rights).Decisions {
		if d.Action == validating.ActionDeny {
			refusals = append(refusals, Refusal{Invalid: d.Reason == metav1.StatusReasonInvalid, Text: d.Message})
		}
	}
	return refusals, err
}
