package learn

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// lines is YAML in the making. It is written as text, since much of it is comments.
type lines []string

const width = 110

func (l *lines) add(format string, args ...any) { *l = append(*l, fmt.Sprintf(format, args...)) }

func (l *lines) nest(prefix string, more lines) {
	for _, line := range more {
		*l = append(*l, strings.TrimRight(prefix+line, " "))
	}
}

// comment keeps its text within comments, whatever that holds.
func (l *lines) comment(text string) {
	l.wrap("# ", "# ", strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ", "")
}

func (l *lines) wrap(first, others string, items []string, separator, end string) {
	line := first
	for i, item := range items {
		if i < len(items)-1 {
			item += separator
		}
		if i > 0 && len(line)+len(item) > width {
			*l, line = append(*l, strings.TrimRight(line, " ")), others
		}
		line += item
	}
	*l = append(*l, line+end)
}

func (l *lines) list(key string, items []string) { l.wrap(key+": [", "  ", items, ", ", "]") }

func (l lines) String() string { return strings.Join(l, "\n") + "\n" }

var plainForm = regexp.MustCompile(`^[\w/][\w./*-]*$`)

// scalar writes a text so that YAML reads that text, in a flow list too.
func scalar(text string) string {
	if plainForm.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(strings.ToValidUTF8(text, "\ufffd"))
}

func each(texts []string, write func(string) string) []string {
	written := make([]string, len(texts))
	for i, text := range texts {
		written[i] = write(text)
	}
	return written
}

func flow(texts []string) string { return "[" + strings.Join(each(texts, scalar), ", ") + "]" }

func oneOrList(texts []string) string {
	if len(texts) == 1 {
		return scalar(texts[0])
	}
	return flow(texts)
}

// Policy returns the file that allows an agent what the draft has, and nothing else.
func (d *Draft) Policy(agentID string) string {
	var file, keys lines
	file.comment("Learned from a run that did the job. Only the writes below may leave the browser.")
	file.comment("Read it, since whatever that run did, the agent may do.")
	for _, note := range d.Notes {
		file.comment(note)
	}
	file.add("policies:")
	file.add("  - agent_id: %s", scalar(agentID))
	keys.add("on_violation: refuse")
	if d.Origins != nil {
		keys.add("agent_code: free")
		keys.list("allowed_origins", each(d.Origins, scalar))
	}
	if len(d.Wanted) > 0 {
		keys.comment("Only blocked requests went to " + strings.Join(d.Wanted, ", "))
	}
	file.nest("    ", append(keys, d.requestKeys()...))
	file.nest("    ", d.suggestions())
	return file.String()
}

// RequestKeys returns a policy's keys on which requests may leave, each line after an indent.
func (d *Draft) RequestKeys(indent string) string {
	var keys lines
	keys.nest(indent, d.requestKeys())
	return keys.String()
}

const socketRemark = "Nothing that a listed socket carries is judged, so it allows any write."

func (d *Draft) requestKeys() (keys lines) {
	keys = append(keys, d.sockets()...)
	if d.ChangesByGET != "" {
		keys.comment("The site changes things by GET, as at " + d.ChangesByGET + ", so the reads are listed too.")
		keys.add("unlisted_reads: block")
	}
	if slices.ContainsFunc(d.Operations, func(op *Operation) bool { return !op.Off }) {
		keys.add("operations:")
	} else {
		keys.add("operations: []")
	}
	keys.nest("  ", d.operations())
	return keys
}

func (d *Draft) sockets() (l lines) {
	if d.Sockets != nil {
		l.comment(socketRemark)
		l.add("# allowed_websockets: %s", flow(d.Sockets))
	}
	return l
}

func (d *Draft) operations() (l lines) {
	dropping := false
	for _, op := range d.Operations {
		if op.Drop && !op.Off && !dropping {
			l.comment("Beacons and telemetry fail quietly.")
			dropping = true
		}
		for _, remark := range op.remarks() {
			l.comment(remark)
		}
		prefix := ""
		if op.Off {
			prefix = "# "
		}
		l.nest(prefix, op.lines())
	}
	return l
}

func (op *Operation) remarks() []string {
	if op.Drop {
		return nil
	}
	remarks := slices.Clone(op.Notes)
	var open []string
	for _, p := range slices.Concat(op.Query, op.Parameters) {
		if (p.Doubt || p.Chosen) && !p.pinned() {
			open = append(open, p.Name)
		}
	}
	if open != nil {
		remarks = append(remarks, pinRemark(open...)+" The source does not show that it was.")
	}
	if found := textPlaceholder.FindStringSubmatch(op.URL + op.route()); found != nil && op.writesByMethod() {
		remarks = append(remarks, "{"+found[1]+"} matches any one segment, a word such as delete too.")
	}
	return remarks
}

func pinRemark(names ...string) string {
	return "TODO: pin " + strings.Join(names, ", ") + " to its values, if it is a choice."
}

var textPlaceholder = regexp.MustCompile(`\{(\w+):text\}/?$`)

func (op *Operation) lines() lines {
	l := lines{"- name: " + scalar(op.Name)}
	l.nest("  ", op.keys("request"))
	if op.Drop {
		l.add("  drop: true")
	}
	return l
}

// keys returns those that say which requests the operation is. The first has the name given.
func (op *Operation) keys(first string) (l lines) {
	if op.Methods == nil {
		l.add("%s: {url: %s}", first, scalar(op.URL))
	} else {
		l.add("%s: {method: %s, url: %s}", first, oneOrList(op.Methods), scalar(op.URL))
	}
	if when := op.when(); len(when) > width {
		l.add("when: >-")
		l.wrap("  ", "  ", strings.Split(when, " "), " ", "")
	} else if strings.ContainsAny(when, "#\n") || strings.Contains(when, ": ") {
		l.add("when: %s", scalar(when))
	} else if when != "" {
		l.add("when: %s", when)
	}
	if query := op.items(op.Query, oneOrList); query != nil {
		l.list("query", query)
	}
	if op.AnyBody && !op.Drop {
		l.add("parameters: any")
	} else if parameters := op.items(op.Parameters, flow); parameters != nil && !op.Drop {
		l.list("parameters", parameters)
	}
	return l
}

func (op *Operation) when() string {
	var terms []string
	for _, t := range op.When {
		if values := each(t.Values, strconv.Quote); len(values) == 1 {
			terms = append(terms, t.Field+" == "+values[0])
		} else {
			terms = append(terms, t.Field+" in ["+strings.Join(values, ", ")+"]")
		}
	}
	return strings.Join(terms, " && ")
}

func (op *Operation) items(list []Parameter, values func([]string) string) (items []string) {
	for _, p := range list {
		if p.pinned() {
			items = append(items, scalar(p.Name)+": "+values(p.Values))
		} else if !op.Drop {
			items = append(items, scalar(p.Name))
		}
	}
	return items
}
