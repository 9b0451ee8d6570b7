package forecast

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"servicepods.io/servicepods/internal/plan"
)

func TestTableNamesEveryDeletionAndFoldsTheRest(t *testing.T) {
	f := Forecast{Changes: true, Actions: []Action{{Service: "idle", Verb: None, Reason: plan.NotNeeded, Message: "no pod"}}}
	for i := range 4 {
		f.Actions = append(f.Actions, Action{Service: "web", Verb: Delete, Pod: fmt.Sprint("d", i), Message: "gone"})
	}
	for i := range 6 {
		f.Actions = append(f.Actions, Action{Service: "web", Verb: Keep, Pod: fmt.Sprint("k", i), Message: "owned"})
	}
	const want = `SERVICE   ACTION   POD        DETAIL
web       Delete   d0         gone
web       Delete   d1         gone
web       Delete   d2         gone
web       Delete   d3         gone
web       Keep     k0         owned
web       Keep     k1         owned
web       Keep     k2         owned
web       Keep     (3 more)   owned

Would delete 4 pods, create 0, keep 6.
`
	var narrow, wide strings.Builder
	if err := f.WriteText(&narrow, false); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, narrow.String()); diff != "" {
		t.Error(diff)
	}
	if err := f.WriteText(&wide, true); err != nil || !strings.Contains(wide.String(), "k5") || !strings.Contains(wide.String(), "NotNeeded") {
		t.Errorf("the wide table leaves something out (%v):\n%s", err, &wide)
	}
}
