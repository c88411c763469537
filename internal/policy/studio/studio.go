// Package studio is the server behind Policy Studio, a page that turns recorded
// runs into a policy. It keeps nothing: each request brings all that it needs.
// Begin with Handler.
package studio

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/callout/model"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/learn"
	"github.com/statelock/statelock/internal/policy/studio/draft"
	"github.com/statelock/statelock/internal/server/web"
	"github.com/statelock/statelock/internal/yamlfile"
)

// Options holds what Studio is made of.
type Options struct {
	// Token must come with every call of the API. It is never served, since any
	// program on the machine, a governed browser included, can load the page.
	Token string
	// Model is nil when none is set.
	Model *model.Client
	// Govern starts a server for one replay.
	Govern func(ctx context.Context, policies *policy.Set, agentID string) (*Governor, error)
}

type studio struct {
	Options
	// replaying admits one replay at a time, since each runs a browser.
	replaying chan struct{}
}

const maxBodyBytes = 16 << 20

// Handler serves the page at /studio, and its API.
func Handler(opts Options) http.Handler {
	s := &studio{opts, make(chan struct{}, 1)}
	mux := http.NewServeMux()
	web.Mount(mux, "studio")
	mux.Handle("GET /{$}", http.RedirectHandler("studio", http.StatusFound))
	for name, handler := range map[string]http.HandlerFunc{
		"model": call(s.model), "draft": call(s.draft), "check": call(s.check),
		"preview": call(s.preview), "ask": call(s.ask), "replay": call(s.replay), "learn": learnHAR,
	} {
		mux.HandleFunc("POST /studio/api/"+name, func(w http.ResponseWriter, r *http.Request) {
			if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.Token)) != 1 {
				refuse(w, http.StatusUnauthorized, "Open the address that `statelock studio` printed; it changes at each start.")
			} else {
				handler(w, r)
			}
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := r.Host
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
		// Any other name may be a site that has pointed its own at this machine.
		if !slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, strings.ToLower(host)) {
			refuse(w, http.StatusForbidden, "Policy Studio answers only to localhost and 127.0.0.1.")
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// call makes a handler of a function from one JSON value to another.
func call[In, Out any](f func(context.Context, *In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		in := new(In)
		err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, maxBodyBytes), in, jsontext.AllowInvalidUTF8(true))
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("The request is larger than %d MiB.", maxBodyBytes>>20))
		} else if err != nil {
			refuse(w, http.StatusBadRequest, unreadable(err))
		} else if out, err := f(r.Context(), in); err != nil {
			refuse(w, http.StatusUnprocessableEntity, sentence(err))
		} else {
			answer(w, http.StatusOK, out)
		}
	}
}

// unreadable leaves out the parser's own words, which name Go's types and may quote what was typed.
func unreadable(err error) string {
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok && wrong.JSONPointer != "" {
		return fmt.Sprintf("A file has a value of the wrong kind for %.40q. Was it changed by hand?", wrong.JSONPointer.LastToken())
	}
	return "The request is not the JSON that Studio's page sends."
}

func sentence(err error) string { return strings.ToUpper(err.Error()[:1]) + err.Error()[1:] + "." }

// learnHAR reads a HAR file as it arrives, so that its size does not matter.
func learnHAR(w http.ResponseWriter, r *http.Request) {
	run := learn.NewRun(nil)
	err := run.ReadHAR(r.Body, nil)
	var learned *learn.Draft
	if err == nil {
		learned, err = run.Draft()
	}
	if err != nil {
		// A browser that is still sending would not read the answer.
		_, _ = io.Copy(io.Discard, r.Body)
		refuse(w, http.StatusUnprocessableEntity, sentence(err))
		return
	}
	answer(w, http.StatusOK, learned)
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, jsontext.AllowInvalidUTF8(true)) // It fails when the caller has gone.
}

func refuse(w http.ResponseWriter, status int, detail string) {
	answer(w, status, map[string]string{"detail": detail})
}

type written struct {
	YAML  string       `json:"yaml"`
	Notes []draft.Note `json:"notes"`
}

func (*studio) draft(_ context.Context, brief *draft.Brief) (out written, err error) {
	if err = brief.Validate(); err == nil {
		out.YAML, out.Notes, err = draft.Write(brief)
	}
	return out, err
}

// A candidate is a draft, with the agent that it must have a policy for.
type candidate struct {
	YAML    string `json:"yaml"`
	AgentID string `json:"agent_id"`
}

const draftName = "policy.yaml"

func (c candidate) load() (*policy.Set, error) {
	set, err := policy.LoadAsEnforced(policy.File{Name: draftName, Data: []byte(c.YAML)})
	if err != nil {
		return nil, err
	}
	if ids := set.AgentIDs(); !slices.Equal(ids, []string{c.AgentID}) {
		return nil, yamlfile.Pos{File: draftName}.Errorf("every policy of the draft must have the agent_id %q", c.AgentID)
	}
	return set, nil
}

type remark struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
}

type checked struct {
	Errors   []remark `json:"errors"`
	Warnings []remark `json:"warnings"`
}

// check is `statelock policy check` for a draft.
func (*studio) check(_ context.Context, c *candidate) (checked, error) {
	remarks := func(faults yamlfile.Errors) (list []remark) {
		for _, f := range faults.Shown() {
			list = append(list, remark{f.Pos.Line, f.Message})
		}
		return list
	}
	set, err := c.load()
	if faults, ok := errors.AsType[yamlfile.Errors](err); ok {
		return checked{Errors: remarks(faults)}, nil
	} else if err != nil {
		return checked{}, err
	}
	return checked{Warnings: remarks(set.Warnings())}, nil
}
