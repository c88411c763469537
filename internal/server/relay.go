package server

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/statelock/statelock/internal/store"
)

// The evidence of a running session is only on its replica. Another relays an auditor's
// request to that one: the question is the request's address, and the answer an HTTP response.
const (
	questionsEvery = 200 * time.Millisecond
	relayWait      = 10 * time.Second
	maxRelayed     = 16 << 20
)

// relay answers a request as the session's replica does. It reports false if that one gives no answer.
func (a auditAPI) relay(w http.ResponseWriter, r *http.Request, tenant string) bool {
	if !a.relays {
		return false
	}
	ctx, cancel := context.WithTimeout(r.Context(), relayWait)
	defer cancel()
	answer, err := a.opts.Store.Ask(ctx, tenant, r.PathValue("id"), r.URL.RequestURI(), time.Now())
	if err != nil {
		return false
	}
	response, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(answer)), nil)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	_, _ = io.Copy(w, response.Body) // It fails when the caller has gone.
	return true
}

// answerReplicas serves what other replicas relay, until ctx ends. The heartbeat reports a database that is down.
func (s *Server) answerReplicas(ctx context.Context) {
	for ticks := time.Tick(questionsEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		questions, _ := s.opts.Store.Questions(ctx)
		for _, q := range questions {
			_ = s.opts.Store.Answer(ctx, q.ID, s.respond(ctx, q).encode())
		}
	}
}

func (s *Server) respond(ctx context.Context, q store.Question) (w *recorder) {
	w = &recorder{header: http.Header{}}
	// Outside an http.Server, a handler that aborts would end the process.
	defer func() {
		if p := recover(); p != nil {
			if p != http.ErrAbortHandler { //nolint:errorlint // It is never wrapped.
				s.log.Error("cannot answer another replica", "panic", p)
			}
			w = &recorder{header: http.Header{}}
			refuse(w, http.StatusConflict, "this cannot be had from the session's replica, which relays 16 MiB at most; ask again once the session is in the S3 bucket")
		}
	}()
	api, mux := auditAPI{Server: s, cluster: s.opts.Cluster}, http.NewServeMux()
	for pattern, handler := range api.handlers() {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { api.serve(w, r, q.TenantID, handler) })
	}
	if request, err := http.NewRequestWithContext(ctx, http.MethodGet, q.Text, nil); err != nil {
		refuse(w, http.StatusNotFound, "Not Found")
	} else {
		mux.ServeHTTP(w, request)
	}
	return w
}

// A recorder is a response in memory.
type recorder struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }

func (r *recorder) Write(data []byte) (int, error) {
	if r.body.Len()+len(data) > maxRelayed {
		return 0, errors.New("it is too large to relay to another replica")
	}
	return r.body.Write(data)
}

func (r *recorder) encode() []byte {
	var wire bytes.Buffer
	response := http.Response{
		ProtoMajor: 1, ProtoMinor: 1, StatusCode: cmp.Or(r.status, http.StatusOK),
		Header: r.header, ContentLength: int64(r.body.Len()), Body: io.NopCloser(&r.body),
	}
	_ = response.Write(&wire) // Both ends are in memory.
	return wire.Bytes()
}
