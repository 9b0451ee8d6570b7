package settings

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Binding describes the RoleBinding from which the controller has its rights over a
// namespace's pods, workloads and slices. It is zero if those rights are cluster-wide.
type Binding struct {
	// Name is that of the RoleBinding, and of the ClusterRole that it refers to.
	Name string
	// Account is the controller's ServiceAccount, as NAMESPACE:NAME.
	Account string
}

func (b *Binding) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&b.Name, "role-binding", b.Name,
		"Write pods, workloads and slices only where a RoleBinding of this name gives --service-account the ClusterRole of the same name (default: everywhere)")
	flags.StringVar(&b.Account, "service-account", b.Account, "The controller's own ServiceAccount, as NAMESPACE:NAME; goes with --role-binding")
}

func (b *Binding) validate() error {
	namespace, account, _ := strings.Cut(b.Account, ":")
	switch {
	case *b == Binding{}:
		return nil
	case b.Name == "" || b.Account == "":
		return errors.New("--role-binding and --service-account go together")
	case len(validation.IsDNS1123Subdomain(b.Name)) > 0:
		return fmt.Errorf("--role-binding=%q is not a name such as servicepods-writer", b.Name)
	case len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(account)) > 0:
		return fmt.Errorf("--service-account=%q is not NAMESPACE:NAME", b.Account)
	}
	return nil
}
