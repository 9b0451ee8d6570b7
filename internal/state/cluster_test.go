package state

import (
	"slices"
	"testing"
)

func TestALockedNamespaceBlocksNoOther(t *testing.T) {
	var cluster Cluster
	cluster.Put(&Pod{Namespace: "slow", Name: "a"})
	cluster.Update("slow", func(*Index) {
		cluster.Put(&Pod{Namespace: "shop", Name: "b"})
		cluster.Reuse(&Pod{Namespace: "slow", Name: "a"})
		cluster.View("shop", func(ix *Index) {
			if ix.Pod("b") == nil {
				t.Error("the pod was not stored")
			}
		})
	})
}

func TestReplaceLeavesOnlyWhatIsListedOfItsKind(t *testing.T) {
	var cluster Cluster
	for _, record := range []Record{
		&Pod{Namespace: "a", Name: "stays"}, &Pod{Namespace: "a", Name: "goes"}, &Pod{Namespace: "b", Name: "goes"}, &Service{Namespace: "a", Name: "web"},
	} {
		cluster.Put(record)
	}
	listed := []Record{&Pod{Namespace: "c", Name: "new"}, &Pod{Namespace: "a", Name: "stays"}, &Pod{Namespace: "a", Name: "new"}}
	cluster.Replace(KindPod, listed, (*Index).Put, (*Index).Remove)

	var got []string
	cluster.Each(func(namespace string, ix *Index) {
		got = append(got, namespace)
		for _, records := range ix.records {
			for name := range records {
				got = append(got, namespace+"/"+name)
			}
		}
	})
	slices.Sort(got)
	if want := []string{"a", "a/new", "a/stays", "a/web", "c", "c/new"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
