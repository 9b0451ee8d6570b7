package kit

import (
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
)

// UserWithRole returns a new user who has one of Kubernetes' own roles, such as edit, in the namespace.
func (ns *Namespace) UserWithRole(role string) *cluster.User {
	ns.t.Helper()
	user, err := ns.env.NewUser(role + "@" + ns.Name)
	ns.must(err)
	ns.Create(&rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user.Name}},
	})
	Eventually(ns.t, "the role to be in force", func() error {
		return user.Client.List(ns.t.Context(), &appsv1.DeploymentList{}, client.InNamespace(ns.Name))
	})
	return user
}
