package server

import (
	"context"
	"errors"
	"net/http"
	"os"
	"sync"
	"time"
)

// readyFor bounds the queries that probes cause, however many probe.
const readyFor = 3 * time.Second

// readiness keeps the last finding for a moment, since anyone may ask for it.
type readiness struct {
	mu      sync.Mutex // guards the fields below
	checked time.Time
	fault   string
}

// ready tells a load balancer whether to send requests here. A full server stays ready:
// its reviewers must still reach it.
func (s *Server) ready(w http.ResponseWriter, _ *http.Request) {
	var fault string
	if met := s.claimSeats(0); met != nil && (met == draining || met.name == evidenceLost) {
		fault = met.reason
	} else {
		fault = s.fault()
	}
	if fault != "" {
		w.Header().Set("Retry-After", retryAfter)
		refuse(w, http.StatusServiceUnavailable, "Statelock "+fault)
		return
	}
	answer(w, http.StatusOK, map[string]string{"status": "ready"})
}

func (s *Server) fault() string {
	r := &s.readiness
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.now().Sub(r.checked) < readyFor {
		return r.fault
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	r.fault = ""
	if err := s.opts.Store.Ping(ctx); err != nil {
		r.fault = "cannot use its database; its log has the cause"
		s.log.Error("not ready: cannot use the database", "error", err)
	} else if err := Writable(s.opts.Evidence.Dir()); err != nil {
		r.fault = "cannot write evidence; its log has the cause"
		s.log.Error("not ready: cannot write evidence", "error", err)
	}
	r.checked = s.now()
	return r.fault
}

// Writable finds out by writing whether a folder takes a file.
func Writable(dir string) error {
	file, err := os.CreateTemp(dir, ".probe-")
	if err != nil {
		return err
	}
	removed := os.Remove(file.Name())
	_, err = file.WriteString("\n") // A full disk still makes an empty file.
	return errors.Join(removed, err, file.Close())
}
