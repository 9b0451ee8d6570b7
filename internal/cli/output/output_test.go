package output

import (
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type note struct {
	Text string `json:"text"`
}

func (n note) WriteText(w io.Writer, wide bool) error {
	table := NewTable(w, Column{Name: "WIDE", Hidden: !wide}, Column{Name: "TEXT"}, Column{Name: "END"})
	table.Row("w", n.Text, "end")
	return table.Flush()
}

func TestFormatsKeepTextAsText(t *testing.T) {
	for format, want := range map[Format]string{
		Text: "TEXT       END\na b  [2J   end\n",
		Wide: "WIDE   TEXT       END\nw      a b  [2J   end\n",
		JSON: "{\n    \"text\": \"a\\tb\\n\\u001b[2J\"\n}\n",
		YAML: "text: \"a\\tb\\n\\e[2J\"\n",
	} {
		var got strings.Builder
		if err := format.Write(&got, note{"a\tb\n\x1b[2J"}); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got.String()); diff != "" {
			t.Errorf("format %q: %s", format, diff)
		}
	}
}

func TestStreams(t *testing.T) {
	for format, want := range map[Format]string{JSON: "{\"text\":\"a\"}\n", YAML: "---\ntext: a\n"} {
		var got strings.Builder
		if err := format.WriteItem(&got, note{"a"}); err != nil || got.String() != want {
			t.Errorf("format %q: got %q, %v", format, got.String(), err)
		}
	}
}

func TestFlagTakesOnlyWhatIsOffered(t *testing.T) {
	flag := Flag{Offered: []string{"json", "yaml"}}
	if err := flag.Set("wide"); err == nil || err.Error() != "it must be json or yaml" {
		t.Errorf("got %v", err)
	}
	if err := flag.Set("yaml"); err != nil || flag.Format != YAML {
		t.Errorf("got %q, %v", flag.Format, err)
	}
}
