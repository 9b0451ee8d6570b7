package plan

// Reason is the stable, one-word form of an explanation. It appears in
// conditions, metric labels and JSON output, so none may be renamed.
type Reason string

// Why is a Reason and a clause that spells it out. The clause holds no count
// and no name of someone else's pod: it goes into the condition, which must not
// change with every pod.
type Why struct {
	Reason Reason
	Text   string
}

// Why a Service is left out.
const (
	NamespaceExcluded Reason = "NamespaceExcluded"
	OptedOut          Reason = "OptedOut"
	NoSelector        Reason = "NoSelector"
)

// Whose endpoint is ready.
const (
	ExistingPods      Reason = "ExistingPods"
	ExternalEndpoints Reason = "ExternalEndpoints"
	CreatedPod        Reason = "CreatedPod"
	Placeholder       Reason = "Placeholder"
)

// Why a Service's creation policy asks for no pod of ours.
const (
	CreationDisabled  Reason = "CreationDisabled"
	PodsNotReady      Reason = "PodsNotReady"
	PodsUnschedulable Reason = "PodsUnschedulable"
	ExternalNotReady  Reason = "ExternalNotReady"
	WorkloadExists    Reason = "WorkloadExists"
	ControllerOwned   Reason = "ControllerOwned"
)

// Why our pod is withheld or withdrawn although the policy asks for it.
const (
	// The first three also spare someone else's pod.
	SelectedByOtherService Reason = "SelectedByOtherService"
	Restricted             Reason = "Restricted"
	DisruptionBudget       Reason = "DisruptionBudget"
	NamespaceTerminating   Reason = "NamespaceTerminating"
	WorkloadBlocked        Reason = "WorkloadBlocked"
	RemoteBackends         Reason = "RemoteBackends"
	SharedPlaceholder      Reason = "SharedPlaceholder"
	TemplateNotFound       Reason = "TemplateNotFound"
	WakeBlocked            Reason = "WakeBlocked"
)

// Why else no endpoint is ready.
const (
	PodStarting Reason = "PodStarting"
	PodFailing  Reason = "PodFailing"
	// CreateFailed comes from the reconciler, which alone knows of a refusal.
	CreateFailed Reason = "CreateFailed"
	Terminating  Reason = "Terminating"
)

// Why else a pod is deleted.
const (
	SelectorChanged Reason = "SelectorChanged"
	ServiceDeleted  Reason = "ServiceDeleted"
	DelayElapsed    Reason = "DelayElapsed"
	NotNeeded       Reason = "NotNeeded"
	OutOfDate       Reason = "OutOfDate"
	Finished        Reason = "Finished"
	Ownerless       Reason = "Ownerless"
	Relabelled      Reason = "Relabelled"
)

// Why else a pod is spared.
const (
	StillSelected Reason = "StillSelected"
	Orphaned      Reason = "Orphaned"
	KeepMarked    Reason = "Keep"
	CreatedLater  Reason = "CreatedLater"
	PolicyCreated Reason = "PolicyCreated"
	Owned         Reason = "Owned"
	OwnsService   Reason = "OwnsService"
	ServiceOwned  Reason = "ServiceOwned"
	WorkloadLabel Reason = "WorkloadLabel"
	Bystander     Reason = "Bystander"
	Typo          Reason = "Typo"
	MisspeltKey   Reason = "MisspeltKey"
	NeverSelected Reason = "NeverSelected"
)

// Why else a scheduled deletion is cancelled.
const (
	NoLongerSelected Reason = "NoLongerSelected"
	OwnerChanged     Reason = "OwnerChanged"
)

// Why else a workload is scaled, spared or written to.
const (
	SelectedAgain       Reason = "SelectedAgain"
	TemplateNotSelected Reason = "TemplateNotSelected"
	WouldLoseClaims     Reason = "WouldLoseClaims"
	AlreadyAtZero       Reason = "AlreadyAtZero"
	ScaledByOthers      Reason = "ScaledByOthers"
	PolicyChanged       Reason = "PolicyChanged"
	ReplicasOwned       Reason = "ReplicasOwned"
	// WorkloadScaledDown is why such a workload's pods go.
	WorkloadScaledDown Reason = "WorkloadScaledDown"
)

// Why a workload is put to sleep or woken.
const (
	Idle    Reason = "Idle"
	Asked   Reason = "Asked"
	Visited Reason = "Visited"
	// Stirred means that another workload of the same sleep has been started.
	Stirred Reason = "Stirred"
)

var (
	replicasOwned        = Why{ReplicasOwned, "a server-side apply of its count would conflict with ours"}
	stillSelected        = Why{StillSelected, "selected by the new selector"}
	createdAfterDeletion = Why{CreatedLater, "created after the Service was deleted"}
	misspeltKey          = Why{MisspeltKey, "spared while a servicepods.io key is misspelt or misplaced"}
	scaledByOthers       = Why{ScaledByOthers, "scaled up by someone else"}
	outOfDate            = Why{OutOfDate, "it is out of date"}
	hasFinished          = Why{Finished, "it has finished"}
	serviceDeleted       = Why{ServiceDeleted, "the Service was deleted"}
	selectorChanged      = Why{SelectorChanged, "the selector changed"}
	selectsNothing       = Why{NoSelector, "the Service selects nothing"}
	namespaceExcluded    = Why{NamespaceExcluded, "the installation does not cover the namespace"}
	namespaceOptedOut    = Why{OptedOut, "the namespace has opted out"}
	policyCreated        = Why{PolicyCreated, "spared by deletion policy Created"}
	orphaned             = Why{Orphaned, "orphaned by --cascade=orphan"}
)
