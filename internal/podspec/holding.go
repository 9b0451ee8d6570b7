package podspec

import (
	"encoding/json"
	"fmt"
	"net"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The variables that carry a Holding.
const (
	// WakeAddressEnv makes a placeholder a holder.
	WakeAddressEnv   = "SERVICEPODS_WAKE_ADDRESS"
	tokenFileEnv     = "SERVICEPODS_WAKE_TOKEN_FILE"
	holdTimeoutEnv   = "SERVICEPODS_HOLD_TIMEOUT"
	readinessPortEnv = "SERVICEPODS_READINESS_PORT"
	namedPortsEnv    = "SERVICEPODS_NAMED_PORTS"
)

// Holding is what a holder's pod tells its program.
type Holding struct {
	WakeAddress, TokenFile string
	// Timeout is how long a connection is held.
	Timeout       time.Duration
	ReadinessPort uint16
	// NamedPorts says which of the holder's ports stand for a named target.
	NamedPorts map[uint16]string
}

// LeaveLimit is how long connections may outlast the pod's deletion. It is no longer
// because a drain, and the deletion of a namespace, wait for it.
func (h Holding) LeaveLimit() time.Duration { return h.Timeout + 3*time.Minute }

// GracePeriod leaves the program time to end its connections itself.
func (h Holding) GracePeriod() time.Duration { return h.LeaveLimit() + 5*time.Second }

func (h Holding) env() []corev1.EnvVar {
	named, _ := json.Marshal(h.NamedPorts) // It always encodes, and in order.
	return []corev1.EnvVar{
		{Name: WakeAddressEnv, Value: h.WakeAddress},
		{Name: tokenFileEnv, Value: h.TokenFile},
		{Name: holdTimeoutEnv, Value: h.Timeout.String()},
		{Name: readinessPortEnv, Value: strconv.Itoa(int(h.ReadinessPort))},
		{Name: namedPortsEnv, Value: string(named)},
	}
}

// ReadHolding reads a holder's environment.
func ReadHolding(getenv func(string) string) (Holding, error) {
	invalid := func(name, want string) (Holding, error) {
		return Holding{}, fmt.Errorf("$%s must be %s, not %q", name, want, getenv(name))
	}
	h := Holding{WakeAddress: getenv(WakeAddressEnv), TokenFile: getenv(tokenFileEnv)}
	if host, port, err := net.SplitHostPort(h.WakeAddress); err != nil || host == "" || port == "" {
		return invalid(WakeAddressEnv, "HOST:PORT")
	}
	if h.TokenFile == "" {
		return invalid(tokenFileEnv, "a path")
	}
	timeout, err := time.ParseDuration(getenv(holdTimeoutEnv))
	if err != nil || timeout <= 0 {
		return invalid(holdTimeoutEnv, "a duration above zero")
	}
	port, err := strconv.ParseUint(getenv(readinessPortEnv), 10, 16)
	if err != nil || port == 0 {
		return invalid(readinessPortEnv, "a port's number")
	}
	if json.Unmarshal([]byte(getenv(namedPortsEnv)), &h.NamedPorts) != nil {
		return invalid(namedPortsEnv, `an object such as {"8080":"http"}`)
	}
	h.Timeout, h.ReadinessPort = timeout, uint16(port)
	return h, nil
}

// What the holder's program and its pod agree on.
const (
	// HolderGracePeriod is how long a holder that is deleted has to finish its connections.
	HolderGracePeriod = 30 * time.Second
	// HolderReadinessPort is above the ports that Linux gives to outgoing connections.
	HolderReadinessPort = 61441
)
