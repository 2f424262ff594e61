package suite

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agentbatch/agentbatch/internal/rawjson"
	"github.com/agentbatch/agentbatch/internal/secret"
	"github.com/agentbatch/agentbatch/internal/spell"
	"github.com/agentbatch/agentbatch/providers"
)

// last returns the assignment to key that is in effect.
func (y layer) last(key string) (assignment, bool) {
	for _, a := range slices.Backward(y) {
		if a.key == key {
			return a, true
		}
	}
	return assignment{}, false
}

// place returns where a setting, or the last of its entries, is set.
func (y layer) place(key string) position {
	for _, a := range slices.Backward(y) {
		if a.key == key || strings.HasPrefix(a.key, key+".") {
			return a.at
		}
	}
	return position{}
}

func (y layer) sets(key string) bool {
	_, found := y.last(key)
	return found
}

// faulty reports whether a setting, or an entry of it, had a fault. What depends on it is then not checked.
func (y layer) faulty(keys ...string) bool {
	return slices.ContainsFunc(y, func(a assignment) bool {
		setting, _, _ := strings.Cut(a.key, ".")
		return a.apply == nil && slices.Contains(keys, setting)
	})
}

func (l *loader) settle(all layer, can providers.Capabilities) *settings {
	s := defaultSettings()
	s.use, s.options = can.Name, newOptionSet(can.Options)
	for _, a := range all {
		if a.apply != nil {
			a.apply(s)
		}
	}
	for _, name := range sortedKeys(l.Override.Vars) {
		s.forcedVars.Set(name, rawjson.Quote(l.Override.Vars[name]))
	}
	return s
}

// resolve gives a job an arm for each of its providers.
func (l *loader) resolve(job *Job, own layer, at position) {
	base := slices.Concat(l.defaults, own)
	job.written = l.settle(base, providers.Capabilities{}).providers
	labels := job.written
	if len(l.Override.Providers) > 0 {
		for _, label := range labels {
			l.entryOf(label)
		}
		labels = nil
		for _, text := range l.Override.Providers {
			labels = append(labels, located{text, flag("--provider")})
		}
	}
	if len(labels) == 0 && !base.faulty("provider") {
		l.fault(at, `this job has no "provider"`)
	}

	for i, label := range labels {
		if slices.ContainsFunc(labels[:i], func(earlier located) bool { return label.is(earlier.text) }) {
			l.fault(label.at, "provider %q is listed twice", label.text)
		} else if e := l.entryOf(label); e != nil {
			job.Arms = append(job.Arms, l.arm(job, label, e, own, at))
		}
	}
	l.addEarlierArms(job, own, at)
	if len(job.Arms) == 0 { // so that its other faults are reported now, too
		l.checkTemplates(l.settle(base, providers.Capabilities{}), base, at)
		return
	}

	cases := job.Arms[0].settings.cases
	job.cases = cases.rows
	for _, arm := range job.Arms {
		if arm.settings.cases != cases {
			l.fault(at, `providers %q and %q have different "cases"; the providers of one job share them`, job.Arms[0].Label, arm.Label)
		}
	}
}

// addEarlierArms keeps the providers that a resumed run has had, in their order, unless the file no longer has them.
func (l *loader) addEarlierArms(job *Job, own layer, at position) {
	var arms []*Arm
	for _, scope := range l.Earlier {
		for _, label := range scope.labels(job) {
			name, _, _ := strings.Cut(label, ":")
			if i := slices.IndexFunc(job.Arms, func(arm *Arm) bool { return arm.Label == label }); i >= 0 {
				arms, job.Arms = append(arms, job.Arms[i]), slices.Delete(job.Arms, i, i+1)
			} else if e := l.entries[name]; e != nil && e.provider != nil && !slices.ContainsFunc(arms, func(arm *Arm) bool { return arm.Label == label }) {
				arms = append(arms, l.arm(job, located{label, flag("--provider, in the run so far")}, e, own, at))
			}
		}
	}
	job.Arms = append(arms, job.Arms...)
}

// entryOf returns the entry that a label names, if it is sound.
func (l *loader) entryOf(label located) *entry {
	name, _, _ := strings.Cut(label.text, ":")
	e, known := l.entries[name]
	if !known {
		l.fault(label.at, "%s", spell.Unknown("provider", name, sortedKeys(l.entries)))
	}
	if !known || e.provider == nil {
		return nil
	}
	return e
}

func (l *loader) arm(job *Job, label located, e *entry, own layer, at position) *Arm {
	all, can := slices.Concat(l.defaults, e.layer, own), e.provider.Capabilities()
	s := l.settle(all, can)
	l.checkAgreement(own, e, map[string]bool{"model": strings.Contains(label.text, ":"), "repeat": l.Override.Repeat > 0})
	l.checkTemplates(s, all, at)
	l.checkObservable(s, can)
	return l.bind(job, label, e, s, all)
}

