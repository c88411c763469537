package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/store"
)

const maxBodyBytes = 64 << 10

// A SessionRequest is the body of POST /sessions.
type SessionRequest struct {
	AgentID          string          `json:"agent_id,omitempty"`
	TTLSeconds       json.Number     `json:"ttl_seconds,omitempty"`
	SavedSessionName *string         `json:"saved_session_name,omitempty"`
	SaveSession      bool            `json:"save_session,omitempty"`
	Task             json.RawMessage `json:"task,omitempty"`
	KeepAliveSeconds json.Number     `json:"keep_alive_seconds,omitempty"`
}

// A SessionURL is the answer to POST /sessions.
type SessionURL struct {
	SessionID        string  `json:"session_id"`
	AgentID          string  `json:"agent_id"`
	SavedSessionName *string `json:"saved_session_name"`
	SaveSession      bool    `json:"save_session"`
	CDPURL           string  `json:"cdp_url"`
	WSURL            string  `json:"ws_url"`
	ExpiresAt        string  `json:"expires_at"`
	ReconnectURL     string  `json:"reconnect_url,omitempty"`
	ChromiumVersion  string  `json:"chromium_version,omitempty"`
}

func (s *Server) createSessionURL(w http.ResponseWriter, r *http.Request) {
	caller, ok := requirePrincipal(s, w, r)
	if !ok {
		return
	}
	request, ttl, err := readSessionRequest(http.MaxBytesReader(w, r.Body, maxBodyBytes), s.opts.Settings.SessionURLTTL)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	grant, denied := caller.grant(request, s.Files().Policies)
	if err == nil {
		grant.KeepAlive, err = keepAlive(request.KeepAliveSeconds, s.opts.Settings.MaxKeepAlive)
	}
	switch {
	case tooLarge:
		refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than 64 KiB; a task may have %d KiB", policy.MaxTaskBytes>>10))
	case err != nil:
		refuse(w, http.StatusUnprocessableEntity, err.Error())
	case denied != nil:
		refuse(w, denied.status, denied.detail)
	case s.refuseForRoom(w, r, grant.Agent):
	case !s.refuseSavedSession(w, r, grant.Agent, request):
		grant.Key, grant.SessionID, grant.Expires, grant.Save = auth.HashKey(bearerKey(r)), uuid.NewString(), s.now().Add(ttl), request.SaveSession
		if request.SavedSessionName != nil {
			grant.SavedSession = *request.SavedSessionName
		}
		s.issueSessionURL(w, r, grant, auth.NewToken())
	}
}

// issueSessionURL answers with a URL for the grant. If its session is kept alive, reconnect is the token of its reconnect_url.
func (s *Server) issueSessionURL(w http.ResponseWriter, r *http.Request, grant auth.Grant, reconnect string) {
	now, agent := s.now(), grant.Agent
	issued := SessionURL{
		SessionID: grant.SessionID, AgentID: agent.ID, SaveSession: grant.Save, ChromiumVersion: s.opts.ChromiumVersion,
		// Python before 3.11 parses neither a Z nor nine decimals.
		ExpiresAt: grant.Expires.UTC().Format("2006-01-02T15:04:05.000000-07:00"),
	}
	if grant.SavedSession != "" {
		issued.SavedSessionName = &grant.SavedSession
	}
	if grant.KeepAlive > 0 {
		grant.Reconnect = auth.HashKey(reconnect).String()
		issued.ReconnectURL, _ = s.sessionURLs(r, grant.SessionID+"/reconnect/"+reconnect)
	}
	token, err := s.opts.Store.IssueToken(r.Context(), grant, now)
	if errors.Is(err, store.ErrTooManyURLs) {
		s.refuseAtLimit(w, agent, &limit{"unused_urls", http.StatusTooManyRequests, fmt.Sprintf(
			"allows this agent %d unused session URLs (STATELOCK_MAX_UNUSED_SESSION_URLS); use one, or wait for one to expire", s.opts.Settings.MaxUnusedSessionURLs)})
		return
	} else if !s.found(w, err, "") {
		return
	}
	issued.CDPURL, issued.WSURL = s.sessionURLs(r, token)
	answer(w, http.StatusOK, issued)
}

// readSessionRequest returns the request and the lifetime that it asks for, or else ttl.
func readSessionRequest(body io.Reader, ttl time.Duration) (SessionRequest, time.Duration, error) {
	var request SessionRequest
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&request)
	if err == nil {
		if _, err = decoder.Token(); err == nil {
			err = errors.New("it holds more than one value")
		}
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = errors.New(strings.TrimSpace(wrong.Field + " cannot be a JSON " + wrong.Value))
	}
	if !errors.Is(err, io.EOF) {
		return request, 0, fmt.Errorf(`the body must be JSON such as {"agent_id": "name", "ttl_seconds": 300}: %w`, err)
	}
	if request.TTLSeconds != "" {
		seconds, err := request.TTLSeconds.Float64()
		if err != nil || seconds != math.Trunc(seconds) || seconds < 1 || seconds > config.MaxSessionURLTTL.Seconds() {
			return request, 0, errors.New("ttl_seconds must be a whole number from 1 to 3600")
		}
		ttl = time.Duration(seconds) * time.Second
	}
	return request, ttl, nil
}

// sessionURLs names this server by its public URL, or else as the caller reached it. The
// headers need no trust, since they change only what their own sender is told.
func (s *Server) sessionURLs(r *http.Request, token string) (cdpURL, wsURL string) {
	if public := s.opts.Settings.PublicURL; public != "" {
		cdpURL = public + "/sessions/" + token
		return cdpURL, "ws" + strings.TrimPrefix(cdpURL, "http") + "/devtools"
	}
	rest := "://" + r.Host + "/sessions/" + token
	if r.TLS != nil || strings.HasPrefix(strings.ToLower(r.Header.Get("X-Forwarded-Proto")), "https") {
		rest = "s" + rest
	}
	return "http" + rest, "ws" + rest + "/devtools"
}

func (s *Server) describeBrowser(w http.ResponseWriter, r *http.Request) {
	token := r.PathValue("token")
	grant, err := s.opts.Store.PeekToken(r.Context(), token, s.now())
	if !s.found(w, err, "this session URL is unknown, used or expired; ask for a new one") || !grant.Resumes && s.refuseForRoom(w, r, grant.Agent) {
		return
	}
	_, wsURL := s.sessionURLs(r, token)
	answer(w, http.StatusOK, map[string]string{"Browser": "Statelock", "Protocol-Version": "1.3", "webSocketDebuggerUrl": wsURL})
}

func explainMissingToken(w http.ResponseWriter, _ *http.Request) {
	refuse(w, http.StatusNotFound, "connect with a session URL, from POST /sessions or `statelock session-url`. "+
		"Puppeteer's browserURL drops the URL's path: give it ws_url as browserWSEndpoint instead")
}
