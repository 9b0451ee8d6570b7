package settings

import (
	"fmt"
	"net"
	"time"

	"github.com/spf13/pflag"
)

// Workloads are the settings of the policies ScaleDown and OnDemand.
type Workloads struct {
	// Scale is off unless the installation has granted the rights for it.
	Scale bool
	// WakeAddress is the host and port at which holders reach the wake listener.
	WakeAddress string
	// HoldTimeout is how long a holder holds a connection for the application.
	HoldTimeout time.Duration
}

var defaultWorkloads = Workloads{WakeAddress: "servicepods-wake.servicepods-system.svc:8082", HoldTimeout: 2 * time.Minute}

func (w *Workloads) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&w.Scale, "scale-workloads", w.Scale, "Honour the policies ScaleDown and OnDemand, which need the right to patch Deployments and StatefulSets")
	flags.StringVar(&w.WakeAddress, "wake-address", w.WakeAddress, "The HOST:PORT at which holders reach the wake listener")
	flags.DurationVar(&w.HoldTimeout, "hold-timeout", w.HoldTimeout, "How long a holder holds a connection while the application wakes")
}

func (w *Workloads) validate() error {
	const longestHold = time.Hour
	if host, port, err := net.SplitHostPort(w.WakeAddress); err != nil || host == "" || port == "" {
		return fmt.Errorf("--wake-address=%q is not HOST:PORT", w.WakeAddress)
	}
	if w.HoldTimeout < time.Second || w.HoldTimeout > longestHold {
		return fmt.Errorf("--hold-timeout=%s is not between 1s and %s", w.HoldTimeout, longestHold)
	}
	return nil
}
