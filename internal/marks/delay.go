package marks

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"servicepods.io/servicepods/internal/printable"
)

// Delay is a Service's or a Namespace's DeletionDelayKey annotation.
type Delay struct {
	Set bool
	// Invalid means that it cannot be read, so that no pod's time can be worked out.
	Invalid  bool
	Duration time.Duration
}

// delayForm is a Go duration with no sign, and with too few digits to overflow.
// The guard has the same expression, because CEL cannot catch an error.
var delayForm = regexp.MustCompile(`^(0|([0-9]{1,9}(\.[0-9]{1,9})?(ns|us|µs|ms|s)|[0-9]{1,5}(\.[0-9]{1,9})?(m|h)){1,6})$`)

// ParseDelay reads a deletion delay. Letter case matters, since 1M may be meant as a month.
func ParseDelay(value string) (time.Duration, error) {
	text := strings.TrimSpace(value)
	if !delayForm.MatchString(text) {
		return 0, fmt.Errorf("%s is not a duration such as 90s, 10m or 24h", printable.Quote(value))
	}
	return time.ParseDuration(text)
}
