package state

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"servicepods.io/servicepods/internal/labelset"
)

func TestLookupsAgreeWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	randomSet := func() labelset.Set {
		labels := map[string]string{}
		for range random.IntN(4) {
			labels[string(rune('a'+random.IntN(4)))] = fmt.Sprint(random.IntN(2))
		}
		return labelset.From(labels)
	}
	var labelled byLabels[int]
	var selectors bySelector[int]
	sets := map[int]labelset.Set{}
	forget := func(id int) {
		labelled.remove(sets[id], id)
		selectors.remove(sets[id], id)
		delete(sets, id)
	}

	for range 5000 {
		id := random.IntN(40)
		forget(id)
		if random.IntN(4) > 0 {
			sets[id] = randomSet()
			labelled.add(sets[id], id)
			selectors.add(sets[id], id)
		}
		query := randomSet()
		var selected, selecting []int
		for id := range 40 {
			if query.Selects(sets[id]) {
				selected = append(selected, id)
			}
			if sets[id].Selects(query) {
				selecting = append(selecting, id)
			}
		}
		if got := slices.Sorted(labelled.selectedBy(query)); !slices.Equal(got, selected) {
			t.Fatalf("%q selects %v, want %v, of %v", query, got, selected, sets)
		}
		if got := slices.Sorted(selectors.selecting(query)); !slices.Equal(got, selecting) {
			t.Fatalf("%q is selected by %v, want %v, of %v", query, got, selecting, sets)
		}
	}

	for id := range sets {
		forget(id)
	}
	if left := len(labelled.groups) + len(labelled.byPair) + len(selectors.byPair); left > 0 {
		t.Errorf("%d entries outlive their items", left)
	}
}

func TestACommonLabelGathersNoLongList(t *testing.T) {
	var selectors bySelector[int]
	for i := range 5000 {
		selectors.add(labelset.From(map[string]string{"a-team": "shop", "name": fmt.Sprint(i)}), i)
	}
	if n := len(selectors.byPair["a-team=shop"]); n > 1 {
		t.Errorf("every pod event would test %d selectors", n)
	}
}
