package main

import (
	"fmt"
	"log"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"servicepods.io/servicepods/internal/podspec"
	"servicepods.io/servicepods/internal/standin"
)

// holderMemoryGoal leaves most of the pod's limit to the buffers of its sockets.
const holderMemoryGoal = 64 << 20

func newHolderCommand() *cobra.Command {
	config := standin.HolderConfig{ReadinessPort: podspec.HolderReadinessPort}
	cmd := &cobra.Command{
		Use:   "holder --namespace NAMESPACE --wake-address HOST:PORT --token-file PATH",
		Short: "Hold the connections of sleeping Services, and wake them",
		Long: `Hold the connections of a namespace's sleeping Services, ask the controller to
wake their applications, and relay the connections once a pod is ready. The
controller says which ports to open. This is what the holder's pod runs, under
the policy OnDemand.

After a signal it finishes its connections, for less than ` + podspec.HolderGracePeriod.String() + `; a second
signal ends it at once.`,
		Example: `  # As in the pod that the controller creates
  servicepods holder --namespace shop --wake-address servicepods-wake.servicepods-system.svc:8082 --token-file /var/run/token`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkHolderFlags(config); err != nil {
				return err
			}
			setMemoryGoal(holderMemoryGoal)
			config.Log = log.New(cmd.ErrOrStderr(), "", 0)
			holder, err := standin.NewHolder(config)
			if err != nil {
				return err
			}
			config.Log.Printf("Holding for the namespace %s, with the controller at %s", config.Namespace, config.WakeAddress)
			holder.Serve(cmd.Context())
			return nil
		},
	}
	cmd.Flags().StringVar(&config.Namespace, "namespace", "", "The namespace that the holder is in")
	cmd.Flags().StringVar(&config.WakeAddress, "wake-address", "", "The controller's wake listener, as HOST:PORT")
	cmd.Flags().StringVar(&config.TokenFile, "token-file", "", "The file with the pod's token for the wake listener")
	cmd.Flags().DurationVar(&config.HoldTimeout, "hold-timeout", 2*time.Minute, "How long to hold a connection while the application wakes")
	cmd.Flags().StringVar(&config.Host, "bind-host", "", "The address to listen on. Empty means every interface")
	return cmd
}

func checkHolderFlags(config standin.HolderConfig) error {
	host, port, _ := net.SplitHostPort(config.WakeAddress)
	number, err := strconv.ParseUint(port, 10, 16)
	switch {
	case len(validation.IsDNS1123Label(config.Namespace)) > 0:
		return fmt.Errorf("--namespace must be a namespace's name, not %q", config.Namespace)
	case host == "" || err != nil || number == 0:
		return fmt.Errorf("--wake-address must be HOST:PORT, not %q", config.WakeAddress)
	case config.HoldTimeout <= 0:
		return fmt.Errorf("--hold-timeout must be positive, not %s", config.HoldTimeout)
	}
	if _, err := os.ReadFile(config.TokenFile); err != nil {
		return fmt.Errorf("--token-file must be a file that can be read: %w", err)
	}
	return nil
}
