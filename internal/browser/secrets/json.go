package secrets

import (
	"bytes"
	"encoding/base64"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A place is where a string stands in a JSON document.
type place struct {
	// member is the name of the object member whose value it is, if it is one.
	member string
	isName bool
	// inData is set below a member in which a page, not the protocol, chooses the names.
	inData bool
}

// rewriteStrings returns a valid document with the strings replaced for which change
// returns something. All other bytes stay as they are.
func rewriteStrings(in []byte, change func(place, string) jsontext.Value) []byte {
	dec := jsontext.NewDecoder(bytes.NewBuffer(in[:len(in):len(in)]), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	var out []byte
	copied, dataDepth, member := 0, 0, ""
	for {
		start := int(dec.InputOffset())
		token, err := dec.ReadToken()
		if err != nil {
			break
		}
		at, depth := place{member: member, inData: dataDepth > 0}, dec.StackDepth()
		member = ""
		switch token.Kind() {
		case '{', '[':
			if dataDepth == 0 && (at.member == "value" || strings.HasSuffix(at.member, "eaders")) {
				dataDepth = depth
			}
		case '}', ']':
			if depth < dataDepth {
				dataDepth = 0
			}
		case '"':
			text := token.String()
			if kind, n := dec.StackIndex(depth); kind == '{' && n%2 == 1 {
				at.isName, member = true, text
			}
			if changed := change(at, text); changed != nil {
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
	if len(*k.hidden.Load()) == 0 {
		return payload
	}
	return rewriteStrings(payload, func(at place, text string) jsontext.Value {
		clean := text
		switch {
		case at.inData:
			clean = k.Text(text)
		case at.isName, structural(at.member):
		case mayBeBinary[at.member]:
			clean = k.binary(text)
		default:
			clean = k.Text(text)
		}
		return replacement(text, clean)
	})
}

// Data returns JSON that is no CDP message without secrets in any value, whatever its name.
func (k *Keeper) Data(data jsontext.Value) jsontext.Value {
	if len(*k.hidden.Load()) == 0 {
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

// structural reports whether the browser makes up a member's value. A six-digit code
// turns up in an id now and then, and a client that lost the id would be stuck.
func structural(member string) bool {
	return strings.HasSuffix(member, "Id") || member == "guid" || member == "subtype"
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
