// Package cdp speaks the Chrome DevTools Protocol over Chromium's pipe. It
// reads a message's envelope and leaves the payload raw.
package cdp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The error codes that Statelock sends or looks for.
const (
	CodeServer         = -32000
	CodeNoSession      = -32001
	CodeInvalidRequest = -32600
	CodeNoMethod       = -32601
	CodeInvalidParams  = -32602
	CodeParse          = -32700
)

// JavaScript strings may hold half of a surrogate pair.
var lenient = jsontext.AllowInvalidUTF8(true)

// A Message is a command, an answer or an event. Its payloads point into the
// bytes that it was parsed from.
type Message struct {
	ID      int64
	HasID   bool
	Session string
	Method  string
	Params  jsontext.Value
	Result  jsontext.Value
	Error   *Error
}

// An Error is a command's failure.
type Error struct {
	Code    int            `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data,omitzero"`
}

func (e *Error) Error() string { return e.Message }

// Parse reads one message. It refuses a name that is repeated at any depth,
// since two readers could disagree on which one counts. The error is an *Error.
func Parse(data []byte) (Message, error) { return parse(data, false) }

func parse(data []byte, trusted bool) (Message, error) {
	var m Message
	var wrong error
	err := members(data, trusted, func(name string, value jsontext.Value) {
		var err error
		switch name {
		case "id":
			m.ID, err = strconv.ParseInt(string(value), 10, 64)
			m.HasID = err == nil
		case "sessionId":
			m.Session, err = text(value)
		case "method":
			m.Method, err = text(value)
		case "params":
			if kind := value.Kind(); kind == '{' {
				m.Params = value
			} else if kind != 'n' {
				err = errors.ErrUnsupported
			}
		case "result":
			m.Result = value
		case "error":
			err = Decode(value, &m.Error)
		}
		if err != nil {
			wrong = &Error{Code: CodeInvalidRequest, Message: fmt.Sprintf("Statelock: the message's %q has the wrong type", name)}
		}
	})
	if err != nil {
		return Message{}, err
	}
	return m, wrong
}

func members(data []byte, trusted bool, visit func(string, jsontext.Value)) error {
	invalid := func(err error) error {
		return &Error{Code: CodeParse, Message: fmt.Sprintf("Statelock: the message is not valid JSON: %v", err)}
	}
	// Given a bytes.Buffer, the decoder works on its bytes in place.
	dec := jsontext.NewDecoder(bytes.NewBuffer(data), lenient, jsontext.AllowDuplicateNames(trusted))
	if dec.PeekKind() != '{' {
		if _, err := dec.ReadValue(); err != nil {
			return invalid(err)
		}
		return &Error{Code: CodeInvalidRequest, Message: "Statelock: a message must be a JSON object"}
	}
	if _, err := dec.ReadToken(); err != nil {
		return invalid(err)
	}
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return invalid(err)
		}
		if token.Kind() == '}' {
			break
		}
		name := token.String()
		value, err := dec.ReadValue()
		if err != nil {
			return invalid(err)
		}
		end := int(dec.InputOffset())
		visit(name, data[end-len(value):end:end])
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return invalid(errors.New("more follows the first value"))
	}
	return nil
}

func text(value jsontext.Value) (string, error) {
	if value.Kind() == 'n' {
		return "", nil
	}
	unquoted, err := jsontext.AppendUnquote(nil, value)
	return string(unquoted), err
}

// Bytes returns the message as JSON, with room for one more byte.
func (m Message) Bytes() []byte {
	b := make([]byte, 0, len(m.Params)+len(m.Result)+len(m.Method)+len(m.Session)+80)
	b = append(b, '{')
	if m.HasID {
		b = append(strconv.AppendInt(append(b, `"id":`...), m.ID, 10), ',')
	}
	switch {
	case m.Error != nil:
		b = append(append(b, `"error":`...), Encode(m.Error)...)
	case m.Method != "":
		b = append(append(b, `"method":`...), Encode(m.Method)...)
		b = append(append(b, `,"params":`...), orEmpty(m.Params)...)
	default:
		b = append(append(b, `"result":`...), orEmpty(m.Result)...)
	}
	if m.Session != "" {
		b = append(append(b, `,"sessionId":`...), Encode(m.Session)...)
	}
	return append(b, '}')
}

func orEmpty(payload jsontext.Value) jsontext.Value {
	if len(payload) == 0 {
		return jsontext.Value("{}")
	}
	return payload
}

// Decode reads a payload as Chromium does: names match in case only.
func Decode(payload jsontext.Value, into any) error {
	return json.Unmarshal(orEmpty(payload), into, lenient)
}

// Encode returns a value of Statelock's own making as JSON.
func Encode(value any) jsontext.Value {
	data, err := json.Marshal(value, lenient)
	if err != nil {
		panic(fmt.Sprintf("cdp: cannot encode a %T: %v", value, err))
	}
	return data
}

// An Object is a payload under construction.
type Object = map[string]any

// With returns payload with the members in changes replaced. A nil one is removed.
func With(payload jsontext.Value, changes Object) jsontext.Value {
	b := append(make([]byte, 0, len(payload)+128), '{')
	add := func(name string, value jsontext.Value) {
		if len(b) > 1 {
			b = append(b, ',')
		}
		b = append(append(append(b, Encode(name)...), ':'), value...)
	}
	// The payload comes from a parsed message, so it is a valid object.
	_ = members(orEmpty(payload), true, func(name string, value jsontext.Value) {
		if _, changed := changes[name]; !changed {
			add(name, value)
		}
	})
	for name, value := range changes {
		if value != nil {
			add(name, Encode(value))
		}
	}
	return append(b, '}')
}

// Thrown returns the result of code that threw an error with this message.
func Thrown(message string) jsontext.Value {
	exception := Object{"type": "object", "subtype": "error", "className": "Error", "description": message}
	return Encode(Object{"result": exception, "exceptionDetails": Object{
		"exceptionId": 1, "text": "Uncaught", "lineNumber": 0, "columnNumber": 0, "exception": exception,
	}})
}
