package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/statelock/statelock/internal/store"
)

func answer(w http.ResponseWriter, status int, body any) {
	setContentType(w, "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails when the caller has gone.
}

func refuse(w http.ResponseWriter, status int, detail string) {
	answer(w, status, map[string]string{"detail": detail})
}

// found reports whether a call to the store succeeded, and answers if it did not.
func (s *Server) found(w http.ResponseWriter, err error, missing string) bool {
	switch {
	case errors.Is(err, store.ErrNotFound):
		refuse(w, http.StatusNotFound, missing)
	case errors.Is(err, context.Canceled): // The caller has gone.
	case err != nil:
		s.databaseFailed(w, err)
	}
	return err == nil
}

func (s *Server) databaseFailed(w http.ResponseWriter, err error) {
	s.log.Error("cannot use the database", "error", err)
	w.Header().Set("Retry-After", retryAfter)
	refuse(w, http.StatusServiceUnavailable, "Statelock's database failed; the server's log has the cause")
}
