package kit

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// JSON returns a value as JSON, which is YAML too.
func JSON[T any](t testing.TB, value T) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Lacking returns an error that names the first of parts that text does not contain.
func Lacking(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q does not contain %q", text, part)
		}
	}
	return nil
}

// WantText fails the test for each of parts that text lacks. Any run of white space
// in text counts as one space, since tables pad their cells.
func WantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	squeezed := strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		if !strings.Contains(squeezed, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
