package chart

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/toolchain"
)

func TestWhenTheMutatingPolicyIsRendered(t *testing.T) {
	t.Parallel()
	// Only a cluster, or Argo CD on its behalf, tells Helm of kinds.
	const fromACluster = ",v1/Service"
	for _, tc := range []struct {
		version, apis string
		want          bool
	}{
		{"1.35.2", "", false},
		{"1.36.0", "", true},
		{"v1.37.1-gke.100", "", true},
		{"1.37.0", fromACluster, false},
		{"1.37.0", fromACluster + "," + mutatingPolicyAPI, true},
	} {
		text, err := offline(t, toolchain.Helm, "", "template", "servicepods", chartDir, "--kube-version="+tc.version, "--api-versions="+certManagerAPI+tc.apis)
		must(t, err)
		if got := parse(t, text)["MutatingAdmissionPolicy/servicepods-restrict"] != nil; got != tc.want {
			t.Errorf("on %s with %q it is rendered: %t, want %t", tc.version, tc.apis, got, tc.want)
		}
	}
}

func TestASecondApplyChangesNothing(t *testing.T) {
	t.Parallel()
	c, err := cluster.Start(t.Context(), cluster.Options{NoControllerManager: true, NoNode: true})
	must(t, err)
	t.Cleanup(c.Stop)
	kustomizations := []string{"default"}
	if c.Version >= 36 {
		kustomizations = append(kustomizations, "mutating-policy")
	}
	for _, name := range kustomizations {
		apply := func() (printed, budgetVersion string) {
			out, err := c.Kubectl(t.Context(), "apply", "--kustomize", "../../config/"+name)
			must(t, err)
			budget, err := c.Clientset.PolicyV1().PodDisruptionBudgets("servicepods-system").Get(t.Context(), "servicepods", metav1.GetOptions{})
			must(t, err)
			return out.Stdout, budget.ResourceVersion
		}
		_, before := apply()
		printed, after := apply()
		if !strings.Contains(printed, "validatingadmissionpolicy") {
			t.Fatalf("%s: kubectl printed %q", name, printed)
		}
		for line := range strings.Lines(printed) {
			// A budget's selector has the patch strategy "replace", so kubectl sends it
			// every time, and says "configured" although nothing is stored.
			sameBudget := strings.HasPrefix(line, "poddisruptionbudget") && before == after
			if !strings.HasSuffix(line, " unchanged\n") && !sameBudget {
				t.Errorf("%s: %s", name, line)
			}
		}
	}
}

// The API server cannot check a name that is read through dyn, and would refuse the request instead.
func TestPoliciesReadOnlyTheVariablesThatTheyHave(t *testing.T) {
	t.Parallel()
	all, reads := withValues("").render(t), 0
	read := regexp.MustCompile(`(dyn\()?\bvariables\b\)?\.?(\w*)`)
	for _, name := range []string{"services", "orphaning", "namespaces", "namespace-label"} {
		var declared []string
		check := func(expression string) {
			for _, match := range read.FindAllStringSubmatch(expression, -1) {
				if reads++; match[1] == "" || !slices.Contains(declared, match[2]) {
					t.Errorf("policy %s reads %s, which has a type or is not declared before", name, match[0])
				}
			}
		}
		spec := typed[admissionv1.ValidatingAdmissionPolicy](t, all, "ValidatingAdmissionPolicy/servicepods-"+name).Spec
		for _, variable := range spec.Variables {
			check(variable.Expression)
			declared = append(declared, variable.Name)
		}
		for _, validation := range spec.Validations {
			check(validation.Expression + " " + validation.MessageExpression)
		}
	}
	if reads == 0 {
		t.Error("no variable is read")
	}
}
