package status

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/state"
)

// Holder is the pod that stands in for a namespace's Services under OnDemand.
type Holder struct {
	Namespace string   `json:"namespace"`
	Pod       string   `json:"pod"`
	State     PodState `json:"state"`
	// Retired means that another has taken over, and that this one ends with its last connection.
	Retired bool `json:"retired,omitempty"`
	// Services are those that it is an endpoint of.
	Services []string `json:"services"`
}

func holders(ix *state.Index) []Holder {
	var all []Holder
	for _, pod := range ix.Holders() {
		holder := Holder{Namespace: pod.Namespace, Pod: pod.Name, State: stateOf(pod), Retired: !pod.Holder().Retired.IsZero(), Services: []string{}}
		for slice := range ix.HolderSlices() {
			if slice.Join.Holder.UID() == pod.UID {
				holder.Services = append(holder.Services, slice.Service)
			}
		}
		slices.Sort(holder.Services)
		holder.Services = slices.Compact(holder.Services)
		all = append(all, holder)
	}
	return all
}

func (r Report) writeHolders(w io.Writer) error {
	if len(r.Holders) == 0 || r.scope.Name != "" {
		return nil
	}
	fmt.Fprintln(w)
	table := output.NewFitted([]output.Column{{Name: "NAMESPACE", Hidden: r.scope.Namespace != ""}, {Name: "HOLDER"}, {Name: "STATE"}, {Name: "SERVICES IT ANSWERS FOR"}}...)
	for _, h := range r.Holders {
		shown := string(h.State)
		if h.Retired {
			shown += ", retired"
		}
		table.Row(h.Namespace, h.Pod, shown, strconv.Itoa(len(h.Services)))
	}
	return table.Write(w)
}
