package doctor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func right(roleKind, verb, group, resource, name string) string {
	return fmt.Sprintf("%s: %s %s %s %s", roleKind, verb, group, resource, name)
}

// shippedRights reads the roles in one of the rendered manifests.
func shippedRights(t *testing.T, name string) sets.Set[string] {
	t.Helper()
	file, err := os.Open("../../../config/" + name)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rights := sets.New[string]()
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		var role rbacv1.Role
		err := decoder.Decode(&role)
		if errors.Is(err, io.EOF) {
			return rights
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, rule := range role.Rules {
			if len(rule.ResourceNames) == 0 {
				rule.ResourceNames = []string{""}
			}
			for _, verb := range rule.Verbs {
				for _, group := range rule.APIGroups {
					for _, resource := range rule.Resources {
						for _, name := range rule.ResourceNames {
							rights.Insert(right(role.Kind, verb, group, resource, name))
						}
					}
				}
			}
		}
	}
}

func TestNeedsAreTheShippedRights(t *testing.T) {
	t.Run("by default", func(t *testing.T) { compareNeeds(t, "default/rbac.yaml", false) })
	t.Run("for workloads", func(t *testing.T) { compareNeeds(t, "workloads/workloads.yaml", true) })
}

func compareNeeds(t *testing.T, manifest string, forWorkloads bool) {
	checked := sets.New[string]()
	for _, n := range needsOf("servicepods") {
		if (n.purpose == toScale || n.purpose == toWake || n.purpose == toPlanHolders) != forWorkloads {
			continue
		}
		kind := "ClusterRole"
		if n.purpose == toLead || n.purpose == toReportLeader {
			kind = "Role"
		}
		for verb := range strings.FieldsSeq(n.verbs) {
			checked.Insert(right(kind, verb, n.group, n.resource, n.name))
		}
	}
	shipped := shippedRights(t, manifest)
	if unchecked := shipped.Difference(checked); unchecked.Len() > 0 {
		t.Errorf("needs lacks %q", sets.List(unchecked))
	}
	if ungranted := checked.Difference(shipped); ungranted.Len() > 0 {
		t.Errorf("the shipped roles lack %q", sets.List(ungranted))
	}
}
