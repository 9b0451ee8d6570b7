package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

// An older API server keeps the variables of all policies in one map, and crashes if
// a request reads it while a policy is compiled. The guard must not be that reader.
func TestTheGuardIsEvaluatedWhileOtherPoliciesAreCompiled(t *testing.T) {
	ns := env.Namespace(t)
	var writers sync.WaitGroup
	defer writers.Wait()
	writing, stop := context.WithCancel(t.Context())
	defer stop()
	for range 4 {
		writers.Go(func() {
			for writing.Err() == nil {
				err := ns.Client.Create(writing, kit.Service("web", "app=web", kit.Annotation(kit.DeletionPolicy, "All")), client.DryRunAll)
				if err != nil && writing.Err() == nil {
					t.Errorf("a Service that the guard looks at: %v", err)
					return
				}
			}
		})
	}
	for round := range 5 {
		compileAPolicy(t, ns, fmt.Sprint("neighbour", round))
	}
}

// compileAPolicy returns when a policy with many variables refuses the ConfigMap of that name.
func compileAPolicy(t *testing.T, ns *kit.Namespace, name string) {
	t.Helper()
	policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
			ResourceNames: []string{name},
			RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			},
		}}},
		Validations: []admissionv1.Validation{{Expression: "false"}},
	}}
	for i := range 1000 {
		policy.Spec.Variables = append(policy.Spec.Variables, admissionv1.Variable{Name: fmt.Sprint(name, "_", i), Expression: "true"})
	}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: policy.ObjectMeta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
	for _, object := range []client.Object{policy, binding} {
		must(t, env.Client.Create(t.Context(), object))
		defer func() { must(t, env.Client.Delete(t.Context(), object)) }()
	}
	kit.Eventually(t, "policy "+name+" to be in force", func() error {
		err := ns.Client.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, client.DryRunAll)
		if err == nil {
			return errors.New("it refuses nothing")
		}
		if !strings.Contains(err.Error(), "ValidatingAdmissionPolicy") {
			t.Fatal(err)
		}
		return nil
	})
}
