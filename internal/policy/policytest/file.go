// Package policytest runs a policy against cases written in YAML, with the
// evaluator that the server uses. Begin with Parse.
package policytest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/yamlfile"
)

// The verdicts that a step may expect.
const (
	Allow  = "allow"
	Block  = "block"
	Review = "review"
)

// A File is one file of cases.
type File struct {
	Pos     yamlfile.Pos `yaml:"-"`
	Version string       `yaml:"version"`
	// Policies names the policy files, from this file's folder.
	Policies []string `yaml:"policy_files"`
	AgentID  string   `yaml:"agent_id"`
	// Page holds what the pages of all cases have in common.
	Page *pageSpec `yaml:"page"`
	// Task is that of every case which has none of its own.
	Task  *yamlfile.Node `yaml:"task"`
	Cases []testCase     `yaml:"cases,required"`
}

// A testCase is one session: one step, or a list of them.
type testCase struct {
	Name    string `yaml:"name,required"`
	AgentID string `yaml:"agent_id"`
	Steps   []step `yaml:"steps"`
	Only    step   `yaml:",inline"`
}

type step struct {
	Pos        yamlfile.Pos     `yaml:"-"`
	NewSession bool             `yaml:"new_session"`
	Wait       string           `yaml:"wait"`
	Now        *time.Time       `yaml:"now"`
	Task       *yamlfile.Node   `yaml:"task"`
	Page       *pageSpec        `yaml:"page"`
	Remembered map[string]value `yaml:"remembered"`

	Click    *yamlfile.Node `yaml:"click"`
	Key      string         `yaml:"key"`
	Focus    *yamlfile.Node `yaml:"focus"`
	Upload   []fileSpec     `yaml:"upload"`
	Download *fileSpec      `yaml:"download"`
	Request  *requestSpec   `yaml:"request"`
	Response *responseSpec  `yaml:"response"`
	After    *pageSpec      `yaml:"after"`

	// Answers is by the name of a rule or of a visual check.
	Answers map[string]answerSpec `yaml:"answers"`

	Expect string `yaml:"expect"`
	Rule   string `yaml:"rule"`
	Policy string `yaml:"policy"`
	Reason string `yaml:"reason"`

	wait   time.Duration
	task   *policy.Task
	target target
}

type pageSpec struct {
	Pos    yamlfile.Pos     `yaml:"-"`
	URL    string           `yaml:"url"`
	HTML   string           `yaml:"html"`
	Text   string           `yaml:"text"`
	Fields map[string]value `yaml:"fields"`
}

// A value is a field's text, a list of items, or null for a missing field.
type value = *yamlfile.Node

func textOf(v value) string {
	items := []string{}
	for _, item := range v.Items {
		items = append(items, strings.Join(strings.Fields(item.Text), " "))
	}
	return cmp.Or(v.Text, strings.Join(items, "\n"))
}

// A target is an element, found on an HTML page by a selector, or else described by
// its label and by those of the policy's selectors that it matches.
type target struct {
	Selector string   `yaml:"selector"`
	Label    string   `yaml:"label"`
	Matches  []string `yaml:"matches"`
}

type fileSpec struct {
	Name        string `yaml:"name,required"`
	Size        int64  `yaml:"size"`
	ContentType string `yaml:"content_type"`
	URL         string `yaml:"url"`
}

// Parse reads a file of cases. The error lists every fault with its place.
func Parse(name string, data []byte) (*File, error) {
	root, err := yamlfile.Parse(name, data)
	if root == nil {
		return nil, err
	}
	// A key such as "shared: &payment" exists only to be referred to.
	for _, e := range root.Entries {
		if e.Value.Anchored && !slices.Contains([]string{"version", "policy_files", "agent_id", "page", "task", "cases"}, e.Key) {
			root, _ = root.Cut(e.Key)
		}
	}
	f := &File{}
	if root.Pos.Has("policies") {
		return nil, root.Pos.Key("policies").Errorf("this is a policy, not a file of cases; name the file with its cases, such as policy.test.yaml")
	}
	if err := yamlfile.Join(err, root.Decode("the file", f)); err != nil {
		return nil, err
	}
	var faults []error
	if f.Version != "" && f.Version != "1" {
		faults = append(faults, f.Pos.Key("version").Unknown("version", f.Version, []string{"1"}))
	}
	if len(f.Cases) == 0 {
		faults = append(faults, f.Pos.Key("cases").Errorf(`"cases" needs at least one case`))
	}
	for i := range f.Cases {
		faults = append(faults, f.Cases[i].prepare(f, root.Entries[slices.IndexFunc(root.Entries, isCases)].Value.Items[i])...)
	}
	if err := yamlfile.Join(faults...); err != nil {
		return nil, err
	}
	return f, nil
}

func isCases(e yamlfile.Entry) bool { return e.Key == "cases" }

func (c *testCase) prepare(f *File, written *yamlfile.Node) (faults []error) {
	common := f.Page
	if c.Steps == nil {
		c.Steps = []step{c.Only}
	} else {
		for _, e := range written.Entries {
			if !slices.Contains([]string{"name", "agent_id", "task", "steps"}, e.Key) {
				faults = append(faults, e.Pos.Errorf(`in a case with "steps", %q goes in a step`, e.Key))
			}
		}
	}
	current, task := common, cmp.Or(c.Only.Task, f.Task)
	for i := range c.Steps {
		s := &c.Steps[i]
		if s.Page != nil {
			current = s.Page.over(common)
		}
		if s.Task != nil && i > 0 && !s.NewSession {
			faults = append(faults, s.Pos.Key("task").Errorf(`a session has one task; add "new_session: true"`))
		}
		task = cmp.Or(s.Task, task)
		s.Page, s.Task = current, task
		faults = append(faults, s.prepare()...)
	}
	if len(c.Steps) == 0 || c.Steps[len(c.Steps)-1].Expect == "" {
		faults = append(faults, written.Pos.Errorf(`a case must end with what it expects, such as "expect: block"`))
	}
	return faults
}

