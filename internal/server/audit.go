package server

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"iter"
	"mime"
	"net/http"
	"path"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/audit"
	"github.com/statelock/statelock/internal/evidence/verify"
	"github.com/statelock/statelock/internal/server/auth"
)

const (
	defaultSessions = 50
	maxSessions     = 500
	maxSteps        = 500
)

// An auditAPI shows auditors their tenant's evidence. docs/api.md describes it.
type auditAPI struct {
	*Server
	cluster *audit.Cluster
	// relays is unset for a request that has been relayed, so that none goes round in a circle.
	relays bool
}

type auditHandler func(w http.ResponseWriter, r *http.Request, tenant string) error

// A badQuery is the caller's fault.
type badQuery struct{ error }

func (s *Server) auditRoutes(route func(method, path string, handler http.HandlerFunc)) {
	api := auditAPI{Server: s, cluster: cmp.Or(s.opts.Cluster, audit.Alone(s.opts.Evidence.Dir())), relays: true}
	for pattern, handler := range api.handlers() {
		route("GET", pattern, s.forRole(auth.Auditor, func(w http.ResponseWriter, r *http.Request, auditor auth.Identity) {
			api.serve(w, r, auditor.Tenant, handler)
		}))
	}
}

func (a auditAPI) handlers() map[string]auditHandler {
	return map[string]auditHandler{
		"/audit/sessions":                      a.list,
		"/audit/sessions.csv":                  a.csv,
		"/audit/steps.csv":                     a.csv,
		"/audit/sessions/{id}":                 a.session,
		"/audit/sessions/{id}/verification":    a.verification,
		"/audit/sessions/{id}/bundle":          a.bundle,
		"/audit/sessions/{id}/files/{name...}": a.file,
	}
}

func (a auditAPI) serve(w http.ResponseWriter, r *http.Request, tenant string, handler auditHandler) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	err := handler(w, r, tenant)
	if errors.Is(err, audit.ErrElsewhere) && a.relay(w, r, tenant) {
		return
	} else if err != nil {
		a.fail(w, r, err)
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
	case errors.Is(err, audit.ErrNotEnded), errors.Is(err, audit.ErrElsewhere), errors.Is(err, audit.ErrUnvouched):
		refuse(w, http.StatusConflict, err.Error())
	default:
		a.log.Error("cannot read evidence", "route", r.Pattern, "error", err)
		refuse(w, http.StatusInternalServerError, "the evidence cannot be read; the server's log has the cause")
	}
}

func sendJSON(w http.ResponseWriter, body any) error {
	w.Header().Set("Content-Type", "application/json")
	return json.MarshalWrite(w, body, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))
}

func attach(w http.ResponseWriter, contentType, name string) {
	w.Header().Set("Content-Type", contentType)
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

func (a auditAPI) chosen(r *http.Request, tenant string) (iter.Seq[audit.Summary], error) {
	q := r.URL.Query()
	for name := range q {
		// A misspelt filter would otherwise choose everything.
		if !slices.Contains([]string{"agent", "outcome", "rule", "since", "until", "search", "limit", "offset"}, name) {
			return nil, badQuery{errors.New("unknown parameter " + strconv.Quote(name))}
		}
	}
	filter, err := audit.Query{
		Tenant: tenant, Agent: q.Get("agent"), Outcome: q.Get("outcome"), Rule: q.Get("rule"),
		Since: q.Get("since"), Until: q.Get("until"), Search: q.Get("search"),
	}.Filter()
	if err != nil {
		return nil, badQuery{err}
	}
	return a.cluster.Sessions(r.Context(), filter)
}

func (a auditAPI) list(w http.ResponseWriter, r *http.Request, tenant string) error {
	limit, badLimit := queryNumber(r, "limit", defaultSessions, 1, maxSessions)
	offset, badOffset := queryNumber(r, "offset", 0, 0, 1e9)
	sessions, err := a.chosen(r, tenant)
	if err := errors.Join(badLimit, badOffset, err); err != nil {
		return err
	}
	var page struct {
		Sessions []audit.Summary `json:"sessions"`
		More     bool            `json:"more"`
	}
	for s := range sessions {
		if page.More = len(page.Sessions) == limit; page.More {
			break
		} else if offset--; offset < 0 {
			page.Sessions = append(page.Sessions, s)
		}
	}
	return sendJSON(w, page)
}

func (a auditAPI) csv(w http.ResponseWriter, r *http.Request, tenant string) error {
	sessions, err := a.chosen(r, tenant)
	if err != nil {
		return err
	}
	name := path.Base(r.URL.Path)
	if attach(w, "text/csv; charset=utf-8", name); name == "steps.csv" {
		return a.cluster.WriteStepsCSV(r.Context(), w, sessions)
	}
	return audit.WriteSessionsCSV(w, sessions)
}

func (a auditAPI) session(w http.ResponseWriter, r *http.Request, tenant string) error {
	offset, err := queryNumber(r, "offset", 0, 0, 1e9)
	if err != nil {
		return err
	}
	session, err := a.cluster.Session(r.Context(), tenant, r.PathValue("id"))
	if err != nil || session.Elsewhere && a.relay(w, r, tenant) {
		return err
	}
	session.Page(offset, maxSteps)
	return sendJSON(w, session)
}

func (a auditAPI) verification(w http.ResponseWriter, r *http.Request, tenant string) error {
	folder, err := a.cluster.Holding(r.Context(), tenant, r.PathValue("id"))
	if err != nil {
		return err
	}
	report, err := folder.Verify(tenant, r.PathValue("id"))
	if err != nil {
		return err
	}
	// Trusting only this server's key is what pinning it would do.
	report.Pinned = slices.Equal(report.Keys, []string{a.opts.Evidence.Key().Public})
	return sendJSON(w, struct {
		*verify.Report
		Note string `json:"note"`
	}{report, report.Sessions[0].Note()})
}

// sharesPolicies reports whether the policy files may also be another tenant's.
func (a auditAPI) sharesPolicies(tenant string) bool {
	return !a.authOff() && a.Files().Keys.HasOtherTenants(tenant)
}

func (a auditAPI) bundle(w http.ResponseWriter, r *http.Request, tenant string) error {
	folder, err := a.cluster.Holding(r.Context(), tenant, r.PathValue("id"))
	if err != nil {
		return err
	}
	bundle, _, err := folder.Bundle(tenant, r.PathValue("id"))
	if err != nil {
		return err
	}
	bundle.Key, bundle.WithoutPolicies = a.opts.Evidence.Key(), a.sharesPolicies(tenant)
	attach(w, "application/zip", r.PathValue("id")+".zip")
	return bundle.Write(w)
}

func (a auditAPI) file(w http.ResponseWriter, r *http.Request, tenant string) error {
	name := r.PathValue("name")
	folder, err := a.cluster.Holding(r.Context(), tenant, r.PathValue("id"))
	if err != nil {
		return err
	}
	file, err := folder.Open(tenant, r.PathValue("id"), name)
	if err != nil {
		return err
	}
	defer file.Close()
	if evidence.IsPolicyCopy(name) && a.sharesPolicies(tenant) {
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
