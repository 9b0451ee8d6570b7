package standin

import (
	"context"
	"time"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/wake/call"
)

const (
	// askEvery is the pause between a Service's visits. It doubles, up to longestPause,
	// while someone keeps undoing the wake.
	askEvery, longestPause = time.Second, 30 * time.Second
	// pageAsksFor covers a replica's stale cache and a conflict. Any longer, and a page
	// that was closed would undo the work of someone who scales down after it.
	pageAsksFor = 5 * time.Second
	// wakesLast is how long wakes are remembered after the last one.
	wakesLast = 2 * time.Minute
)

// waking is the part of a service that makes one visit at a time, for all its connections.
type waking struct {
	// asking means that a visit is under way, or the pause after one.
	asking bool
	// endPause is set while asking.
	endPause context.CancelFunc
	newest   call.Visit
	// wakes counts the visits that scaled, and fruitless those of them since backends last appeared.
	wakes, fruitless int
	scaledAt         time.Time
	// foundAsleepAt is when a visit last found the application asleep, or zero if it has been up since.
	foundAsleepAt time.Time
}

// wake has the Service woken for a browser, or until a held connection leaves.
func (s *service) wake(ctx context.Context, t *target, who caller, visit call.Visit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if who == visitor {
		t.held++
	} else if len(t.backends) == 0 {
		t.askUntil = time.Now().Add(pageAsksFor)
	}
	if s.reason == diagnosis.ScaledToZero {
		s.foundAsleepAt = time.Now()
	}
	s.newest = visit
	s.askIfDue(ctx, 0)
}

// wantsWake needs the mutex held, as do askIfDue and noteAwake.
func (s *service) wantsWake() bool {
	for _, t := range s.targets {
		if len(t.backends) == 0 && (t.held > 0 || time.Now().Before(t.askUntil)) {
			return true
		}
	}
	return false
}

// askIfDue makes a visit if one is wanted and due. failures counts the failed ones just before it.
func (s *service) askIfDue(ctx context.Context, failures int) {
	if s.asking || ctx.Err() != nil || !s.wantsWake() {
		return
	}
	if time.Since(s.scaledAt) >= wakesLast {
		s.wakes, s.fruitless = 0, 0
	}
	visit := s.newest
	visit.Service, visit.Wakes = s.name, s.wakes
	var pausing context.Context
	pausing, s.endPause = context.WithCancel(ctx)
	s.asking = true
	go s.ask(ctx, pausing, visit, failures)
}

func (s *service) ask(ctx, pausing context.Context, visit call.Visit, failures int) {
	outcome, err := s.visit(ctx, visit)
	s.mu.Lock()
	if outcome.Scaled {
		s.wakes, s.scaledAt = s.wakes+1, time.Now()
		if pausing.Err() == nil { // Otherwise the backends have overtaken this answer.
			s.fruitless++
		}
	}
	pause := min(askEvery<<min(max(s.fruitless-1, 0), 10), longestPause)
	s.mu.Unlock()
	if err == nil {
		failures = 0
	} else {
		failures++
		pause = backOff(failures)
	}
	sleep(pausing, pause)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.endPause()
	s.asking = false
	s.askIfDue(ctx, failures)
}

// noteAwake is for when backends appear. If the Service sleeps again, its next visit goes out at once.
func (s *service) noteAwake() {
	s.fruitless, s.foundAsleepAt = 0, time.Time{}
	if s.asking {
		s.endPause()
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
