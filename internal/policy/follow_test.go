package policy_test

import (
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy"
)

func TestWhatARunningSessionTakes(t *testing.T) {
	const (
		site  = `target_url_contains: "https://erp.example.com/", `
		total = `{trigger: {request: {method: POST}}, limit: {max: 3, per: session}}`
		first = site + `pre_conditions: [` + total + `]`
	)
	for want, versions := range map[string][][]string{
		"": {
			{first}, {strings.Replace(first, "3", "2", 1)}, {first + `, on_violation: refuse, post_conditions: [{require_page_text: {values: [Paid]}}]`},
			{first, `mode: shadow, pre_conditions: [{deny: {}}]`}, {site + `pre_conditions: [{trigger: {request: {}}, deny: {}}]`},
		},
		"the list of policies":      {{first, `pre_conditions: [{deny: {}}]`}, {first + `, mode: shadow`}},
		"fields":                    {{first + `, fields: [{name: a, key: a}]`}, {first, `mode: shadow, fields: [{name: a, key: a}]`}},
		"target_url_contains":       {{strings.Replace(first, "erp.", "", 1)}},
		"cookie_access":             {{first + `, cookie_access: {all: true}`}},
		"WebSockets must be listed": {{site + `pre_conditions: [{deny: {}}]`}},
		"the sites that rules name": {{site + `pre_conditions: [` + total + `, {trigger: {request: {url_contains: "https://b.test/"}}, deny: {}}]`}},
		"per: session":              {{strings.Replace(first, "POST", "[POST, PUT]", 1)}},
	} {
		for _, next := range versions {
			if err := agent(t, first).Follower().Follow(agent(t, next...)); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want %q", next, err, want)
			}
		}
	}
}

func TestAFollowerJudgesByTheLatestRules(t *testing.T) {
	const old = `pre_conditions: [{trigger: {request: {url_contains: /other}}, deny: {}}]`
	a := agent(t, old).Follower()
	if err := a.Follow(agent(t, old)); err != nil || a.Latest() != a.First() {
		t.Errorf("the same text counts as a change: %v", err)
	}
	err := a.Follow(agent(t, `post_conditions: [{require_page_text: {values: [Paid]}}], pre_conditions: [{trigger: {request: {}}, deny: {}},
		{require_page_text: {values: [Due]}}, {restrict_uploads: {extensions: [pdf]}}, {restrict_downloads: {extensions: [pdf]}}]`))
	if err != nil {
		t.Fatal(err)
	}
	page, file := on("Pay", document(erp, "")), policy.Content{Name: "a.exe"}
	for what, took := range map[string]bool{
		"Reads": a.Reads(erp, press).Text, "Before": !a.Before(press, page, nil).Allowed, "After": a.After(release, page) != nil,
		"BodyLimit": a.BodyLimit("POST", erp) > 0, "Request": !a.Request(form("a=1"), nowhere, nil).Allowed,
		"RequestUpload": !a.RequestUpload(policy.Upload{Files: []policy.Content{file}}, []string{erp}).Allowed,
		"Download":      !a.Download(policy.Download{Content: file, URL: erp, Pages: []string{erp}}).Allowed,
	} {
		if !took {
			t.Errorf("%s goes by the old rules", what)
		}
	}
}
