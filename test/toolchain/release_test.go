package toolchain

import (
	"strings"
	"testing"
)

func TestReleaseAtAMissingCommitSaysHowToFetchIt(t *testing.T) {
	t.Setenv("SERVICEPODS_CACHE", t.TempDir())
	commit := strings.Repeat("0123456789", 4)
	_, err := ReleaseAt(t.Context(), commit)
	for _, part := range []string{"is missing", "git fetch --unshallow", "git fetch origin " + commit} {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}