// bind puts settings and a provider together.
func (l *loader) bind(job *Job, label located, e *entry, s *settings, all layer) *Arm {
	can := e.provider.Capabilities()
	if e.missing != nil {
		l.fault(label.at, "%v", e.missing)
	}
	if _, model, namesModel := strings.Cut(label.text, ":"); namesModel {
		if s.model = (located{strings.TrimSpace(model), label.at}); s.model.is("") {
			l.fault(label.at, `expected a model after ":"`)
		}
	}
	if can.NeedsCommand && e.command == nil && !e.layer.sets("command") {
		l.fault(label.at, `provider %q has no "command"; give it one under "providers"`, e.name.text)
	}

	arm := &Arm{
		Job: job, Label: label.text, Provider: e.provider, Repeat: s.repeat, Gate: s.gate, Limits: e.limits, settings: s,
		Agent:   Agent{Use: can.Name, Executable: e.executable.text, Command: e.command, Auth: providers.Auth(e.auth.text), Env: map[string]string{}, EnvRemove: s.envRemove},
		Request: s.request, Retries: s.retries, MaxWait: s.maxWait, Prices: e.prices, Account: cmp.Or(e.account, can.Name),
	}
	if can.NeedsCommand {
		arm.Account = cmp.Or(e.account, e.name.text)
	}
	arm.Request.Policy, arm.Request.SuiteDir = can.PolicyOr(s.request.Policy), l.suite.Dir
	arm.Request.MCPServers, arm.Request.Options, arm.Request.Isolation = s.mcpServers(), s.options.render("{}"), s.isolation.written()
	if !arm.Request.Policy.Unrestricted() {
		arm.Agent.EnvRemove = slices.Concat(s.envRemove, s.serversCredentials())
	}
	if s.session != nil {
		arm.Request.Session = s.session.text
	}
	for _, followup := range s.followups {
		arm.Request.Followups = append(arm.Request.Followups, followup.text)
	}
	for name, value := range s.env {
		arm.Agent.Env[name] = value.text
	}
	var err error
	if arm.Request.Model, err = e.model(s.model.text); err != nil {
		l.fault(s.model.at, "%s: %v", label.text, err)
	}
	if can.QuotaByModel && e.account == "" && arm.Request.Model.Name != "" {
		arm.Account += ":" + arm.Request.Model.Name
	}
	for _, refusal := range can.Refusals(arm.Request) {
		if !all.faulty("policy", "isolation") && (refusal.Setting != "repair" || !all.faulty("schema")) {
			l.fault(cmp.Or(all.place(refusal.Setting), label.at), "%s", refusal.Reason)
		}
	}
	l.fingerprint(arm)
	return arm
}

// checkAgreement refuses a job that would override its provider entry, since
// two arms of a comparison could then silently become one.
func (l *loader) checkAgreement(own layer, e *entry, overridden map[string]bool) {
	for name := range l.Override.Vars {
		overridden["vars."+name] = true
	}
	for _, a := range own {
		theirs, found := e.layer.last(a.key)
		if !found || a.key == "" || overridden[a.key] {
			continue
		}
		if ours, _ := own.last(a.key); ours.apply != nil && theirs.apply != nil && ours.identity() != theirs.identity() {
			l.fault(ours.at, "this job and provider %q (line %d) disagree on %q; keep one, or move this one to \"defaults\"",
				e.name.text, theirs.at.line, a.key)
		}
	}
}

// checkEnviron reports each ${NAME} that the caller's environment lacks.
func (l *loader) checkEnviron() {
	if l.Environ == nil {
		return
	}
	caller := providers.Env{Inherited: l.Environ}
	inspect := func(values []located, inArgv bool) {
		for _, value := range values {
			for _, match := range envReference.FindAllStringSubmatch(value.text, -1) {
				if read, set := caller.Lookup(match[1]); !set && match[1] != "" {
					l.fault(value.at.find(match[0]), "environment variable %s is not set", match[1])
				} else if inArgv && len(read) >= secret.Shortest && !isPath(read) {
					l.fault(value.at.find(match[0]), `every user of this machine can see a command's arguments; pass %s in the server's "env"`, match[1])
				}
			}
		}
	}
	for _, arm := range append(l.suite.Arms(), l.suite.Judges...) {
		if arm.Chosen() {
			inspect(arm.settings.references(), false)
			for _, server := range arm.settings.servers {
				inspect(server.words, true)
			}
		}
	}
}
