package manifest

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func podWith(containers string) string {
	return `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": [` + containers + "]}}"
}

func empties(n int) string { return strings.Repeat("{},", n-1) + "{}" }

func TestHugeNumbersOfTinyValuesAreRefused(t *testing.T) {
	const (
		configMap = "apiVersion: v1\nkind: ConfigMap\ndata:\n"
		values    = "document 1: it is over the limit of 500000 values in one document"
		items     = "the input is over the limit of 100000 documents and list items"
	)
	for name, tc := range map[string]struct{ text, want string }{
		"JSON":            {podWith(empties(700_000)), values},
		"flow style":      {configMap + "  [" + strings.Repeat("1,", 600_000) + "]", values},
		"block list":      {configMap + strings.Repeat("-\n", 600_000), values},
		"block map":       {configMap + strings.Repeat(" a:\n", 600_000), values},
		"explicit keys":   {configMap + strings.Repeat(" ?\n", 600_000), values},
		"other breaks":    {configMap + strings.Repeat("-\u0085", 600_000), values},
		"one pod":         {podWith(empties(110_000)), "document 1 (Pod web): " + items},
		"many pods":       {strings.Repeat(podWith(empties(1000))+"\n---\n", 150), "document 100 (Pod web): " + items},
		"aliases":         {strings.Repeat("---\nx: &x ["+empties(1000)+"]\napiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {containers: *x, volumes: *x}\n", 100), items},
		"empty documents": {strings.Repeat("---\n", 150_000), "document 100001: " + items},
		"items of a List": {`{"apiVersion": "v1", "kind": "ConfigMapList", "items": [` + empties(110_000) + "]}", items},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := readText(tc.text); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
		})
	}
}

func TestListsThatAreNotKeptAreNotCounted(t *testing.T) {
	list := "[" + strings.Repeat("1,", 110_000) + "1]"
	text := `{"apiVersion": "example.com/v1", "kind": "Table", "rows": ` + list + "}\n---\n" +
		strings.Replace(webJSON, `"spec"`, `"status": {"conditions": `+list+`}, "spec"`, 1) + "\n---\n"
	if documents, err := readText(text + text); err != nil || len(documents) != 2 {
		t.Errorf("got %d documents and %v", len(documents), err)
	}
}

func TestMergeLimit(t *testing.T) {
	containers := func(n int) (text string, pod *corev1.Pod) {
		pod = &corev1.Pod{}
		var names []string
		for i := range n {
			names = append(names, fmt.Sprintf(`{"name": "c%d"}`, i))
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: fmt.Sprint("c", i)})
		}
		return podWith(strings.Join(names, ",")), pod
	}
	longText, longPod := containers(3001)
	shortText, shortPod := containers(1)
	longLastApplied := shortPod.DeepCopy()
	longLastApplied.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: longText}
	for name, tc := range map[string]struct {
		text    string
		stored  Object
		refused bool
	}{
		"a new object":             {longText, nil, false},
		"short lists":              {shortText, shortPod, false},
		"long in the document":     {longText, shortPod, true},
		"long in what is stored":   {shortText, longPod, true},
		"long in what was applied": {shortText, longLastApplied, true},
	} {
		t.Run(name, func(t *testing.T) {
			documents, err := readText(tc.text)
			if err != nil {
				t.Fatal(err)
			}
			_, err = documents[0].Apply(tc.stored)
			if (err != nil) != tc.refused || tc.refused && !strings.Contains(err.Error(), "over the limit of 3000 list items") {
				t.Errorf("got %v", err)
			}
		})
	}
}
