// The model runs random histories of a namespace through the real Reconcile, cache,
// planner and admission rules, with a fake clock and a simulated API server. An
// oracle that restates the documented rules judges every write and every state of rest.
//
// The wake listener's HTTP side and the holder's program are left out: a visit asks the
// planner what to wake, from the leader's cache. Each NetworkPolicy admits nobody, so the
// planner's own tables have to cover the other kinds.
//
//	go test ./reconciler -v -run '^TestHistories$' -model.histories=100000
//
// A failure prints the shortest history that it could find, and the flags that
// replay it.
package reconciler_test

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"servicepods.io/servicepods/internal/plan"
)

const defaultHistories = 500

var (
	histories = flag.Int("model.histories", defaultHistories, "number of histories to run")
	firstSeed = flag.Uint64("model.seed", 1, "seed of the first history; each next one adds 1")
)

type counts struct {
	histories, operations                            int
	crashes, crashesMidPass                          int
	deletions, foreignDeletions                      int
	scheduledDeletions, cancellations                int
	scaleDowns, scheduledScaleDowns, restores, wakes int
	holders, furtherHolders, retirements, expiries   int
	joins, moves, rememberedCounts                   int
	sleeps, idleSleeps, wakeUps, cutWakes            int
	reasons                                          map[plan.Reason]bool
}

func newCounts() *counts { return &counts{reasons: map[plan.Reason]bool{}} }

func TestHistories(t *testing.T) {
	c, violations := newCounts(), map[violation]int{}
	for i := range *histories {
		seed := *firstSeed + uint64(i)
		s := newScript(seed)
		c.histories++
		v := s.run(c, nil).violation
		violations[v]++
		if v != "" && violations[v] == 1 {
			story := s.shrink(v).run(newCounts(), []string{}).story
			t.Errorf("%s; replay with -model.seed=%d -model.histories=1\n%s", v, seed, strings.Join(story, "\n"))
		}
	}

	t.Logf("%d histories, %d operations, %d crashes (%d within a pass)", *histories, c.operations, c.crashes, c.crashesMidPass)
	t.Logf("%d deletions by a Service (%d of other people's pods)", c.deletions, c.foreignDeletions)
	t.Logf("%d scheduled deletions made, %d cancelled", c.scheduledDeletions, c.cancellations)
	t.Logf("%d scale-downs (%d after a delay), %d restores, %d possible wakes: %d wrong, %d counts lost",
		c.scaleDowns, c.scheduledScaleDowns, c.restores, c.wakes, violations[wrongScaling], violations[lostCount])
	t.Logf("%d holders (%d for a clash of ports), %d retired (%d deleted after a day), %d slices created, %d moved, %d counts remembered: %d wrong holders, %d wrong slices",
		c.holders, c.furtherHolders, c.retirements, c.expiries, c.joins, c.moves, c.rememberedCounts, violations[wrongHolder], violations[wrongSlice])
	t.Logf("%d workloads put to sleep (%d for idleness), %d woken, %d visits cut short: %d wrong, %d namespaces left half awake",
		c.sleeps, c.idleSleeps, c.wakeUps, c.cutWakes, violations[wrongSleep], violations[halfAwake])
	t.Logf("%d wrong deletions, %d survivors, %d duplicates, %d stuck finalizers, %d other violations",
		violations[wrongDeletion], violations[survivor], violations[duplicate], violations[stuckFinalizer],
		violations[restless]+violations[wrongRest]+violations[wrongAdmission])

	if *histories < defaultHistories {
		return // a replay is too short to reach everything
	}
	if c.foreignDeletions == 0 || c.scheduledDeletions == 0 || c.cancellations == 0 {
		t.Error("no history deleted someone else's pod at once, or none after a delay, or none called that off")
	}
	if c.scheduledScaleDowns == 0 || c.restores == 0 || c.wakes == 0 {
		t.Error("no history scaled a workload down after a delay, or none restored one, or none could wake one")
	}
	if c.furtherHolders == 0 || c.expiries == 0 || c.moves == 0 || c.rememberedCounts == 0 {
		t.Error("no history needed a further holder, or none kept an old one for a day, or none moved a slice, or none remembered a count")
	}
	if c.wakeUps == 0 || c.cutWakes == 0 {
		t.Error("no history woke what it had put to sleep, or none cut a wake short")
	}
	for _, reason := range plannerReasons(t) {
		if !c.reasons[reason] {
			t.Errorf("no history reached the reason %s", reason)
		}
	}
}

// plannerReasons reads the source, so that a new reason has to be reached too.
func plannerReasons(t *testing.T) []plan.Reason {
	t.Helper()
	source, err := os.ReadFile("../internal/plan/reason.go")
	if err != nil {
		t.Fatal(err)
	}
	var reasons []plan.Reason
	for _, match := range regexp.MustCompile(`Reason = "(\w+)"`).FindAllSubmatch(source, -1) {
		reasons = append(reasons, plan.Reason(match[1]))
	}
	if len(reasons) == 0 {
		t.Fatal("found no reasons in the planner's source")
	}
	return reasons
}

// A seed is worth printing only if nothing depends on the order of a map.
func TestSeedReplaysTheSameHistory(t *testing.T) {
	for seed := range uint64(25) {
		first, second := newScript(seed).run(newCounts(), []string{}), newScript(seed).run(newCounts(), []string{})
		if diff := cmp.Diff(first.story, second.story); diff != "" {
			t.Fatalf("seed %d told two stories:\n%s", seed, diff)
		}
	}
}
