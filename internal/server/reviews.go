package server

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/auth"
)

const (
	noSuchReview = "No such review"
	maxListed    = 1000
	maxComment   = 2000
)

func (s *Server) reviewRoutes(route func(method, path string, handler http.HandlerFunc)) {
	route("GET", "/reviews", s.forRole(auth.Reviewer, s.listReviews))
	route("GET", "/reviews/{id}", s.forRole(auth.Reviewer, s.getReview))
	route("GET", "/reviews/{id}/screenshot", s.forRole(auth.Reviewer, s.getReviewScreenshot))
	route("POST", "/reviews/{id}/decision", s.forRole(auth.Reviewer, s.decideReview))
	route("GET", "/running-sessions", s.forRole(auth.Reviewer, s.listRunning))
	route("POST", "/running-sessions/{id}/end", s.forRole(auth.Reviewer, s.endRunning))
}

func (s *Server) listReviews(w http.ResponseWriter, r *http.Request, reviewer auth.Identity) {
	query := r.URL.Query()
	status := cmp.Or(query.Get("status"), policy.Pending)
	limit, limitErr := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(maxListed)))
	before, beforeErr := time.Parse(time.RFC3339, query.Get("before"))
	switch {
	case !slices.Contains([]string{policy.Pending, policy.Approved, policy.Denied, policy.Expired, policy.Cancelled, "all"}, status):
		refuse(w, http.StatusUnprocessableEntity, "status must be pending, approved, denied, expired, cancelled or all")
	case limitErr != nil || limit < 1 || limit > maxListed:
		refuse(w, http.StatusUnprocessableEntity, "limit must be a whole number from 1 to 1000")
	case beforeErr != nil && query.Has("before"):
		refuse(w, http.StatusUnprocessableEntity, "before must be a time such as 2030-01-31T09:00:00Z")
	default:
		reviews, err := s.opts.Reviews.List(r.Context(), reviewer.Tenant, strings.TrimPrefix(status, "all"), before, limit)
		if status == policy.Pending {
			slices.Reverse(reviews) // A queue starts with the one that has waited longest.
		}
		if s.found(w, err, noSuchReview) {
			answer(w, http.StatusOK, map[string]any{"reviews": reviews})
		}
	}
}

func (s *Server) getReview(w http.ResponseWriter, r *http.Request, reviewer auth.Identity) {
	if one, err := s.opts.Reviews.Get(r.Context(), reviewer.Tenant, r.PathValue("id")); s.found(w, err, noSuchReview) {
		answer(w, http.StatusOK, one)
	}
}

func (s *Server) getReviewScreenshot(w http.ResponseWriter, r *http.Request, reviewer auth.Identity) {
	if jpeg, err := s.opts.Store.Screenshot(r.Context(), reviewer.Tenant, r.PathValue("id")); s.found(w, err, "No such screenshot") {
		w.Header().Set("Content-Type", "image/jpeg")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		_, _ = w.Write(jpeg) // It fails when the caller has gone.
	}
}

// A ruling is the body of a decision, or of an order to end a session.
type ruling struct {
	Decision string `json:"decision"`
	Comment  string `json:"comment"`
}

// readRuling answers a body that is at fault itself.
func readRuling(w http.ResponseWriter, r *http.Request, form string, decisions ...string) (body ruling, ok bool) {
	err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, maxBodyBytes), &body, json.RejectUnknownMembers(true))
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch body.Comment = strings.TrimSpace(body.Comment); {
	case tooLarge:
		refuse(w, http.StatusRequestEntityTooLarge, "the body is larger than 64 KiB")
	case err != nil || !slices.Contains(decisions, body.Decision):
		refuse(w, http.StatusUnprocessableEntity, "the body must be JSON such as "+form)
	case utf8.RuneCountInString(body.Comment) > maxComment:
		refuse(w, http.StatusUnprocessableEntity, "the comment is longer than 2000 characters")
	default:
		return body, true
	}
	return body, false
}

func (s *Server) decideReview(w http.ResponseWriter, r *http.Request, reviewer auth.Identity) {
	body, ok := readRuling(w, r, `{"decision": "approve", "comment": "..."}; the decision is approve or deny`, review.Approve, review.Deny)
	if !ok {
		return
	}
	decided, err := s.opts.Reviews.Decide(r.Context(), reviewer.Tenant, r.PathValue("id"), policy.Vote{
		ReviewerID: reviewer.ID, Subject: reviewer.Subject, Groups: reviewer.Groups.List(), Decision: body.Decision, Comment: body.Comment,
	})
	if errors.Is(err, review.ErrConflict) {
		refuse(w, http.StatusConflict, err.Error())
	} else if s.found(w, err, noSuchReview) {
		answer(w, http.StatusOK, decided)
	}
}

func (s *Server) listRunning(w http.ResponseWriter, r *http.Request, reviewer auth.Identity) {
	sessions, err := s.opts.Store.RunningSessions(r.Context(), reviewer.Tenant, maxListed)
	if s.found(w, err, "") {
		answer(w, http.StatusOK, map[string]any{"sessions": sessions})
	}
}

func (s *Server) endRunning(w http.ResponseWriter, r *http.Request, reviewer auth.Identity) {
	body, ok := readRuling(w, r, `{"comment": "..."} or {}`, "")
	if !ok {
		return
	}
	id := strings.ToLower(r.PathValue("id"))
	err := s.opts.Store.RequestEnd(r.Context(), reviewer.Tenant, id, reviewer.ID, body.Comment)
	if err == nil {
		err = s.obeyEndOrders(r.Context())
	}
	if s.found(w, err, "No such running session") {
		answer(w, http.StatusAccepted, map[string]string{"session_id": id, "status": "ending"})
	}
}
