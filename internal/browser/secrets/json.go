package secrets

import (
	"bytes"
	"encoding/base64"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence/scrub"
)

// A place is where a string stands in a JSON document.
type place struct {
	// member is the name of the object member whose value it is, if it is one, and previous that of the member before.
	member, previous string
	isName           bool
	// inData is set below a member in which a page or a script, not the protocol, chooses the names.
	inData bool
	// isKey is set for a name in an object as Playwright writes one: ["o", name, value, ...], or earlier [{k: name, v: value}, ...].
	isKey, inPairs bool
}

// rewriteStrings returns a valid document with the strings replaced for which change
// returns something. All other bytes stay as they are.
func rewriteStrings(in []byte, change func(place, string) jsontext.Value) []byte {
	dec := jsontext.NewDecoder(bytes.NewBuffer(in[:len(in):len(in)]), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	var out []byte
	copied, open := 0, []place{{}}
	for {
		start := int(dec.InputOffset())
		token, err := dec.ReadToken()
		if err != nil {
			break
		}
		at := &open[len(open)-1]
		switch token.Kind() {
		case '{', '[':
			// A value that follows a name is a property's, which the protocol describes in its own words.
			open = append(open, place{inData: at.inData || at.member == "value" && at.previous != "name" || strings.HasSuffix(at.member, "eaders")})
		case '}', ']':
			open = open[:len(open)-1]
		case '"':
			text := token.String()
			kind, n := dec.StackIndex(dec.StackDepth())
			if at.isName = kind == '{' && n%2 == 1; at.isName {
				at.previous, at.member = at.member, text
			}
			at.inPairs = at.inPairs || kind == '[' && n == 1 && text == "o"
			at.isKey = at.inPairs && n%2 == 0 || at.member == "k"
			if changed := change(*at, text); changed != nil {
				start += bytes.IndexByte(in[start:], '"')
				out = append(append(out, in[copied:start]...), changed...)
				copied = int(dec.InputOffset())
			}
		default:
		}
	}
	if out == nil {
		return in
	}
	return append(out, in[copied:]...)
}

// Payload returns the result, parameters or error data of a CDP message without secrets.
// It must be valid JSON.
func (k *Keeper) Payload(payload jsontext.Value) jsontext.Value {
	if k.hidden.Size() == 0 {
		return payload
	}
	return rewriteStrings(payload, func(at place, text string) jsontext.Value { return replacement(text, k.scrubAt(at, text)) })
}

func (k *Keeper) scrubAt(at place, text string) string {
	switch {
	case at.structural(text):
		return text
	case !at.inData && mayBeBinary[at.member]:
		return k.binary(text)
	case !at.inData && at.member == "payload" && strings.HasPrefix(text, "{") && jsontext.Value(text).IsValid():
		// A client's binding sends its call as JSON.
		return string(rewriteStrings([]byte(text), func(at place, text string) jsontext.Value {
			at.inData = true
			return replacement(text, k.scrubAt(at, text))
		}))
	}
	return k.Text(text)
}

// structural reports whether a string is part of how a message is put, and not of what it says. A secret may be
// any word, and a six-digit code turns up in an id now and then; a client that lost either would be stuck.
func (at place) structural(text string) bool {
	switch {
	case !at.inData:
		return at.isName || strings.HasSuffix(at.member, "Id") || at.member == "guid" ||
			(vocabulary[at.member] || strings.HasSuffix(at.member, "Type")) && scrub.IsName(text)
	case at.isName || at.isKey:
		return scrub.IsName(text)
	}
	// This is how Playwright writes those two.
	return at.member == "v" && at.previous == "" && (text == "undefined" || text == "null")
}

// vocabulary lists the members in which the protocol gives a kind or a name.
var vocabulary = map[string]bool{
	"type": true, "subtype": true, "className": true, "name": true, "nodeName": true, "localName": true,
	"method": true, "state": true, "reason": true, "disposition": true, "mode": true, "level": true,
}

// Data returns JSON that is no CDP message without secrets in any value, whatever its name.
func (k *Keeper) Data(data jsontext.Value) jsontext.Value {
	if k.hidden.Size() == 0 {
		return data
	}
	return rewriteStrings(data, func(at place, text string) jsontext.Value {
		if at.isName {
			return nil
		}
		return replacement(text, k.Text(text))
	})
}

func replacement(text, clean string) jsontext.Value {
	if clean == text {
		return nil
	}
	quoted, _ := jsontext.AppendQuote(nil, clean) // It mends what is not UTF-8, and says so.
	return quoted
}

// mayBeBinary lists the members in which the protocol sends bytes as base64.
var mayBeBinary = map[string]bool{
	"body": true, "bytes": true, "data": true, "content": true, "payloadData": true, "bufferedData": true,
}

// maxAmbiguous is the length up to which valid base64 may just as well be text.
const maxAmbiguous = 32 << 10

// binary keeps base64 decodable, and finds the value however it is spelled inside.
func (k *Keeper) binary(text string) string {
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		// An MHTML snapshot breaks its lines anywhere.
		joined := strings.ReplaceAll(text, "=\r\n", "")
		if clean := k.Text(joined); clean != joined {
			return clean
		}
		return text
	}
	if clean := k.Text(string(data)); clean != string(data) {
		return base64.StdEncoding.EncodeToString([]byte(clean))
	} else if len(text) > maxAmbiguous {
		return text
	}
	return k.Text(text)
}
