package guard

import (
	"fmt"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/cel/environment"

	"servicepods.io/servicepods/internal/settings"
)

// compile prepares the policy that a manifest begins with. It gives the variables that stand
// for the controller's flags the values that Helm would.
func compile(manifest string, s *settings.Settings) (validating.Validator, error) {
	var policy registrationv1.ValidatingAdmissionPolicy
	if err := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)).Decode(&policy); err != nil {
		return nil, fmt.Errorf("reading the guard: %w", err)
	}
	compiler, err := cel.NewCompositedCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()))
	if err != nil {
		return nil, fmt.Errorf("compiling %s: %w", policy.Name, err)
	}
	flags := map[string]string{
		"defaultDelay": fmt.Sprintf("%q", s.DeletionDelay), "optIn": fmt.Sprint(s.OptIn),
		"defaultCreationPolicy": fmt.Sprintf("%q", s.CreationPolicy), "defaultDeletionPolicy": fmt.Sprintf("%q", s.DeletionPolicy),
	}
	declared := cel.OptionalVariableDeclarations{HasAuthorizer: true}
	for _, v := range policy.Spec.Variables {
		if value, isFlag := flags[v.Name]; isFlag {
			v.Expression = value
		}
		compiler.CompileAndStoreVariable(&validating.Variable{Name: v.Name, Expression: v.Expression}, declared, environment.StoredExpressions)
	}
	var conditions, rules []cel.ExpressionAccessor
	for _, condition := range policy.Spec.MatchConditions {
		conditions = append(conditions, (*matchconditions.MatchCondition)(&condition))
	}
	for _, rule := range policy.Spec.Validations {
		rules = append(rules, &validating.ValidationCondition{Expression: rule.Expression, Message: rule.Message, Reason: rule.Reason})
	}
	all := func(expressions ...cel.ExpressionAccessor) cel.ConditionEvaluator {
		return compiler.CompileCondition(expressions, declared, environment.StoredExpressions)
	}
	matcher := matchconditions.NewMatcher(all(conditions...), policy.Spec.FailurePolicy, "policy", "validate", policy.Name)
	return validating.NewValidator(all(rules...), matcher, all(), all(), policy.Spec.FailurePolicy, nil), nil
}
