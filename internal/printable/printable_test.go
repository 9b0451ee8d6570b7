package printable

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestLine(t *testing.T) {
	for _, tc := range []struct {
		text  string
		limit int
		want  string
	}{
		{"plain", 5, "plain"},
		{"a\nb\x1b[2Jc\u202e", 20, "a b [2Jc "},
		{"abcdefgh", 7, "abcd..."},
		{"ééééé", 8, "éé..."},
	} {
		if got := Line(tc.text, tc.limit); got != tc.want {
			t.Errorf("Line(%q, %d) = %q, want %q", tc.text, tc.limit, got, tc.want)
		}
	}
}

func TestQuoteIsShortAndEscaped(t *testing.T) {
	got := Quote("\n" + strings.Repeat("x", 1<<18))
	if want := `"\n` + strings.Repeat("x", 60) + `..."`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestAMessageKeepsItsCause(t *testing.T) {
	got := Message("pulling\n"+strings.Repeat("é", 1000)+": not\x1b found", 64)
	if len(got) > 64 || !utf8.ValidString(got) || !strings.HasPrefix(got, "pulling é") || !strings.HasSuffix(got, "é: not  found") {
		t.Errorf("got %q", got)
	}
}

func TestListCountsWhatItLeavesOut(t *testing.T) {
	for total, want := range map[int]string{2: "a, b", 3: "a, b and 1 more"} {
		if got := List([]string{"a", "b"}, total); got != want {
			t.Errorf("of %d names: got %q, want %q", total, got, want)
		}
	}
}
