package marks

import (
	"fmt"
	"strings"
	"testing"
)

func TestWakeIgnore(t *testing.T) {
	for value, want := range map[string]string{
		"":                                `[] []`,
		"/Healthz, Pingdom":               `["/Healthz" "pingdom"] []`,
		"/up,\r\n  Uptime Kuma\r\n/ping,": `["/up" "uptime kuma" "/ping"] []`,
		"/healthz, /":                     `[] [servicepods.io/wake-ignore: "/" begins every path, so nothing would wake; it has no effect]`,
		strings.Repeat("a,", 1025):        `[] [servicepods.io/wake-ignore: it has 2050 bytes, and the limit is 2048; it has no effect]`,
	} {
		c := ReadChoices(OnService, nil, map[string]string{WakeIgnore: value})
		if got := fmt.Sprintf("%q %v", c.WakeIgnore, c.Problems); got != want || c.WakeIgnore == nil || c.Doubtful {
			t.Errorf("%.40q: got %s, want %s", value, got, want)
		}
	}
}
