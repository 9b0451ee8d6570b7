package state

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
)

// Binding is the record of a RoleBinding.
type Binding struct {
	Namespace string
	Name      string
	// ClusterRole is empty if it refers to a Role.
	ClusterRole string
	// Accounts are the ServiceAccounts among its subjects, as NAMESPACE:NAME.
	Accounts []string
}

// NewBinding returns the record of a RoleBinding.
func NewBinding(b *rbacv1.RoleBinding) *Binding {
	record := &Binding{Namespace: b.Namespace, Name: b.Name}
	if b.RoleRef.Kind == "ClusterRole" {
		record.ClusterRole = b.RoleRef.Name
	}
	for _, subject := range b.Subjects {
		switch account, isAccount := strings.CutPrefix(subject.Name, "system:serviceaccount:"); {
		case subject.Kind == rbacv1.ServiceAccountKind:
			record.Accounts = append(record.Accounts, cmp.Or(subject.Namespace, b.Namespace)+":"+subject.Name)
		case subject.Kind == rbacv1.UserKind && isAccount:
			record.Accounts = append(record.Accounts, account)
		}
	}
	return record
}

// Grants reports whether it gives an account the ClusterRole that has its own name. It takes nil.
func (b *Binding) Grants(account string) bool {
	return b != nil && b.ClusterRole == b.Name && slices.Contains(b.Accounts, account)
}

// Key implements Record.
func (b *Binding) Key() Key { return Key{KindBinding, b.Namespace, b.Name} }
