package cdp

import (
	"bufio"
	"errors"
	"net"
	"testing"
)

func TestParseRefusesWhatTwoReadersCouldReadDifferently(t *testing.T) {
	for message, code := range map[string]int{
		`{"id":1,"method":"A.b","method":"C.d"}`:           CodeParse,
		`{"id":1,"method":"A.b","m\u0065thod":"C.d"}`:      CodeParse,
		`{"id":1,"method":"A.b","params":{"x":1,"x":900}}`: CodeParse,
		`{"id":1,"method":"A.b"}{"id":2,"method":"C.d"}`:   CodeParse,
		"{\"id\":1,\"method\":\"A.b\"}\x00{}":              CodeParse,
		`{"id":1.5,"method":"A.b"}`:                        CodeInvalidRequest,
		`{"id":1,"method":"A.b","params":[]}`:              CodeInvalidRequest,
		`[]`:                                               CodeInvalidRequest,
	} {
		_, err := Parse([]byte(message))
		if refusal := new(*Error); !errors.As(err, refusal) || (*refusal).Code != code {
			t.Errorf("%q: got %v, want code %d", message, err, code)
		}
	}
}

func TestParametersPassByteForByte(t *testing.T) {
	const command = `{"id":7,"method":"Input.insertText","params":{"text": "\ud83d", "n":1.10},"sessionId":"S"}`
	m, err := Parse([]byte(command))
	if got := string(m.Bytes()); err != nil || got != command {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestWithReplacesAndRemovesHoweverTheNameIsSpelled(t *testing.T) {
	got := With([]byte(`{"\u0061":1,"b":2,"c":3}`), Object{"a": nil, "b": "x"})
	if want := `{"c":3,"b":"x"}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestACommandThatCanGetNoAnswerFails(t *testing.T) {
	for name, c := range map[string]struct {
		browser func(net.Conn)
		want    *Error
	}{
		"the browser closes": {func(pipe net.Conn) { _ = pipe.Close() }, errClosed},
		"its session ends": {func(pipe net.Conn) {
			_, _ = pipe.Write([]byte(`{"method":"Target.detachedFromTarget","params":{"sessionId":"S"}}` + "\x00"))
		}, errDetached},
	} {
		t.Run(name, func(t *testing.T) {
			ours, theirs := net.Pipe()
			defer ours.Close()
			conn := NewConn(ours)
			go func() { _ = conn.Run(func(Message) {}) }()
			go func() {
				_, _ = bufio.NewReader(theirs).ReadBytes(0)
				c.browser(theirs)
			}()
			if err := conn.Call(t.Context(), "S", "Page.enable", nil, nil); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		})
	}
}
