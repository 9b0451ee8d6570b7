package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
)

const (
	webYAML = "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\nspec:\n  selector:\n    app: web\n"
	webJSON = `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"selector": {"app": "web"}}}`
	other   = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "web"}}`
)

func readText(text string) ([]Document, error) {
	return Read(Input{Paths: []string{"-"}, Stdin: strings.NewReader(text)})
}

func utf16(t *testing.T, order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, bom).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestFormsOfOneService(t *testing.T) {
	crlf := strings.ReplaceAll("---\n"+webYAML+"---\n", "\n", "\r\n")
	for name, text := range map[string]string{
		"YAML":                   webYAML,
		"no final newline":       strings.TrimSpace(webYAML),
		"CRLF":                   crlf,
		"BOM":                    "\ufeff" + crlf,
		"UTF-16LE":               utf16(t, unicode.LittleEndian, unicode.UseBOM, crlf),
		"UTF-16BE JSON":          utf16(t, unicode.BigEndian, unicode.UseBOM, webJSON),
		"Latin-1 comment":        "# caf\xe9\n" + webYAML,
		"Helm":                   "---\n# Source: a/off.yaml\n---\n# Source: a/map.yaml\n" + other + "\n--- # the Service\n" + webYAML + "...\n",
		"directive":              "%YAML 1.1\n---\n" + webYAML,
		"JSON with tabs":         strings.ReplaceAll(webJSON, " ", "\n\t"),
		"whole float":            strings.Replace(webJSON, `"spec": {`, `"spec": {"ports": [{"port": 80.0}], `, 1),
		"JSON stream":            other + "\n" + webJSON,
		"JSON between ---":       other + "\n---\n" + webJSON,
		"flow style":             "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web,}}}",
		"List":                   `{"apiVersion": "v1", "kind": "List", "items": [` + other + "," + webJSON + "]}",
		"typed list":             `{"apiVersion": "v1", "kind": "ServiceList", "items": [{"metadata": {"name": "web"}, "spec": {"selector": {"app": "web"}}}]}`,
		"anchor":                 "apiVersion: v1\nkind: Service\nmetadata: {name: web, labels: &l {app: web}}\nspec: {selector: {<<: *l}}",
		"Knative's Service":      "apiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: k}\n---\n" + webYAML,
		"CR":                     strings.ReplaceAll(other+"\n---\n"+webYAML, "\n", "\r"),
		"later directive":        other + "\n...\n%YAML 1.1\n---\n" + webYAML,
		"on the separator":       "--- " + other + "\n--- " + webJSON,
		"JSON and comments":      "# a\n" + other + "\n---\n" + webJSON + " # b\n",
		"JSON with escapes":      strings.Replace(other, "web", `\ud83d\ude00 &a *a`, 1) + other + webJSON,
		"4,096 in the last line": strings.TrimSuffix(webYAML, "web\n") + strings.Repeat(" ", 4096-len("    app: web")) + "web",
		"separator in text":      "apiVersion: v1\nkind: ConfigMap\ndata:\n  9000: |\n    ---\n    kind: Service\n---\n" + webYAML,
	} {
		t.Run(name, func(t *testing.T) {
			documents, err := readText(text)
			if err != nil || len(documents) != 1 {
				t.Fatalf("got %d documents and error %v, want one", len(documents), err)
			}
			service := documents[0].Object.(*corev1.Service)
			if service.Name != "web" || !cmp.Equal(service.Spec.Selector, map[string]string{"app": "web"}) || documents[0].Unknown != nil {
				t.Errorf("read %+v", documents[0])
			}
		})
	}
}

func TestErrorsNameThePlaceAndTheCause(t *testing.T) {
	second := func(old, replacement string) string {
		return other + "\n---\n" + strings.Replace(webYAML, old, replacement, 1)
	}
	for _, tc := range []struct{ text, want string }{
		{"", "the input holds no objects"},
		{"---\n# nothing\n", "the input holds no objects"},
		{other + "\n---\nb: 1\n\tc: 2\n", "standard input, document 2: yaml: line 4"},
		{webJSON + "\n{\n\"kind\" \"Pod\"}", "document 2: json: line 3"},
		{"Error: no chart\n", "document 1: a Kubernetes object needs an apiVersion and a kind"},
		{"[" + webJSON + "]", "document 1: it is a list, not a Kubernetes object"},
		{`{"apiVersion": "v1", "kind": "List", "items": [` + webJSON + `, 7]}`, "document 1, item 2: it is the number 7"},
		{second("app: web", "version: 1.10"), `document 2 (Service web): spec.selector: the value of "version" is the number 1.1: put it in quotes`},
		{second("name: web", "name: web\n  labels: {servicepods.io/enabled: no}"), "is the boolean false: put it in quotes"},
		{second("app: web", "matchLabels: {app: web}"), "spec.selector: it takes plain labels"},
		{second("\n    app: web", " app=web"), `spec.selector: it is the text "app=web", not a map`},
		{second("app: web", "app: a,b=c"), `spec.selector: "app=a,b=c" is not a valid label`},
		{second("name: web", "generateName: web-"), "(Service): metadata.name is missing"},
		{second("name: web", `name: "a\e[2Jb"`), "(Service a [2Jb): metadata.name: "},
		{second("name: web", "name: web\n  namespace: ../x"), "metadata.namespace: "},
		{second("spec:", "spec:\n  ports: [{port: http}]"), "port: found string where int32 belongs"},
		{second("Service", "service"), "it must have apiVersion: v1 and kind: Service"},
		{second("Service", "Servce"), `apiVersion "v1" has no kind "Servce"`},
		{second("Service", "Deployment"), "it must have apiVersion: apps/v1 and kind: Deployment"},
		{"apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: b}\nspec: {selector: {matchExpressions: [{key: a, operator: Like}]}}", `spec.selector: "Like"`},
		{utf16(t, unicode.LittleEndian, unicode.IgnoreBOM, webYAML), "standard input, document 1: yaml: control characters are not allowed"},
		{"# licence\n---\n---\n" + other + "\n---\n7", "document 3: it is the number 7"},
		{other + other + other + "\n\n{,}", "document 4: json: line 3"},
		{"---\n{\n  kind: Service,\n  spec: [}\n", "yaml: line 3: did not find expected node content"},
		// kubectl's decoder would drop the second object without a word.
		{webYAML + "...\n" + webYAML, "did not find expected <document start>"},
		{webYAML + "\u2028---\u2028" + webYAML, "a second document starts"},
		{"# two\n" + other + "\n" + webJSON, "did not find expected <document start>"},
	} {
		if _, err := readText(tc.text); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("reading %q: got error %v, want %q", tc.text, err, tc.want)
		}
	}
}

func TestAnUnknownFieldIsReported(t *testing.T) {
	documents, err := readText(strings.Replace(webYAML, "selector", "Selector", 1))
	if err != nil || !cmp.Equal(documents[0].Unknown, []string{`unknown field "spec.Selector"`}) {
		t.Errorf("got %+v, %v", documents, err)
	}
}

type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return len(p), nil
}

func TestSizeLimit(t *testing.T) {
	t.Run("reading stops at the limit for all files together", func(t *testing.T) {
		first := write(t, t.TempDir(), "a.yaml", webYAML)
		stdin := &endless{}
		_, err := Read(Input{Paths: []string{first, "-"}, Stdin: stdin})
		if err == nil || !strings.Contains(err.Error(), "standard input: the input is over the limit of 16 MiB") || stdin.read != SizeLimit-len(webYAML)+1 {
			t.Errorf("got %v after %d bytes", err, stdin.read)
		}
	})
	t.Run("nested aliases", func(t *testing.T) {
		text := "a0: &a0 [x, x]\n"
		for i := range 40 {
			text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		}
		if _, err := readText(text); err == nil || !strings.Contains(err.Error(), "document 1: yaml: document contains excessive aliasing") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("aliases of a long text", func(t *testing.T) {
		text := "a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 1000) + "]"
		for _, before := range []string{"", other + "\n", other + "\n---\n"} {
			if _, err := readText(before + text); err == nil || !strings.Contains(err.Error(), "with its YAML aliases expanded, the input is over") {
				t.Errorf("after %q: got %v", before, err)
			}
		}
	})
	t.Run("aliases in many documents", func(t *testing.T) {
		text := "---\napiVersion: v1\nkind: ConfigMap\na: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 100) + "]\n"
		if _, err := readText(strings.Repeat(text, 3)); err == nil || !strings.Contains(err.Error(), "document 3: with its YAML aliases expanded") {
			t.Errorf("got %v", err)
		}
	})
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPaths(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"d/b.yml": webYAML, "d/a.json": webJSON, "d/README.md": "# no", "d/sub/c.yaml": webYAML, "svc.txt": webYAML} {
		write(t, ".", name, text)
	}
	if err := os.Symlink("d/sub", "link"); err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		in   Input
		want string
	}{
		{Input{Paths: []string{"d/"}}, "d/a.json d/b.yml"},
		{Input{Paths: []string{"d"}, Recursive: true}, "d/a.json d/b.yml d/sub/c.yaml"},
		{Input{Paths: []string{"svc.txt", "link"}}, "svc.txt link/c.yaml"},
		{Input{Paths: []string{"."}}, ".: the folder has no .yaml, .yml or .json file (-R looks in its subfolders)"},
		{Input{Paths: []string{"gone.yaml"}}, "open gone.yaml: no such file or directory"},
		{Input{Paths: []string{"https:///a.yaml"}}, "https:///a.yaml: URLs are not fetched: download it, or pipe it to -f -"},
	} {
		documents, err := Read(tc.in)
		var got []string
		for _, d := range documents {
			got = append(got, strings.TrimSuffix(d.Origin, ", document 1 (Service web)"))
		}
		if err != nil {
			got = []string{err.Error()}
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("%v: got %q, want %q", tc.in.Paths, got, tc.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(webYAML)
	f.Add(`{"apiVersion": "v1", "kind": "List", "items": [` + webJSON + "]}")
	f.Fuzz(func(t *testing.T, text string) {
		documents, err := readText(text)
		for _, d := range documents {
			if _, err = d.Apply(nil); err != nil {
				break
			}
		}
		if err != nil && strings.ContainsAny(err.Error(), "\x1b\r\n") {
			t.Errorf("the error is not plain text: %q", err)
		}
	})
}
