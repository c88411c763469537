package evidence

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence/signed"
)

// What one record may hold of the things whose size an agent or a page chooses. A hash is of
// the redacted whole, since that of the real one would confirm a guess at a password in it.
const (
	maxJSONBytes = 256 << 10
	maxTextBytes = 64 << 10
	// maxMemberBytes is the share of each telling member in JSON that is cut, and of all others together.
	maxMemberBytes = 16 << 10
	// recordDepth is how deep a record nests the JSON that it is given.
	recordDepth = 5
)

// cutText returns s, or its start and a note of the whole.
func cutText(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return fmt.Sprintf("%s[CUT: %d bytes, sha256 %s]", strings.ToValidUTF8(s[:limit], ""), len(s), signed.SumOf([]byte(s)))
}

// cutTexts returns list, with all that is past the bound as one last text.
func cutTexts(list []string) []string {
	room := maxJSONBytes - 2*maxMemberBytes
	for i, s := range list {
		if room -= len(s) + len(`"",`) + 2*recordDepth; room < 0 {
			return append(list[:i:i], cutText(strings.Join(list[i:], "\n"), maxMemberBytes))
		}
	}
	return list
}

// telling lists the parameters that say what an action was. No padding around them may push them out.
var telling = map[string]bool{
	"type": true, "x": true, "y": true, "button": true, "key": true, "text": true, "modifiers": true, "method": true, "url": true,
	"phase": true, "suggested_filename": true, "statelock_uploads": true, "statelock_secrets": true, "statelock_redacted": true,
}

// cutJSON returns v or, if it is too large, those of its members that fit and a note of the whole.
func cutJSON(v jsontext.Value) jsontext.Value {
	if _, fits := indentedSize(v, maxJSONBytes); fits {
		return v
	}
	out := []byte("{")
	used := map[string]int{}
	dec := jsontext.NewDecoder(bytes.NewBuffer(v), lenient)
	_, _ = dec.ReadToken() // An error comes again at the next.
	for v.Kind() == '{' && dec.PeekKind() == '"' {
		token, _ := dec.ReadToken()
		name := token.String()
		value, err := dec.ReadValue()
		if err != nil {
			break
		}
		if value.Kind() == '"' && len(value) > maxMemberBytes/2 {
			text, _ := jsontext.AppendUnquote(nil, value) // Both mend what is not UTF-8, and say so.
			value, _ = jsontext.AppendQuote(nil, cutText(string(text), maxMemberBytes/2))
		}
		quoted, _ := jsontext.AppendQuote(nil, name)
		if !telling[name] {
			name = ""
		}
		if size, fits := indentedSize(value, maxMemberBytes-used[name]-len(quoted)); fits {
			used[name] += len(quoted) + size
			out = fmt.Appendf(out, "%s:%s,", quoted, []byte(value))
		}
	}
	return fmt.Appendf(out, `"statelock_cut":{"bytes":%d,"sha256":"%s"}}`, len(v), signed.SumOf(v))
}

// indentedSize returns at least the bytes that v takes in a record, where each value has a line
// of its own: nesting can make that hundreds of times its length. It stops counting at limit.
func indentedSize(v jsontext.Value, limit int) (size int, fits bool) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(v), lenient)
	for size = len(v); size <= limit; size += 1 + 2*(recordDepth+dec.StackDepth()) {
		if _, err := dec.ReadToken(); err != nil {
			return size, true
		}
	}
	return size, false
}
