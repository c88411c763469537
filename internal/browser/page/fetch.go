package page

import (
	"context"
	_ "embed"

	"github.com/statelock/statelock/internal/browser/cdp"
)

//go:embed js/fetch.js
var fetchSource string

// A Fetch is a request that Statelock makes from a page.
type Fetch struct {
	URL     string            `json:"url"`
	Method  string            `json:"method"`
	Headers map[string]string `json:"headers"`
	Body    []byte            `json:"body"`
	// Follow has the browser follow redirects.
	Follow   bool `json:"follow"`
	MaxBytes int  `json:"maxBytes"`
	// Timeout is in milliseconds. Zero means none.
	Timeout int `json:"timeout"`
}

// A Response answers a Fetch.
type Response struct {
	Status     int         `json:"status"`
	StatusText string      `json:"statusText"`
	URL        string      `json:"url"`
	Headers    [][2]string `json:"headers"`
	Body       []byte      `json:"body"`
	// Failure says why there is no response.
	Failure string `json:"failure,omitempty"`
}

// Fetch makes a request from the guard's world, whose requests no service worker gets.
// The request's stack shows a script called name.
func (f *Frame) Fetch(ctx context.Context, name string, request Fetch) (response Response, err error) {
	err = f.runOnce(ctx, name, fetchSource, "statelockFetch", request, &response)
	return response, err
}

// runOnce calls one of a script's functions in the guard's world. Unlike call, it does not try again in a new document.
func (f *Frame) runOnce(ctx context.Context, name, script, function string, argument, result any) error {
	ready, cancel := f.Tab.Within(ctx, f.browser.settings.GuardReadyTimeout)
	defer cancel()
	w, err := f.awaitGuard(ready)
	if err != nil {
		return err
	}
	var e evaluation
	err = w.target.Call(ctx, "Runtime.callFunctionOn", cdp.Object{
		"functionDeclaration": named("(argument) => {\"use strict\";\n"+script+"\nreturn "+function+"(argument)}", name),
		"arguments":           []cdp.Object{{"value": argument}},
		"uniqueContextId":     w.unique, "returnByValue": true, "awaitPromise": true,
	}, &e)
	if err != nil {
		return err
	}
	return e.decode(result)
}
