package reconciler_test

// The pools are small, so that names are reused and selectors overlap.
var (
	serviceNames = []string{"web", "api", "canary", "admin", "metrics"}
	podNames     = []string{"p1", "p2", "p3", "web-debug"}
	labelSets    = []pairs{
		{"app": "a"}, {"app": "a"}, {"app": "b"}, {"tier": "x"}, {"app": "a", "tier": "x"}, {"app": "b", "tier": "x"},
		{"app": "a", keyMember: "db-0"}, {"app": "a", "tier": "y"}, {"app": "A"}, {keyHolder: "true"}, nil,
	}
	creationPolicies = []string{"Never", "IfNoWorkload", "IfNoPods", "IfNoneReady", " ifnoneready ", "OnDemand", "ondemand"}
	deletionPolicies = []string{"Created", "Unowned", "ScaleDown", "scaledown ", "All", "ALL "}
	delays           = []string{"0", "2s", "1m"}
	enabledValues    = []string{"false", "false", "", "", "true", "False"}
	templateNames    = []string{"page", "page", "other"}
)

func (h *history) someUser() user { return pick(h, admin, admin, servicesOnly) }

// setOrRemove changes one annotation.
func (h *history) setOrRemove(annotations pairs, key string, values ...string) pairs {
	if h.oneIn(4) {
		return annotations.without(key)
	}
	return annotations.with(key, pick(h, values...))
}

// manifest is what a user would write: no marks, and no more than they may ask for.
func (h *history) manifest(name string, by user) service {
	v := service{name: name, selector: pick(h, h.labels...), port: pick[int32](h, 80, 80, 8080), externalName: h.oneIn(20), headless: h.oneIn(6), dualStack: h.oneIn(8)}
	if h.oneIn(6) {
		v.owner = pick(h, owner{"Route", "route", "route"}, owner{"ConfigMap", "cm", "cm"}, owner{"Pod", podNames[0], "any"})
	}
	if h.oneIn(30) {
		v.annotations = v.annotations.with(keyGlobal, "true")
	}
	if by == admin && h.oneIn(6) {
		v.annotations = v.annotations.with(keyDelay, pick(h, delays...))
	}
	if h.oneIn(30) {
		v.annotations = v.annotations.with(keyMisspelt, "Created")
	}
	if h.oneIn(10) {
		v.enabled = pick(h, enabledValues...)
	}
	if h.oneIn(4) {
		v.annotations = v.annotations.with(keyCreation, pick(h, creationPolicies...))
	}
	if by == admin && h.oneIn(4) {
		v.annotations = v.annotations.with(keyDeletion, pick(h, deletionPolicies...))
	}
	if by == admin && h.oneIn(3) {
		v.annotations = h.withSource(v.annotations)
	}
	return v
}

func (h *history) withSource(annotations pairs) pairs {
	if h.oneIn(2) {
		return h.setOrRemove(annotations.without(keyTemplate), keyImage, "app:1", "app:2")
	}
	return h.setOrRemove(annotations.without(keyImage), keyTemplate, templateNames...)
}

func (h *history) createService() {
	name, by := pick(h, h.names...), h.someUser()
	if h.services[name] != nil {
		h.changeSelector()
		return
	}
	if h.namespace.terminating {
		return
	}
	v := h.manifest(name, by)
	v.uid, v.created, v.held = h.newUID(), h.second(), h.oneIn(8)
	switch {
	case by == admin && h.oneIn(6):
		// It predates the installation, so nothing has checked its values.
		if h.oneIn(2) {
			v.annotations = v.annotations.with(pick(h, keyCreation, keyDeletion, keyDelay, keyOriginal), "app in (a,b)")
		}
		v.selectorSet, v.typeSet = h.second(), h.second()
		h.logf("%v was there before admission", &v)
		h.putService(v)
		return
	case h.oneIn(6):
		// It is a copy of another Service's manifest.
		v.annotations, v.finalizer = v.annotations.with(keyOriginal, pick(h, h.labels...).String()), h.oneIn(2)
	}
	h.logf("%s creates %v", by, &v)
	h.submit(request{by: by, new: v, ordinary: true})
}

// update lets someone edit one of the Services.
func (h *history) update(edit func(*request)) {
	old := someOf(h, h.services)
	if old == nil {
		return
	}
	r := request{by: h.someUser(), old: old, new: *old}
	edit(&r)
	h.logf("%s updates %v (through the status: %t)", r.by, &r.new, r.status)
	h.submit(r)
}

func (h *history) changeSelector() {
	h.update(func(r *request) {
		if h.oneIn(8) {
			r.new.externalName = !r.new.externalName
		} else {
			r.new.selector = pick(h, h.labels...)
		}
		needsRight := r.new.annotations.has(keyImage) || r.new.annotations.has(keyTemplate) || fold(r.new.annotations[keyDeletion]) == "scaledown"
		r.ordinary = r.new.deleted == 0 && (r.by == admin || !needsRight)
	})
}

func (h *history) changePort() {
	h.update(func(r *request) { r.new.port, r.ordinary = pick[int32](h, 80, 8080, 9090), true })
}

// replaceService is kubectl replace, which drops every mark.
func (h *history) replaceService() {
	h.update(func(r *request) {
		v, old := h.manifest(r.old.name, r.by), r.old
		if h.oneIn(2) {
			v.selector = old.selector
		}
		v.serving, v.headless = old.serving, old.headless
		v.uid, v.deleted, v.orphaned, v.backed, v.actedOn, v.untrusted = old.uid, old.deleted, old.orphaned, old.backed, old.actedOn, old.untrusted
		v.created, v.swept, v.yielded = old.created, old.swept, old.yielded
		r.new, r.ordinary = v, v.deleted == 0 && (r.by == admin || !old.annotations.has(keyDeletion) && !old.annotations.has(keyDelay))
	})
}

func (h *history) configureService() {
	h.update(func(r *request) {
		r.status = h.oneIn(6)
		switch v := &r.new; h.dice.IntN(6) {
		case 3:
			v.annotations = h.setOrRemove(v.annotations, keyDelay, delays...)
		case 0:
			v.annotations = h.setOrRemove(v.annotations, keyCreation, creationPolicies...)
		case 1:
			v.annotations = h.setOrRemove(v.annotations, keyDeletion, deletionPolicies...)
		case 2:
			v.annotations = h.withSource(v.annotations)
		default:
			v.enabled = pick(h, enabledValues...)
		}
	})
}

func (h *history) tamperWithMarks() {
	h.update(func(r *request) {
		r.status = h.oneIn(3)
		switch v := &r.new; h.dice.IntN(5) {
		case 0, 1:
			v.annotations = h.setOrRemove(v.annotations, keyOriginal, pick(h, h.labels...).String())
			if !r.status && h.oneIn(2) {
				v.selector = pick(h, h.labels...)
			}
		case 2:
			v.annotations = h.setOrRemove(v.annotations, keyRestricted, "false", " False", "true")
		case 3:
			v.finalizer = false
		default:
			v.held = false
		}
	})
}

// deleteService may delete one again, which replaces the choice to orphan.
func (h *history) deleteService() {
	old := someOf(h, h.services)
	if old == nil {
		return
	}
	v := *old
	v.orphaned = h.oneIn(4)
	if v.deleted == 0 {
		v.deleted = h.second()
	}
	h.logf("Service %s is deleted (orphan: %t)", v.name, v.orphaned)
	h.putService(v)
}
