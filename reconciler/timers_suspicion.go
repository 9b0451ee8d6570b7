package reconciler

import "time"

// suspicionLasts is how long a fault that may pass by itself must stay the same to be believed.
const suspicionLasts = 10 * time.Second

// suspicion times such a fault, which it knows by its description.
type suspicion struct {
	fault   string
	lastsAt time.Time
	lasted  bool
}

// note is given "" if nothing is suspected.
func (s *suspicion) note(fault string, now time.Time) {
	if fault != s.fault {
		s.fault, s.lastsAt = fault, now.Add(suspicionLasts)
	}
	s.lasted = fault != "" && !now.Before(s.lastsAt)
}

// await asks for a reconcile when the fault will have lasted.
func (s *suspicion) await(next *requeue) {
	if s.fault != "" && !s.lasted {
		next.noLaterThan(s.lastsAt)
	}
}
