// Package describe says in plain sentences what a policy lets an agent do, for the person who signs it off.
// It reads files that have loaded without error. Begin with Agents.
package describe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/yamlfile"
)

type node = yamlfile.Node

// A Description is of one agent.
type Description struct {
	AgentID  string
	Sections []Section
}

// A Section is a heading, and the sentences under it.
type Section struct {
	Heading string
	Items   []Item
}

// An Item is a sentence, with those that narrow it.
type Item struct {
	Text    string
	Details []string
}

// get returns the value at a path of keys, which is empty if there is none.
func get(n *node, keys ...string) *node {
	for _, key := range keys {
		_, value := n.Cut(key)
		n = cmp.Or(value, new(node))
	}
	return n
}

func has(n *node, key string) bool { return n.Pos.Has(key) }

// isTrue takes each spelling that a policy may have.
func isTrue(n *node) bool {
	return slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(n.Text))
}

// items takes one value for a list of one.
func items(n *node) []*node {
	if n.Kind == yamlfile.List || n.Kind == yamlfile.Null {
		return slices.DeleteFunc(slices.Clone(n.Items), func(item *node) bool { return item.Kind == yamlfile.Null })
	}
	return []*node{n}
}

func texts(nodes ...*node) (all []string) {
	for _, n := range nodes {
		for _, item := range items(n) {
			all = append(all, item.Text)
		}
	}
	return all
}

func join(all []string, conjunction string) string {
	if len(all) < 2 {
		return strings.Join(all, "")
	}
	return strings.Join(all[:len(all)-1], ", ") + " " + conjunction + " " + all[len(all)-1]
}

func quoted(n *node, conjunction string) string {
	all := texts(n)
	for i := range all {
		all[i] = `"` + all[i] + `"`
	}
	return join(all, conjunction)
}

// policies are those of one agent.
type policies []*node

// all returns the items that they have under a key.
func (ps policies) all(key string) (found []*node) {
	for _, p := range ps {
		found = append(found, items(get(p, key))...)
	}
	return found
}

func (ps policies) say(key, value string) bool { return slices.Contains(texts(ps.all(key)...), value) }

func (ps policies) have(key string) bool {
	return slices.ContainsFunc(ps, func(p *node) bool { return has(p, key) })
}

// Agents describes each agent of some policy files. secrets, if set, is the server's file of those.
func Agents(files []*node, secrets *node) (all []Description) {
	var ids []string
	// granting holds both kinds, since cookie_access, request_access and fields apply in shadow too.
	enforced, shadow, granting := map[string]policies{}, map[string]policies{}, map[string]policies{}
	for _, p := range policies(files).all("policies") {
		id, group := get(p, "agent_id").Text, enforced
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
		if get(p, "mode").Text == "shadow" {
			group = shadow
		}
		group[id], granting[id] = append(group[id], p), append(granting[id], p)
	}
	for _, id := range ids {
		ps := enforced[id]
		used := slices.DeleteFunc(items(get(cmp.Or(secrets, new(node)), "secrets")), func(s *node) bool { return !slices.Contains(texts(get(s, "agents")), id) })
		sections := []Section{
			{"Before you sign", ps.cautions(granting[id], used)},
			{"It can", ps.can(granting[id], used)},
			{"It cannot", ps.cannot()},
			{"These rules also hold", ps.otherRules()},
			{"The rules read", granting[id].fields()},
			{"When something is blocked", ps.afterBlock()},
			{"Only recorded, and not enforced", slices.Concat(shadow[id].writes(), shadow[id].forbidden().after("Never: "), shadow[id].otherRules())},
		}
		all = append(all, Description{id, slices.DeleteFunc(sections, func(s Section) bool { return len(s.Items) == 0 })})
	}
	return all
}

// sentences are the items of a section in the making.
type sentences []Item

func (s *sentences) add(format string, args ...any) {
	*s = append(*s, Item{Text: fmt.Sprintf(format, args...)})
}

func (s sentences) after(prefix string) sentences {
	for i := range s {
		s[i].Text = prefix + s[i].Text
	}
	return s
}

