package backtest

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/scope"
)

// A scene is an observation rebuilt from a record, with what is not known of it.
type scene struct {
	policy.Observation
	memory policy.Memory
	at     time.Time

	// unknown says of some fields why they are not known, and lacks says why nothing is.
	unknown map[string]string
	lacks   string
	// framed is set when the record mixes the values of a page and a frame, and unread when it has neither's.
	framed, unread bool
	// noMemory is set when no record shows what was remembered at the time.
	noMemory bool

	// given holds the parameters of a request that are stored.
	given map[string]string
	// noNames says why the names of its parameters are not known, if so.
	noNames   string
	uncounted map[policy.Condition]bool
}

func (s *Session) recall(state *evidence.RecordState, r *evidence.Record) *scene {
	sc := &scene{memory: r.Context.Remembered, at: r.Context.CapturedAt, unknown: map[string]string{}}
	if state.Address() == "" {
		return sc
	}
	urls := []string{state.Address()}
	if t := state.Target; t != nil {
		frame := string(t.FrameURL)
		if sc.Target, sc.framed = t.Observed(), frame != "" && frame != state.Address(); sc.framed {
			urls = append(urls, frame)
		}
	}
	for _, url := range urls {
		var doc policy.Document
		if doc, sc.unknown = s.Now.Recall(s.Was, url, state.Fields); state.Text != nil {
			doc.Text = &policy.Text{Value: *state.Text, Truncated: state.Truncated, Unread: len(state.Unread) > 0}
		}
		if sc.Documents = append(sc.Documents, doc); policy.IsRedacted(scope.ParseURL(url).Address()) {
			sc.lacks = "the page's address was redacted"
		}
	}
	if slices.ContainsFunc(evidence.ReadParams(r.Context.Params).Uploads, func(f evidence.File) bool { return policy.IsRedacted(f.Name) }) {
		sc.lacks = "a file's name was redacted"
	}
	return sc
}

// withRequest returns the scene of a request that an activation in sc led to.
func (sc *scene) withRequest(r *evidence.RequestLine) *scene {
	next := *sc
	next.given, next.memory, next.at = map[string]string{}, sc.memory.With(r.Remembered), r.RecordedAt
	for name, value := range r.Parameters() {
		next.given[name], _ = value.(string)
	}
	if r.Partial || r.Names == nil && evidence.IsWrite(r.Method) || slices.ContainsFunc(r.Names, policy.IsRedacted) {
		next.noNames = "the record does not show all of the request's calls and parameters"
	}
	if policy.IsRedacted(scope.ParseURL(r.URL).Address()) {
		next.lacks = "the request's address was redacted"
	}
	return &next
}

// doubt says why a field's value is not the one that the rule would have read, or returns "".
func (sc *scene) doubt(v policy.Value) string {
	_, stored := sc.given[v.Name]
	switch source, _, dotted := strings.Cut(v.Name, "."); {
	case policy.IsRedacted(v.Text):
		return "it was redacted"
	case source == "request" && dotted && !stored && !strings.HasPrefix(v.Name, "request.query") && !strings.HasPrefix(v.Name, "request.path."):
		return "no rule read it then, and a request's body is not stored"
	case source == "response" && v.Name != "response.status":
		return "an answer's body is not stored"
	case source == "remembered" && !v.Found && !stored && strings.Contains(v.Name, "["):
		return "no rule read it then, and of the values under keys only those are stored"
	case source == "remembered" && dotted && sc.noMemory && !stored:
		return "no action led to the request, so no record shows what was remembered"
	case !dotted && sc.framed:
		return "the record does not tell the page's fields from its frame's"
	case !dotted && sc.unread:
		return "the page was not read then"
	case source == "remembered":
		field, _, _ := strings.Cut(v.Name, "[")
		return sc.unknown[field]
	default:
		return sc.unknown[v.Name]
	}
}

var matchWords = map[policy.Match]string{
	policy.MatchesItself: "matches the target", policy.MatchesRelated: "matches an element around the target, a part of it or its label",
	policy.MatchesNot: "does not match", policy.MatchesInvalid: "is not valid",
}

// assess turns a finding into a rule's result, which is Unknown if it rests on anything that is.
func (sc *scene) assess(f policy.Finding) Rule {
	rule := Rule{Name: f.Rule(), PolicyID: f.PolicyID(), At: f.At().String(), Shadow: f.Shadow(), Result: Held, effect: Block}
	switch {
	case f.Deferred:
		rule.effect = Allow
	case f.Reviewable():
		rule.effect = Review
	}
	if f.Failure != nil {
		rule.Result, rule.Reason = Failed, f.Failure.Reason
	} else if f.Skipped != "" {
		rule.Result, rule.Reason = Skipped, f.Skipped
	}
	doubt := ""
	input := func(name string, value *string, why string) {
		if why != "" {
			value, doubt = nil, cmp.Or(doubt, name+" is not known: "+why)
		}
		rule.Inputs = append(rule.Inputs, Input{name, value, why})
	}
	if t := sc.Target; f.ReadsLabel && t != nil {
		label := strings.TrimSpace(strings.Join(append([]string{t.Text, t.AriaLabel}, t.Names...), " "))
		// What is left of a redacted label may match, but cannot be said not to.
		if unmatched := f.Skipped != "" || f.Failure == nil && f.Rule() == "prohibit_click_text"; unmatched && policy.IsRedacted(label) {
			input("the target's label", nil, "a part of it was redacted")
		} else {
			input("the target's label", &label, "")
		}
	}
	for _, selector := range f.Selectors {
		switch name := "the selector " + selector; {
		case sc.Target == nil || sc.Target.Unresolved:
		case sc.Target.Selectors[selector] != "":
			input(name, new(matchWords[sc.Target.Selectors[selector]]), "")
		// A rule that holds, and counts nothing, allows the action whether or not it was triggered.
		case f.Failure != nil || f.Claims != nil:
			input(name, nil, "no rule had it then, and the page is not stored")
		}
	}
	for _, v := range f.Fields {
		if v.Found {
			input(v.Name, &v.Text, sc.doubt(v))
		} else {
			input(v.Name, nil, sc.doubt(v))
		}
	}
	if f.ReadsText && f.Document < len(sc.Documents) {
		input("the page's text", new("searched for “"+strings.Join(f.Phrases, "”, “")+"”"), sc.doubtText(f))
	}
	switch {
	case f.ReadsNames && sc.noNames != "":
		doubt = sc.noNames
	case f.Skipped != "" && !strings.Contains(sc.lacks, "address"):
	case sc.lacks != "":
		doubt = sc.lacks
	case doubt != "":
	case slices.ContainsFunc(f.Claims, func(c policy.Claim) bool { return !c.OfSession() }):
		doubt = "it rests on the agent's other sessions"
	case f.CallsOut:
		doubt = "it asks a model or a service, which is not asked again"
	case sc.uncounted[f.Condition]:
		doubt = "it is not known what earlier requests added to the total"
	}
	if doubt != "" {
		rule.Result, rule.Reason = Unknown, doubt
	}
	return rule
}

func (sc *scene) doubtText(f policy.Finding) string {
	text := sc.Documents[f.Document].Text
	// A phrase that was found is there. One that was not may be in what was left out.
	found := (f.Failure != nil) == (f.Rule() == "prohibit_page_text")
	switch {
	case text == nil:
		return "no rule read it then, so it was not stored"
	case sc.framed:
		return "the record does not tell the page's text from its frame's"
	case !found && policy.IsRedacted(text.Value):
		return "a part of it was redacted"
	default:
		return ""
	}
}
