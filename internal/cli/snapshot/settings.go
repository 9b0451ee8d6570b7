package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
)

// Source is where the settings of a snapshot came from, before any override.
type Source string

// The sources. Under the last two, the settings are the defaults.
const (
	FromController Source = "Controller"
	NotInstalled   Source = "NotInstalled"
	Forbidden      Source = "Forbidden"
)

// Settings tells the user what an answer rests on.
type Settings struct {
	Source         Source               `json:"source"`
	CreationPolicy marks.CreationPolicy `json:"creationPolicy"`
	DeletionPolicy marks.DeletionPolicy `json:"deletionPolicy"`
	DeletionDelay  metav1.Duration      `json:"deletionDelay"`
	OptIn          bool                 `json:"optIn,omitempty"`
	ScaleWorkloads bool                 `json:"scaleWorkloads,omitempty"`

	controller string
	overridden []string
	// unconfirmed says that the missing right is not that to list Deployments.
	unconfirmed bool
	// scalingAssumed says that the plans scale, although the controller may not.
	scalingAssumed bool
}

// String is a sentence.
func (s Settings) String() string {
	var text string
	switch s.Source {
	case FromController:
		text = "Using the settings of Deployment " + s.controller
	case NotInstalled:
		text = "servicepods is not installed: using the default settings"
	case Forbidden:
		text = "You may not list Deployments to find the controller's settings: using the defaults"
		if s.unconfirmed {
			text = "You may not read which Deployment is the controller: using the defaults"
		}
	}
	if len(s.overridden) > 0 {
		text += ", with your " + strings.Join(s.overridden, " and ")
	}
	deletion := string(s.DeletionPolicy)
	if s.DeletionDelay.Duration > 0 {
		deletion += " after " + s.DeletionDelay.Duration.String()
	}
	var scope string
	if s.ScaleWorkloads {
		scope = ", scaling on"
	}
	if s.OptIn {
		scope += ", in namespaces labelled " + marks.Enabled + "=true"
	}
	return fmt.Sprintf("%s (creation %s, deletion %s%s).", text, s.CreationPolicy, deletion, scope)
}

// overridable lists the controller's flags that decide which pods come and go.
var overridable = []struct {
	flag string
	copy func(to, from *settings.Settings)
}{
	{"creation-policy", func(to, from *settings.Settings) { to.CreationPolicy = from.CreationPolicy }},
	{"deletion-policy", func(to, from *settings.Settings) { to.DeletionPolicy = from.DeletionPolicy }},
	{"deletion-delay", func(to, from *settings.Settings) { to.DeletionDelay = from.DeletionDelay }},
	{"namespaces", func(to, from *settings.Settings) { to.Namespaces = from.Namespaces }},
	{"exclude-namespaces", func(to, from *settings.Settings) { to.ExcludeNamespaces = from.ExcludeNamespaces }},
	{"opt-in", func(to, from *settings.Settings) { to.OptIn = from.OptIn }},
	{"scale-workloads", func(to, from *settings.Settings) { to.Workloads.Scale = from.Workloads.Scale }},
}

// Overrides replace settings of the controller's. The zero value replaces none.
type Overrides struct {
	given *settings.Settings
	flags *pflag.FlagSet
}

// AddOverrideFlags adds the flags of `servicepods run` that a user may override.
func AddOverrideFlags(flags *pflag.FlagSet) Overrides {
	o := Overrides{given: &settings.Settings{}, flags: pflag.NewFlagSet("run", pflag.ContinueOnError)}
	o.given.AddFlags(o.flags)
	for _, setting := range overridable {
		flag := o.flags.Lookup(setting.flag)
		flag.Usage = "Answer as if the controller had this flag. " + flag.Usage
		flags.AddFlag(flag)
	}
	return o
}

func (o Overrides) apply(to *settings.Settings) (flags []string) {
	for _, setting := range overridable {
		if o.flags != nil && o.flags.Changed(setting.flag) {
			setting.copy(to, o.given)
			flags = append(flags, "--"+setting.flag)
		}
	}
	return flags
}

func (r *Reader) settings(ctx context.Context) (settings.Settings, Settings, error) {
	in, told := settings.Default(), Settings{}
	installed, err := installation.Find(ctx, r.Client, "")
	if unconfirmed, ok := errors.AsType[*installation.UnconfirmedError](err); ok {
		told.unconfirmed = true
		r.warnUnlessQuiet("not using the settings of Deployment %s: anyone can give a Deployment our labels, "+
			"and you may not get the MutatingWebhookConfiguration that names the controller", unconfirmed.Candidates)
	} else if apierrors.IsForbidden(err) {
		if usual, usualErr := installation.Find(ctx, r.Client, installation.UsualNamespace); usualErr == nil {
			installed, err = usual, nil
		}
	}
	switch {
	case installation.IsNotInstalled(err):
		told.Source = NotInstalled
	case apierrors.IsForbidden(err):
		told.Source = Forbidden
	case err != nil:
		return in, told, err
	default:
		told.Source, told.controller = FromController, installed.String()
		if in, err = installed.Settings(); err != nil {
			return in, told, err
		}
	}
	if in.DryRun {
		r.Warn("the controller runs with --dry-run: it only logs what is shown here")
	}
	told.overridden = r.Overrides.apply(&in)
	told.CreationPolicy, told.DeletionPolicy = in.CreationPolicy, in.DeletionPolicy
	told.DeletionDelay.Duration, told.OptIn, told.ScaleWorkloads = in.DeletionDelay, in.OptIn, in.Workloads.Scale
	// To assume the default would be to promise that no workload is scaled.
	if told.Source == Forbidden && !slices.Contains(told.overridden, "--scale-workloads") {
		in.Workloads.Scale, told.scalingAssumed = true, true
	}
	return in, told, in.Validate()
}
