package cdp

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"
	"unicode/utf8"
)

// encoding/json is the second opinion: what is forwarded must say what was judged.
func FuzzEnvelope(f *testing.F) {
	for _, seed := range []string{
		`{"id":1,"method":"Input.insertText","params":{"text":"a"},"sessionId":"S"}`,
		`{"id":1,"\u006dethod":"A","method":"B"}`, `{"id":1e0,"method":"A","params":null}`,
		`{"id":-0,"result":[1]} `, `{"id":2,"error":{"code":1,"message":"\ud800"}}`, `{"params":{"a":{"b":1,"b":2}}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(data)
		if _, typed := errors.AsType[*Error](err); err != nil && !typed {
			t.Fatalf("%q gives an error that cannot be sent: %v", data, err)
		} else if err != nil {
			return
		}
		var members map[string]json.RawMessage
		var method string
		if err := json.Unmarshal(data, &members); err != nil {
			t.Fatalf("%q was accepted: %v", data, err)
		}
		if raw := members["method"]; raw != nil && (json.Unmarshal(raw, &method) != nil || method != m.Method && utf8.Valid(data)) {
			t.Errorf("%q has the method %q, not %q", data, method, m.Method)
		}
		if m.Params != nil && !bytes.Equal(m.Params, members["params"]) {
			t.Errorf("%q has the parameters %s, not %s", data, members["params"], m.Params)
		}
		sent := m.Bytes()
		again, err := Parse(sent)
		if err != nil || bytes.IndexByte(sent, 0) >= 0 || again.ID != m.ID || again.Session != m.Session ||
			m.Error == nil && m.Method != "" && (again.Method != m.Method || !bytes.Equal(again.Params, orEmpty(m.Params))) {
			t.Errorf("%q is sent on as %q: %v", data, sent, err)
		}
	})
}
