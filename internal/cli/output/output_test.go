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

func TestFittedWrapsAndCutsNothing(t *testing.T) {
	x := func(n int) string { return strings.Repeat("x", n) }
	for name, tc := range map[string]struct {
		rows [][]string
		want []string
	}{
		"a full line": {[][]string{{"a", "b", x(46) + " " + x(45)}}, []string{"a   b   " + x(46) + " " + x(45)}},
		"one more":    {[][]string{{"a", "b", x(46) + " " + x(46)}}, []string{"a   b   " + x(46), "          " + x(46)}},
		"paragraphs":  {[][]string{{"a", "b", "one", "two"}, {"cc", "d", ""}}, []string{"a    b   one", "         two", "cc   d"}},
		"a long word": {[][]string{{"a", "b", x(100)}}, []string{"a   b   " + x(90), "          " + x(10)}},
		"wide letters": {
			[][]string{{"a", "b", strings.Repeat("語", 47)}}, []string{"a   b   " + strings.Repeat("語", 45), "          語語"},
		},
		"long names":      {[][]string{{x(70), "b", x(30)}, {x(70), "b", "fits"}}, []string{x(70) + "   b", "    " + x(30), x(70) + "   b   fits"}},
		"very long names": {[][]string{{x(63), x(63), "c"}, {"a", "b", "c"}}, []string{x(63), x(63), "    c", "a b", "    c"}},
		"control codes":   {[][]string{{"a\x1b", "b", "c\n\u202ed"}}, []string{"a    b   c d"}},
	} {
		table := NewFitted(Column{}, Column{}, Column{})
		for _, row := range tc.rows {
			table.Row(row...)
		}
		var got strings.Builder
		if err := table.Write(&got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(strings.Join(tc.want, "\n")+"\n", got.String()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestALongCommandCanBePasted(t *testing.T) {
	name := strings.Repeat("x", 63)
	want := "  kubectl -n " + name + " logs \\\n    pod/" + name + " --previous"
	if diff := cmp.Diff(want, Command("kubectl -n "+name+" logs pod/"+name+" --previous")); diff != "" {
		t.Error(diff)
	}
}
