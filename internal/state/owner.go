package state

import (
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"servicepods.io/servicepods/internal/printable"
)

// Owner is an owner reference, in one copy for all its dependents. The zero value is no owner.
type Owner struct{ handle unique.Handle[ownerReference] }

type ownerReference struct {
	kind Kind
	name string
	uid  types.UID
}

// NewOwner returns an Owner that equals every other of the same kind, name and UID.
func NewOwner(kind Kind, name string, uid types.UID) Owner {
	return Owner{unique.Make(ownerReference{kind, name, uid})}
}

// controllerOf returns the zero Owner for an object that has no controller.
func controllerOf(object metav1.Object) Owner {
	if controller := metav1.GetControllerOfNoCopy(object); controller != nil {
		return NewOwner(Kind(controller.Kind), controller.Name, controller.UID)
	}
	return Owner{}
}

// ownerOf returns the controller, or else any other owner.
func ownerOf(object metav1.Object) Owner {
	owner := controllerOf(object)
	if others := object.GetOwnerReferences(); !owner.Exists() && len(others) > 0 {
		return NewOwner(Kind(others[0].Kind), others[0].Name, others[0].UID)
	}
	return owner
}

// Exists reports whether there is an owner.
func (o Owner) Exists() bool { return o != Owner{} }

// Kind is empty if there is no owner.
func (o Owner) Kind() Kind { return o.reference().kind }

// Name is empty if there is no owner.
func (o Owner) Name() string { return o.reference().name }

// UID is empty if there is no owner.
func (o Owner) UID() types.UID { return o.reference().uid }

// String is for messages. The API server does not validate an owner's kind or name.
func (o Owner) String() string { return printable.Line(string(o.Kind())+" "+o.Name(), 128) }

func (o Owner) reference() ownerReference {
	if !o.Exists() {
		return ownerReference{}
	}
	return o.handle.Value()
}