// over fills in what a page leaves out, unless it is a different page.
func (p *pageSpec) over(common *pageSpec) *pageSpec {
	if common == nil || p.URL != "" && common.URL != "" && scope.ParseURL(p.URL).Address() != scope.ParseURL(common.URL).Address() {
		return p
	}
	merged := *p
	merged.URL, merged.HTML, merged.Fields = cmp.Or(p.URL, common.URL), cmp.Or(p.HTML, common.HTML), map[string]value{}
	if !p.Pos.Has("text") {
		merged.Text = common.Text
	}
	maps.Copy(merged.Fields, common.Fields)
	maps.Copy(merged.Fields, p.Fields)
	return &merged
}

func (s *step) prepare() (faults []error) {
	fail := func(key, format string, args ...any) { faults = append(faults, s.Pos.Key(key).Errorf(format, args...)) }
	verdicts := []string{Allow, Block, Review}
	switch {
	case s.Expect != "" && !slices.Contains(verdicts, s.Expect):
		faults = append(faults, s.Pos.Key("expect").Unknown("verdict", s.Expect, verdicts))
	case s.Expect == Block || s.Expect == Review:
		if s.Rule == "" {
			fail("expect", `name the "rule" too, or the case would pass for any reason, such as a misspelt field`)
		}
	case s.Rule+s.Policy+s.Reason != "":
		fail("expect", `"rule", "policy" and "reason" need "expect: block" or "expect: review"`)
	}

	inputs := slices.DeleteFunc([]string{"click", "key", "upload", "download"}, func(key string) bool { return !s.Pos.Has(key) })
	switch {
	case len(inputs) > 1:
		fail(inputs[1], `a step has one of "click", "key", "upload" and "download"; write two steps`)
	case len(inputs) == 1 && s.Click == nil && s.Key == "" && len(s.Upload) == 0 && s.Download == nil:
		fail(inputs[0], "%q needs a value; quote one that starts with #", inputs[0])
	case len(inputs) == 1 && s.Page == nil:
		fail(inputs[0], `%q needs a "page"`, inputs[0])
	case len(inputs) == 0 && s.Request == nil && s.Expect != "" && s.Rule != policy.RuleOrigins:
		fail("expect", `nothing is judged here; add "click", "key", "upload", "download" or "request"`)
	case s.After != nil && s.Click == nil && s.Key == "":
		fail("after", `"after" needs "click" or "key"`)
	case s.Response != nil && s.Request == nil:
		fail("response", `"response" needs "request"`)
	case s.Focus != nil && s.Key == "":
		fail("focus", `"focus" needs "key"`)
	case s.After != nil:
		s.After.URL = cmp.Or(s.After.URL, s.Page.URL)
	}

	if written := cmp.Or(s.Click, s.Focus); written != nil && written.Kind == yamlfile.Scalar {
		s.target.Label = written.Text
	} else if written != nil {
		faults = append(faults, written.Decode("a target other than a label", &s.target))
		switch described := s.target.Label != "" || len(s.target.Matches) > 0; {
		case described == (s.target.Selector != ""):
			faults = append(faults, written.Pos.Errorf(`a target has either "selector", or "label" and "matches"; quote a selector that starts with #`))
		case !described && s.Page != nil && s.Page.HTML == "":
			faults = append(faults, written.Pos.Errorf(`a selector needs a page with "html"; otherwise write the element's label, or {matches: [SELECTOR]}`))
		}
	}
	if s.Wait != "" {
		var err error
		if s.wait, err = time.ParseDuration(s.Wait); err != nil || s.wait < 0 {
			fail("wait", `"wait" must be a time such as 90s, 15m or 25h`)
		}
	}
	if s.Task != nil {
		var err error
		if s.task, err = policy.ParseTask(encode(s.Task)); err != nil {
			faults = append(faults, s.Task.Pos.Errorf("%v", err))
		}
	}
	// A field with "by" has a value for each key.
	remembered := map[string]value{}
	for name, v := range s.Remembered {
		if v.Kind != yamlfile.Mapping {
			remembered[name] = v
		}
		for _, e := range v.Entries {
			remembered[policy.KeyedName(name, e.Key)] = e.Value
		}
	}
	s.Remembered = remembered
	return slices.Concat(faults, checkValues(s.Remembered), s.Page.check(), s.After.check(), s.Request.prepare(), s.Response.check())
}

func (p *pageSpec) check() []error {
	switch {
	case p == nil:
		return nil
	case !scope.ParseURL(p.URL).Web():
		return []error{p.Pos.Key("url").Errorf(`a page needs a "url" that starts with https:// or http://`)}
	case p.HTML != "" && p.Text != "":
		return []error{p.Pos.Key("text").Errorf(`a page has "html" or "text", not both`)}
	}
	return checkValues(p.Fields)
}

func checkValues(values map[string]value) (faults []error) {
	for name, v := range values {
		nested := func(item *yamlfile.Node) bool { return item.Kind != yamlfile.Scalar }
		if v.Kind == yamlfile.Mapping || slices.ContainsFunc(v.Items, nested) {
			faults = append(faults, v.Pos.Errorf("%q must be a text, a list of texts, or null", name))
		}
	}
	return faults
}
