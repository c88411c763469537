package model

import (
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

// A Refusal is a server's answer other than 200.
type Refusal struct {
	Status int
	// Wait is how long the server asks to be left alone, if it says.
	Wait time.Duration
	// code is the provider's name for the error, and hint what to do about it.
	code, hint string
}

var (
	errorCode = regexp.MustCompile(`"(?:code|status|type)"\s*:\s*"([A-Za-z]+(?:_[A-Za-z]+)+)"`)
	hints     = map[int]string{
		401: "; check the API key", 403: "; check the API key", 404: "; check the model's name and the API base", 429: "; a rate limit or quota was reached",
	}
)

func newRefusal(response *http.Response, body []byte) *Refusal {
	r := &Refusal{Status: response.StatusCode, hint: hints[response.StatusCode]}
	if found := errorCode.FindSubmatch(body); found != nil && len(found[1]) <= 40 {
		r.code = " (" + string(found[1]) + ")"
	}
	if bytes.Contains(body, []byte("exceeds the context length")) {
		r.hint = "; the request is longer than the model's context, so raise OLLAMA_CONTEXT_LENGTH on its server"
	}
	after := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 32); err == nil {
		r.Wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(after); err == nil {
		r.Wait = max(0, time.Until(at).Round(time.Second))
	}
	return r
}

func (r *Refusal) Error() string {
	text := fmt.Sprintf("the model's server answered %d%s%s", r.Status, r.code, r.hint)
	if r.Wait > 0 {
		text += fmt.Sprintf("; it asks for a wait of %v", r.Wait)
	}
	return text
}
