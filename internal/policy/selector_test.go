package policy_test

import (
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy"
)

// matching returns an observation of a button that stands so to the selector .x.
func matching(label string, match policy.Match) policy.Observation {
	seen := on(label, document(erp, ""))
	seen.Target.Selectors = map[string]policy.Match{".x": match}
	return seen
}

func TestSelectors(t *testing.T) {
	trigger := agent(t, `pre_conditions: [{trigger: {selector: [.x]}, deny: {}}]`)
	exempt := agent(t, `pre_conditions: [{prohibit_click_text: {values: [Delete], allow_unlabelled: [.x]}}]`)
	after := agent(t, `post_conditions: [{trigger: {selector: [.x]}, require_page_text: {values: [Paid]}}]`)
	const denied, bare, invalid = "Blocked", "add its selector to allow_unlabelled", `".x" is no CSS selector`
	for match, want := range map[policy.Match][3]string{
		policy.MatchesItself:  {denied, allowed, allowed},
		policy.MatchesRelated: {denied, bare, allowed},
		policy.MatchesNot:     {allowed, bare, allowed},
		policy.MatchesInvalid: {invalid, invalid, invalid},
		"":                    {denied, bare, allowed},
	} {
		seen := matching("", match)
		for i, a := range []*policy.Agent{trigger, exempt, after} {
			expect(t, string(match), a.Before(press, seen, nil), want[i])
			expect(t, string(match)+", a move", a.Before(move, seen, nil), allowed)
		}
		if due := after.After(release, seen) != nil; due != (match != policy.MatchesNot) {
			t.Errorf("%q: the post-condition is due: %v", match, due)
		}
	}
	expect(t, "an exempt button with a label", exempt.Before(press, matching("Delete", policy.MatchesItself), nil), "prohibited value")
	unresolved := matching("", policy.MatchesItself)
	unresolved.Target.Unresolved = true
	expect(t, "an exempt frame that could not be read", exempt.Before(press, unresolved, nil), "could not be identified")
}

func TestAShadowPolicysSelectorIsReadButCannotBlock(t *testing.T) {
	a := agent(t, `id: on`, `mode: shadow, target_url_contains: /pay, pre_conditions: [{trigger: {selector: [.x]}, deny: {}}]`)
	if got := a.Reads("https://frame.test/", press).Selectors; len(got) != 1 {
		t.Errorf("selectors: %q", got)
	}
	if !a.MatchAlike(matching("", policy.MatchesItself).Target, matching("", policy.MatchesNot).Target) {
		t.Error("an edit that only a shadow policy could notice counts")
	}
}

func TestExactText(t *testing.T) {
	a := agent(t, `pre_conditions: [{trigger: {click_text_exact: [Pay now]}, deny: {}}]`)
	for _, c := range []struct {
		target policy.Target
		fires  bool
	}{
		{policy.Target{Text: " PAY\n now\u200b"}, true},
		{policy.Target{Text: "Pay now", AriaLabel: "Pay invoice 7"}, true},
		{policy.Target{Text: "→", AriaLabel: "Pay now"}, true},
		{policy.Target{Text: "→", Names: []string{"Pay now"}}, true},
		{policy.Target{TagName: "BUTTON"}, true},
		{policy.Target{Text: "Pay now or later"}, false},
		{policy.Target{Text: "Repay now", Names: []string{"Pay"}}, false},
	} {
		seen := policy.Observation{Documents: []policy.Document{document(erp, "")}, Target: &c.target}
		if a.Before(press, seen, nil).Allowed == c.fires {
			t.Errorf("%+v: want it to fire: %v", c.target, c.fires)
		}
	}
}

func TestAnEmptySelectorOrExactTextIsRefused(t *testing.T) {
	for entry, want := range map[string]string{
		"deny: {}\n        trigger:\n          key: [a]\n          selector: #pay": "quote a selector",
		`{deny: {}, trigger: {selector: [" "]}}`:                                   "empty selector",
		`{deny: {}, trigger: {key: [a], click_text_exact: []}}`:                    "at least one text",
		`{deny: {}, trigger: {selector: [a], request: {}}}`:                        "cannot be combined",
		`prohibit_click_text: {values: [a], allow_unlabelled: [""]}`:               "empty selector",
	} {
		_, err := policy.Load(policy.File{Name: "p.yaml", Data: []byte("policies:\n  - agent_id: a\n    pre_conditions:\n      - " + entry)})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}
