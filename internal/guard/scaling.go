package guard

import "servicepods.io/servicepods/internal/marks"

// These objections keep a right over Services or pods from becoming a right to scale.
// None reads --scale-workloads: what is set now takes effect when that is turned on.

// scalingPolicies holds, for each annotation, the value that scales workloads.
var scalingPolicies = []struct{ key, value string }{
	{marks.CreationPolicyKey, string(marks.OnDemand)},
	{marks.DeletionPolicyKey, string(marks.ScaleDown)},
}

// scalingPolicy returns a policy of the object's own that scales, or "". One that is
// only inherited is delegated to whoever may delete pods, and needs no further right.
func (o Object) scalingPolicy() string {
	for _, policy := range scalingPolicies {
		if marks.SameValue(o.Annotations[policy.key], policy.value) {
			return policy.value
		}
	}
	return ""
}

func setsScalingPolicy(w Write) string {
	for _, policy := range scalingPolicies {
		if marks.SameValue(w.New.Annotations[policy.key], policy.value) && !marks.SameValue(w.Old.Annotations[policy.key], policy.value) {
			return "setting the policy " + policy.value
		}
	}
	return ""
}

func inheritsScalingPolicy(w Write) string {
	for _, policy := range scalingPolicies {
		if w.Old.has(policy.key) && !w.New.has(policy.key) && w.InheritedPolicies[policy.key] == policy.value {
			return "removing " + policy.key + ", so that " + policy.value + " is inherited,"
		}
	}
	return ""
}

// setsSleepAfter lets anyone remove it, which only keeps the namespace awake.
func setsSleepAfter(w Write) string {
	if !w.brings(marks.SleepAfter) {
		return ""
	}
	return "setting or changing " + marks.SleepAfter
}

// changesWakeIgnore counts a removal, after which more requests wake.
func changesWakeIgnore(w Write) string {
	if w.Old.has(marks.WakeIgnore) == w.New.has(marks.WakeIgnore) && w.Old.Annotations[marks.WakeIgnore] == w.New.Annotations[marks.WakeIgnore] {
		return ""
	}
	return "setting, changing or removing " + marks.WakeIgnore
}

// aimsScaling counts the false original-selector that copiesOriginalSelector lets some
// write: once the namespace opts in, the reconciler takes it for a selector change.
func aimsScaling(w Write) string {
	switch policy := w.New.scalingPolicy(); {
	case w.Create || policy == "":
	case w.changesSelector():
		return "changing the selector of a Service that has the policy " + policy
	case w.NamespaceOptedOut && !hasTrueOriginal(w):
		return "writing a false " + marks.OriginalSelector + " on a Service that has the policy " + policy
	}
	return ""
}

// resumesScaling objects to the write after which a Service's own policy can act. The
// reconciler itself lifts the restriction of one that has opted out or selects nothing.
func resumesScaling(w Write) string {
	suspended := func(o Object) bool { return o.Marks.Restricted || o.OptedOut }
	policy, selects := w.New.scalingPolicy(), w.New.Selector != "" || w.New.Marks.Original != ""
	if policy == "" || !suspended(w.Old) || suspended(w.New) || !selects {
		return ""
	}
	return "removing " + marks.Restricted + " from a Service that has the policy " + policy + ", or opting it in without that,"
}