func (ps policies) cautions(granting policies, secrets []*node) (s sentences) {
	if sockets := texts(ps.all("allowed_websockets")...); sockets != nil {
		s.add("It can open a WebSocket to %s. A socket can carry any write, and nothing below limits that.", join(sockets, "or"))
	}
	switch {
	case ps == nil:
		s.add("Nothing is enforced: all of its policies are in shadow mode.")
	case !ps.have("operations"):
		s.add("Its writes are not listed. It can change or delete whatever its account can, unless a rule below forbids that very thing.")
	}
	for _, op := range ps.all("operations") {
		if name := get(op, "name").Text; isDropped(op) {
			continue
		} else if strings.HasSuffix(get(op, "request", "url").Text, "/**") && isWrite(op) {
			s.add("The operation %s allows every address below its own.", name)
		} else if get(op, "parameters").Text == "any" {
			s.add("The operation %s can send anything to its address.", name)
		}
	}
	for _, secret := range secrets {
		if deliver := get(secret, "deliver").Text; deliver == "page" || deliver == "" && isTrue(get(secret, "totp")) {
			s.add("It can read the secret %s, since the page gets that.", get(secret, "name").Text)
		}
	}
	if ps.say("agent_code", "free") && slices.ContainsFunc(slices.Concat(ps.all("pre_conditions"), ps.all("post_conditions")), isOnPage) {
		s.add("It can run any script in a page, so the rules on clicks, keys and pages catch mistakes and bind no further.")
	}
	if slices.ContainsFunc(ps.all("allow_synthetic_events"), isTrue) {
		s.add("Its scripts can click and type on some pages, where no rule on clicks and keys sees that.")
	}
	for _, access := range granting.all("cookie_access") {
		which := slices.Concat(texts(get(access, "names")), prefixed("any of ", texts(get(access, "domains"))))
		if isTrue(get(access, "all")) {
			which = []string{"all"}
		}
		if which != nil {
			s.add("It can read these cookies: %s. With a session's cookie it could act outside Statelock.", join(which, "and"))
		}
	}
	for _, key := range []string{"cookie_access", "request_access"} {
		if len(granting.all(key)) > len(ps.all(key)) {
			s.add("A policy in shadow mode has %s, and what that grants is in force.", key)
		}
	}
	return s
}

func prefixed(prefix string, all []string) []string {
	for i := range all {
		all[i] = prefix + all[i]
	}
	return all
}

func (ps policies) can(granting policies, secrets []*node) (s sentences) {
	reading := "Open and read any page"
	if ps.say("unlisted_reads", "block") {
		reading = "Load styles, scripts, fonts and pictures"
	}
	switch origins := texts(ps.all("allowed_origins")...); {
	case ps == nil || slices.Contains(origins, "*"):
		s.add("%s on any site.", reading)
	case origins != nil:
		s.add("%s at %s.", reading, join(origins, "and"))
	default:
		s.add("%s on the sites that are named here, or on any site if none is.", reading)
	}
	s = append(s, ps.writes()...)
	for _, access := range granting.all("request_access") {
		methods := cmp.Or(join(texts(get(access, "methods")), "or"), "GET")
		s.add("Have Statelock send %s, with the session's cookies, to addresses that match %s.", methods, get(access, "url_pattern").Text)
	}
	for _, secret := range secrets {
		s.add("Use the secret %s at %s.", get(secret, "name").Text, get(secret, "url_contains").Text)
	}
	if ps.say("agent_code", "free") {
		s.add("Run any script in a page, and read what the page's own scripts can. What it sends is still held to this list.")
	}
	return s
}

func (ps policies) cannot() (s sentences) {
	if ps.have("operations") {
		s.add("Send any other write. Whatever is not listed above, it cannot create, change or delete.")
		if ps.say("unlisted_reads", "block") {
			s.add("Open any page that is not listed above.")
		} else {
			s[0].Details = []string{"A plain link counts as reading, so this does not hold where the site changes things when a link is opened."}
		}
		if !ps.have("allowed_websockets") {
			s.add("Open a WebSocket.")
		}
	}
	if origins := texts(ps.all("allowed_origins")...); origins != nil && !slices.Contains(origins, "*") {
		s.add("Reach any other site.")
	}
	s = append(s, ps.forbidden()...)
	if task := texts(ps.all("task")...); task != nil {
		s.add("Start without a task that gives %s. It cannot choose or change its task.", join(task, "and"))
	}
	return s
}

func prefixUnlessEmpty(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func (ps policies) afterBlock() (s sentences) {
	refusing := len(slices.DeleteFunc(slices.Clone(ps), func(p *node) bool { return get(p, "on_violation").Text != "refuse" }))
	switch {
	case ps == nil:
	case refusing == 0:
		s.add("It does not happen, and the session ends.")
	case refusing == len(ps):
		s.add("It does not happen. The agent is told why, and can go on.")
	default:
		s.add("It does not happen. Under some of the agent's policies the session ends, and under others the agent can go on.")
	}
	if ps.all("post_conditions") != nil {
		s.add("A check that comes after an action cannot undo it. If one fails, the session ends.")
	}
	return s
}

func (ps policies) fields() (s sentences) {
	for _, f := range ps.all("fields") {
		var where string
		if has(f, "response") {
			var urls []string
			for _, response := range items(get(f, "response")) {
				urls = append(urls, address(get(response, "url").Text))
			}
			where = fmt.Sprintf("%s in what the site's server answers at %s", cmp.Or(get(f, "json").Text, get(f, "selector").Text), join(urls, "or"))
		} else {
			where = cmp.Or(get(f, "selector").Text, get(f, "key").Text, "the address") + " on the page" + prefixUnlessEmpty(" at ", get(f, "url_contains").Text)
		}
		s.add("%s is %s%s%s.", get(f, "name").Text, where, prefixUnlessEmpty(", kept for each ", get(f, "by").Text), prefixUnlessEmpty(", for at most ", get(f, "max_age").Text))
	}
	return s
}
