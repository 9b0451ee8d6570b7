package forecast

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"servicepods.io/servicepods/internal/cli/manifest"
	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/state"
)

// byNamespace gives each document its namespace, and sorts them into those. A
// Namespace comes first among its own: it decides how the rest are admitted.
func (c Change) byNamespace(reader *snapshot.Reader) (map[string][]manifest.Document, error) {
	selector, err := labels.Parse(c.Labels)
	if err != nil {
		return nil, err
	}
	last := map[state.Key]manifest.Document{}
	for _, d := range c.Apply {
		if !selector.Matches(labels.Set(d.Object.GetLabels())) {
			continue
		}
		key := state.Key{Kind: state.Kind(d.Kind), Namespace: cmp.Or(d.Object.GetNamespace(), c.Namespace), Name: d.Object.GetName()}
		switch {
		case key.Kind == state.KindNamespace:
			key.Namespace = key.Name
			d.Object.SetNamespace("")
		case c.Enforced && key.Namespace != c.Namespace:
			return nil, fmt.Errorf("%s: its namespace is %s, but --namespace is %s", d.Origin, key.Namespace, c.Namespace)
		default:
			d.Object.SetNamespace(key.Namespace)
		}
		if earlier, ok := last[key]; ok {
			reader.Warn("%s replaces %s", d.Origin, earlier.Origin)
		}
		for _, field := range d.Unknown {
			reader.Warn("%s: %s", d.Origin, field)
		}
		last[key] = d
	}
	if len(last) == 0 && len(c.Delete) == 0 {
		reader.Warn("no document is a Service or has a bearing on one")
	}

	sorted := map[string][]manifest.Document{}
	for key, d := range last {
		sorted[key.Namespace] = append(sorted[key.Namespace], d)
	}
	for _, documents := range sorted {
		slices.SortFunc(documents, func(a, b manifest.Document) int {
			return cmp.Or(cmp.Compare(a.Object.GetNamespace(), b.Object.GetNamespace()), cmp.Compare(a.Origin, b.Origin))
		})
	}
	return sorted, nil
}
