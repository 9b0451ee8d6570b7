// Package guard predicts what the chart's ValidatingAdmissionPolicies will say of a
// write, for the command line and the model. The API server enforces the CEL.
package guard

import (
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"

	"servicepods.io/servicepods/internal/marks"
)

// Policy is the Go copy of one of those policies. It has one rule for each
// validation, in the same order, and TestGuardAgreesWithItsGoCopy in test/e2e
// compares the two by position.
type Policy []Rule

// Rule is one reason to refuse a write.
type Rule struct {
	Name string
	Kind ViolationKind
	// Right exempts whoever has it from a rule of kind MissingRight.
	Right Right
	// objection says what is wrong with a write, or for a rule with a Right, what
	// the write does that needs it. It is empty if the rule has no objection.
	objection func(Write) string
}

// Services copies guard.yaml. It covers Services and their status.
var Services = slices.Concat(policyRules, Policy{
	{Name: "ValidImage", Kind: InvalidValue, objection: bringsInvalidSource(marks.Image)},
	{Name: "ValidTemplate", Kind: InvalidValue, objection: bringsInvalidSource(marks.PodTemplate)},
	{Name: "OneSource", Kind: InvalidValue, objection: bringsSecondSource},
	{Name: "ChoosePod", Kind: MissingRight, Right: RightToCreatePods, objection: choosesPod},
	{Name: "LiftRestriction", Kind: MissingRight, Right: RightToDeletePods, objection: liftsRestriction},
	{Name: "TiePods", Kind: MissingRight, Right: RightToDeletePods, objection: tiesPodsUnrestricted},
	{Name: "TrueOriginalSelector", Kind: ForgedMark, objection: forgesOriginalSelector},
	{Name: "CopyOriginalSelector", Kind: MissingRight, Right: RightToDeletePods, objection: copiesOriginalSelector},
	{Name: "AimScaling", Kind: MissingRight, Right: RightToScale, objection: aimsScaling},
	{Name: "ResumeScaling", Kind: MissingRight, Right: RightToScale, objection: resumesScaling},
	{Name: "PrepareOrphaning", Kind: MissingRight, Right: RightToDeletePods, objection: preparesOrphaning},
	{Name: "KeepOrphanFinalizer", Kind: ForgedMark, objection: dropsOrphanFinalizer},
})

// Orphaning copies guard-orphaning.yaml. It covers the deletion of Services.
var Orphaning = Policy{
	{Name: "OrphanRestricted", Kind: MissingRight, Right: RightToDeletePods, objection: orphansRestricted},
}

// Namespaces copies guard-namespaces.yaml. It covers Namespaces and their subresources.
var Namespaces = slices.Concat(policyRules, Policy{
	{Name: "OptNamespaceIn", Kind: MissingRight, Right: RightToDeletePods, objection: optsNamespaceIn},
	{Name: "JoinNamespace", Kind: MissingRight, Right: RightToDeletePods, objection: joinsNamespace},
	{Name: "ValidSleepAfter", Kind: InvalidValue, objection: bringsInvalid(marks.SleepAfter, marks.ParseSleepAfter)},
	{Name: "SetSleepAfter", Kind: MissingRight, Right: RightToPutToSleep, objection: setsSleepAfter},
})

// policyRules copy servicepods.policyValidations in _admission.tpl.
var policyRules = Policy{
	{Name: "ValidCreationPolicy", Kind: InvalidValue, objection: bringsInvalid(marks.CreationPolicyKey, marks.ParseCreationPolicy)},
	{Name: "ValidDeletionPolicy", Kind: InvalidValue, objection: bringsInvalid(marks.DeletionPolicyKey, marks.ParseDeletionPolicy)},
	{Name: "ChangeDeletionPolicy", Kind: MissingRight, Right: RightToDeletePods, objection: changesDeletionPolicy},
	{Name: "ValidDeletionDelay", Kind: InvalidValue, objection: bringsInvalid(marks.DeletionDelayKey, marks.ParseDelay)},
	{Name: "ShortenDeletionDelay", Kind: MissingRight, Right: RightToDeletePods, objection: shortensDeletionDelay},
	{Name: "SetScalingPolicy", Kind: MissingRight, Right: RightToScale, objection: setsScalingPolicy},
	{Name: "InheritScalingPolicy", Kind: MissingRight, Right: RightToScale, objection: inheritsScalingPolicy},
	{Name: "ChangeWakeIgnore", Kind: MissingRight, Right: RightToScale, objection: changesWakeIgnore},
}

// Check returns the rules that a write breaks when it comes from someone with
// these rights in the namespace. The API server's refusal names the first. No
// guard applies in a namespace that the installation does not cover.
func (g Policy) Check(write Write, rights ...Right) []Violation {
	var violations []Violation
	for _, rule := range g {
		text := rule.objection(write)
		if text == "" || rule.Kind == MissingRight && slices.Contains(rights, rule.Right) {
			continue
		}
		if rule.Kind == MissingRight {
			text = fmt.Sprintf("%s needs the right to %s", text, rule.Right)
		}
		violations = append(violations, Violation{Rule: rule.Name, Kind: rule.Kind, Right: rule.Right, Text: text})
	}
	return violations
}

// Violation is a rule that a write breaks.
type Violation struct {
	Rule string
	Kind ViolationKind
	// Right is the one that is missing, if Kind is MissingRight.
	Right Right
	Text  string
}

// ViolationKind says what would get a refused write admitted.
type ViolationKind string

const (
	// InvalidValue calls for another value. One that is stored already blocks nothing.
	InvalidValue ViolationKind = "InvalidValue"
	// MissingRight calls for another requester.
	MissingRight ViolationKind = "MissingRight"
	// ForgedMark calls for leaving alone what the reconciler will take as fact.
	ForgedMark ViolationKind = "ForgedMark"
)

// Right is something that a requester may do in the namespace of the write.
type Right string

// The rights that the guard asks the authorizer about.
const (
	RightToCreatePods Right = "create pods"
	RightToDeletePods Right = "delete pods"
	RightToScale      Right = "scale workloads"
	RightToPutToSleep Right = "scale workloads and patch CronJobs"
)

func (r Right) String() string { return string(r) }

// Attributes returns what the authorizer must allow, all of it, for someone to have the right.
func (r Right) Attributes(namespace string) []authorizationv1.ResourceAttributes {
	switch r {
	case RightToCreatePods:
		return []authorizationv1.ResourceAttributes{{Namespace: namespace, Verb: "create", Resource: "pods"}}
	case RightToDeletePods:
		return []authorizationv1.ResourceAttributes{{Namespace: namespace, Verb: "delete", Resource: "pods"}}
	case RightToPutToSleep:
		return append(RightToScale.Attributes(namespace), authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "patch", Group: "batch", Resource: "cronjobs"})
	case RightToScale:
		return []authorizationv1.ResourceAttributes{
			{Namespace: namespace, Verb: "patch", Group: "apps", Resource: "deployments", Subresource: "scale"},
			{Namespace: namespace, Verb: "patch", Group: "apps", Resource: "statefulsets", Subresource: "scale"},
		}
	}
	return nil
}
