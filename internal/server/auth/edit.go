package auth

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/statelock/statelock/internal/yamlfile"
)

// WithKey returns the keys file data with one more entry. It inserts text and rewrites
// none, so comments and layout stay. Empty data gives a new file.
func WithKey(name string, data []byte, who Identity, hash Hash) ([]byte, error) {
	before, err := ParseKeys(name, data)
	if err != nil {
		return nil, err
	}
	root, err := yamlfile.Parse(name, data)
	if err != nil {
		return nil, err
	}
	text, hasBOM := strings.CutPrefix(string(data), "\ufeff")
	text = insertEntry(text, root, who, hash)
	if hasBOM {
		text = "\ufeff" + text
	}

	// YAML has more layouts than insertEntry knows, so the result has to prove itself.
	after, err := ParseKeys(name, []byte(text))
	if err != nil || len(after.byHash) != len(before.byHash)+1 || after.byHash[hash].Identity != who {
		return nil, fmt.Errorf("%s: cannot add an entry to a file with this layout or encoding; run keygen without --append and paste the entry in", name)
	}
	return []byte(text), nil
}

func insertEntry(text string, root *yamlfile.Node, who Identity, hash Hash) string {
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += newline
	}
	lines := slices.Collect(strings.Lines(text))
	offset := func(line int) int { return len(strings.Join(lines[:min(max(line-1, 0), len(lines))], "")) }
	block := func(indent string) string {
		return indent + "- " + who.Role.IDKey() + ": " + scalar(who.ID) + newline +
			indent + "  tenant: " + scalar(who.Tenant) + newline +
			indent + "  key_sha256: " + hash.String() + newline
	}
	flow := fmt.Sprintf(`{%q: %q, "tenant": %q, "key_sha256": %q}`, who.Role.IDKey(), who.ID, who.Tenant, hash)

	section := who.Role.Section()
	i := slices.IndexFunc(root.Entries, func(e yamlfile.Entry) bool { return e.Key == section })
	if i < 0 {
		return text + section + ":" + newline + block("  ")
	}
	start, end := offset(root.Entries[i].Pos.Line), len(text)
	if i+1 < len(root.Entries) {
		end = offset(root.Entries[i+1].Pos.Line)
	}

	if m := regexp.MustCompile(`^\s*` + section + `:( *(?:\[ *\]|null|~))`).FindStringSubmatchIndex(text[start:]); m != nil {
		text, end = text[:start+m[2]]+text[start+m[3]:], end-(m[3]-m[2])
	} else if m := regexp.MustCompile(`^[^#\n]*?\b` + section + `"?\s*:\s*\[`).FindStringIndex(text[start:]); m != nil {
		if len(root.Entries[i].Value.Items) > 0 {
			flow += ", "
		}
		return text[:start+m[1]] + flow + text[start+m[1]:]
	}

	// The entry goes after the list's last line, ahead of comments on what follows.
	at, next, indent := start, start, "  "
	indentKnown := false
	for line := range strings.Lines(text[start:max(start, end)]) {
		next += len(line)
		content := strings.TrimSpace(line)
		if content == "" || content[0] == '#' || content == "..." {
			continue
		}
		at = next
		if content[0] == '-' && !indentKnown {
			indent, indentKnown = line[:strings.IndexByte(line, '-')], true
		}
	}
	return text[:at] + block(indent) + text[at:]
}

var (
	plainWord   = regexp.MustCompile(`^[A-Za-z_][\w.@-]*$`)
	yamlKeyword = regexp.MustCompile(`^(?i:true|false|yes|no|on|off|null)$`)
)

// scalar quotes whatever a YAML reader could take for something other than this text.
func scalar(text string) string {
	if plainWord.MatchString(text) && !yamlKeyword.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}
