package cdp

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
)

// Chromium puts a request's whole body into Fetch.requestPaused, twice if it is text, and has no
// setting against that. A large upload would fill the server's memory, so its body is dropped
// as it comes off the pipe. The event then reads like that of a body which Chromium cannot show.

var pausedPrefix = []byte(`{"method":"Fetch.requestPaused"`)

// smallBody is how much of any request's body is kept.
const smallBody = 2 << 20

// read returns the next message, without its NUL.
func (c *Conn) read(reader *bufio.Reader) ([]byte, error) {
	part, err := reader.ReadSlice(0)
	var parts [][]byte
	var paused *abridged
	if errors.Is(err, bufio.ErrBufferFull) && bytes.HasPrefix(part, pausedPrefix) {
		paused = &abridged{bodyLimit: c.BodyLimit}
	}
	for ; errors.Is(err, bufio.ErrBufferFull); part, err = reader.ReadSlice(0) {
		if paused != nil {
			paused.add(part)
		} else {
			parts = append(parts, bytes.Clone(part))
		}
	}
	if err != nil {
		return nil, err
	}
	if part = part[:len(part)-1]; paused != nil {
		paused.add(part)
		return paused.out, nil
	}
	return bytes.Join(append(parts, part), nil), nil
}

// An abridged is a Fetch.requestPaused in which null stands for the body as text, and for its bytes past the limit.
type abridged struct {
	bodyLimit func(method, url string) int
	out       []byte
	// start is where the current string begins in out, or 0 between strings.
	start int
	// body is set in a string that holds a part of the body, and dropped once null has taken its place.
	body, dropped, escaped bool
	// room is how much more base64 may be kept. It is worked out at the first.
	room *int
}

func (a *abridged) add(data []byte) {
	for len(data) > 0 {
		if a.start == 0 {
			before, after, opens := bytes.Cut(data, []byte(`"`))
			if a.out, data = append(a.out, before...), after; opens {
				a.open()
			}
			continue
		}
		end := 0
		for end < len(data) && (a.escaped || data[end] != '"') {
			a.escaped = !a.escaped && data[end] == '\\'
			end++
		}
		closes := end < len(data)
		if closes {
			end++
		}
		a.keep(data[:end])
		if data = data[end:]; closes {
			a.start = 0
		}
	}
}

func (a *abridged) open() {
	// A header may have either name too.
	inRequest := func(member string) bool {
		return bytes.HasSuffix(a.out, []byte(member)) && (a.room != nil || a.pastHeaders())
	}
	a.start = len(a.out)
	a.body, a.dropped = inRequest(`{"bytes":`), inRequest(`,"postData":`)
	if a.dropped {
		a.out = append(a.out, "null"...)
	} else {
		a.out = append(a.out, '"')
	}
}

// pastHeaders reports whether out ends outside the request's headers, and if so sets room.
func (a *abridged) pastHeaders() bool {
	var method, url string
	dec := jsontext.NewDecoder(bytes.NewReader(a.out), lenient, jsontext.AllowDuplicateNames(true))
	var at jsontext.Pointer
	for token, err := dec.ReadToken(); err == nil; token, err = dec.ReadToken() {
		// A member's name has the same pointer as its value, which comes last.
		switch at = dec.StackPointer(); at {
		case "/params/request/method":
			method = token.String()
		case "/params/request/url":
			url = token.String()
		}
	}
	if jsontext.Pointer("/params/request/headers").Contains(at) {
		return false
	}
	limit := smallBody
	if a.bodyLimit != nil {
		limit = max(limit, a.bodyLimit(method, url))
	}
	// Each part has its padding and its closing quote.
	a.room = new(base64.StdEncoding.EncodedLen(limit) + 4<<10)
	return true
}

func (a *abridged) keep(text []byte) {
	if a.dropped {
		return
	}
	if a.body {
		if *a.room -= len(text); *a.room < 0 {
			a.out, a.dropped = append(a.out[:a.start], "null"...), true
			return
		}
	}
	a.out = append(a.out, text...)
}
