package server

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/audit"
	"github.com/statelock/statelock/internal/evidence/verify"
	"github.com/statelock/statelock/internal/server/auth"
)

const maxSteps = 500

// An auditAPI shows auditors their tenant's evidence. openapi.yaml describes it.
type auditAPI struct{ *Server }

type auditHandler func(w http.ResponseWriter, r *http.Request, auditor auth.Identity) error

// A sessionHandler is given a folder that has the tenant's session of the request's id.
type sessionHandler func(w http.ResponseWriter, r *http.Request, folder *audit.Folder, tenant string) error

// A badQuery is the caller's fault.
type badQuery struct{ error }

func (a auditAPI) routes(route func(method, path string, handler http.HandlerFunc)) {
	for pattern, handler := range a.handlers() {
		route("GET", pattern, a.forRole(auth.Auditor, func(w http.ResponseWriter, r *http.Request, auditor auth.Identity) {
			if err := handler(w, r, auditor); err != nil {
				a.fail(w, r, err)
			}
		}))
	}
	route("GET", "/sessions/{id}/result", a.result)
}

func (a auditAPI) handlers() map[string]auditHandler {
	return map[string]auditHandler{
		"/audit/sessions":                      a.list,
		"/audit/sessions.csv":                  a.csv,
		"/audit/steps.csv":                     a.csv,
		"/audit/sessions/{id}":                 a.whereItIs(a.session),
		"/audit/sessions/{id}/verification":    a.whereItIs(a.verification),
		"/audit/sessions/{id}/bundle":          a.whereItIs(a.bundle),
		"/audit/sessions/{id}/files/{name...}": a.whereItIs(a.file),
	}
}

// whereItIs runs a handler on the replica that holds the session. If that does not answer, a shared folder or the bucket may do.
func (a auditAPI) whereItIs(handler sessionHandler) auditHandler {
	return func(w http.ResponseWriter, r *http.Request, caller auth.Identity) error {
		if a.peers.TryForward(w, r, caller, r.PathValue("id")) == nil {
			return nil
		}
		folder, err := a.opts.Cluster.Holding(r.Context(), caller.Tenant, r.PathValue("id"))
		if err != nil {
			return err
		}
		return handler(w, r, folder, caller.Tenant)
	}
}

func (a auditAPI) fail(w http.ResponseWriter, r *http.Request, err error) {
	_, bad := errors.AsType[badQuery](err)
	switch {
	case r.Context().Err() != nil:
	case w.Header().Get("Content-Type") != "":
		// A download that stops short must not look complete.
		a.log.Error("cannot send evidence", "route", r.Pattern, "error", err)
		panic(http.ErrAbortHandler)
	case bad:
		refuse(w, http.StatusUnprocessableEntity, err.Error())
	case errors.Is(err, audit.ErrIndex):
		a.databaseFailed(w, err)
	case errors.Is(err, audit.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		refuse(w, http.StatusNotFound, "Not Found")
	case errors.Is(err, audit.ErrElsewhere):
		w.Header().Set("Retry-After", retryAfter)
		refuse(w, http.StatusServiceUnavailable, err.Error())
	case errors.Is(err, audit.ErrNotEnded), errors.Is(err, audit.ErrUnvouched):
		refuse(w, http.StatusConflict, err.Error())
	default:
		a.log.Error("cannot read evidence", "route", r.Pattern, "error", err)
		refuse(w, http.StatusInternalServerError, "the evidence cannot be read; the server's log has the cause")
	}
}

func sendJSON(w http.ResponseWriter, body any) error {
	setContentType(w, "application/json")
	return json.MarshalWrite(w, body, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))
}

func setContentType(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
}

func attach(w http.ResponseWriter, contentType, name string) {
	setContentType(w, contentType)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

func queryNumber(r *http.Request, name string, fallback, least, most int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, badQuery{errors.New(name + " must be a number from " + strconv.Itoa(least) + " to " + strconv.Itoa(most))}
	}
	return n, nil
}

func (a auditAPI) session(w http.ResponseWriter, r *http.Request, folder *audit.Folder, tenant string) error {
	offset, err := queryNumber(r, "offset", 0, 0, 1e9)
	if err != nil {
		return err
	}
	session, err := folder.Session(tenant, r.PathValue("id"))
	if err != nil {
		return err
	}
	session.Page(offset, maxSteps)
	if err := a.noteWaiting(r.Context(), tenant, &session.Summary); err != nil {
		return err
	}
	return sendJSON(w, session)
}

func (a auditAPI) verification(w http.ResponseWriter, r *http.Request, folder *audit.Folder, tenant string) error {
	report, err := folder.Verify(tenant, r.PathValue("id"))
	if err != nil {
		return err
	}
	// Trusting only this server's key is what pinning it would do.
	report.Pinned = slices.Equal(report.Keys, []string{a.opts.Evidence.Key().Public})
	return sendJSON(w, struct {
		*verify.Report
		audit.Check
		Note string `json:"note"`
	}{report, folder.Check(report, r.PathValue("id")), report.Sessions[0].Note()})
}

func (s *Server) noteTenants(ctx context.Context, files Files) error {
	if files.Keys == nil {
		return nil
	}
	return s.opts.Store.NoteTenants(ctx, files.Keys.Tenants(), time.Now())
}

// sharesPolicies reports whether a session's policy files may also be another tenant's, even one that has left.
func (a auditAPI) sharesPolicies(r *http.Request, tenant string) bool {
	if a.authOff() {
		return false
	}
	had, err := a.opts.Store.HadOtherTenants(r.Context(), tenant, r.PathValue("id"))
	return had || err != nil || !slices.Equal(a.Files().Keys.Tenants(), []string{tenant})
}

func (a auditAPI) bundle(w http.ResponseWriter, r *http.Request, folder *audit.Folder, tenant string) error {
	bundle, _, err := folder.Bundle(tenant, r.PathValue("id"))
	if err != nil {
		return err
	}
	bundle.Key, bundle.WithoutPolicies = a.opts.Evidence.Key(), a.sharesPolicies(r, tenant)
	attach(w, "application/zip", r.PathValue("id")+".zip")
	return bundle.Write(w)
}

func (a auditAPI) file(w http.ResponseWriter, r *http.Request, folder *audit.Folder, tenant string) error {
	name := r.PathValue("name")
	file, err := folder.Open(tenant, r.PathValue("id"), name)
	if err != nil {
		return err
	}
	defer file.Close()
	if evidence.IsPolicyCopy(name) && a.sharesPolicies(r, tenant) {
		refuse(w, http.StatusForbidden, "this server's policy files are also other tenants'; ask its operator for yours")
		return nil
	}
	// A kept file came from a site or an agent, so no browser may show it on this origin.
	attach(w, "application/octet-stream", path.Base(name))
	if picture := map[string]string{".jpg": "image/jpeg", ".png": "image/png"}[path.Ext(name)]; picture != "" {
		w.Header().Set("Content-Type", picture)
	}
	_, err = io.Copy(w, file)
	return err
}
