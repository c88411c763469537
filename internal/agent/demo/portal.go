package demo

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// The portal's one account. These are public, and guard only sample data.
const (
	portalUser     = "clerk"
	portalPassword = `ledger & "quill" 1042`
	portalSeed     = "ONQW24DMMUWXG5DBORSWY33DNMWWIZLN"
)

const (
	portalPath   = "/demo/portal/"
	portalCookie = "portal_session"
)

// A portal serves the site's pages to a browser that has logged in.
type portal struct {
	pages http.Handler
	// halfway and loggedIn are the cookie's values after the password and after the code.
	halfway, loggedIn string
}

func newPortal(pages http.Handler) *portal {
	return &portal{pages: pages, halfway: rand.Text(), loggedIn: rand.Text()}
}

func (p *portal) routes(mux *http.ServeMux) {
	mux.HandleFunc(portalPath+"login", p.login)
	mux.HandleFunc(portalPath, func(w http.ResponseWriter, r *http.Request) {
		switch name := strings.TrimPrefix(r.URL.Path, portalPath); {
		case name != "site.css" && !hasCookie(r, p.loggedIn):
			http.Redirect(w, r, portalPath+"login", http.StatusSeeOther)
		case name == "":
			http.Redirect(w, r, "documents", http.StatusSeeOther)
		default:
			inner := r.Clone(r.Context())
			inner.URL.Path, inner.URL.RawPath = "/demo/"+name, ""
			p.pages.ServeHTTP(w, inner)
		}
	})
}

func hasCookie(r *http.Request, value string) bool {
	cookie, err := r.Cookie(portalCookie)
	return err == nil && cookie.Value == value
}

func (p *portal) login(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	advance := func(value, to string) {
		http.SetCookie(w, &http.Cookie{Name: portalCookie, Value: value, Path: portalPath, HttpOnly: true, SameSite: http.SameSiteLaxMode})
		http.Redirect(w, r, to, http.StatusSeeOther)
	}
	halfway := hasCookie(r, p.halfway)
	switch {
	case !halfway && r.PostFormValue("user") == portalUser && r.PostFormValue("password") == portalPassword:
		advance(p.halfway, "login")
	case halfway && isCurrentCode(r.PostFormValue("code"), time.Now()):
		advance(p.loggedIn, "documents")
	default:
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Cache-Control", "no-store")
		_ = pages.ExecuteTemplate(w, "login.html", map[string]bool{"Halfway": halfway, "Failed": r.Method == http.MethodPost})
	}
}

// isCurrentCode checks a one-time code as RFC 6238 does, and allows for one that has just run out.
func isCurrentCode(code string, now time.Time) bool {
	key, _ := base32.StdEncoding.DecodeString(portalSeed)
	for age := range int64(2) {
		mac := hmac.New(sha1.New, key)
		mac.Write(binary.BigEndian.AppendUint64(nil, uint64(now.Unix()/30-age)))
		sum := mac.Sum(nil)
		if code == fmt.Sprintf("%06d", binary.BigEndian.Uint32(sum[sum[19]&0xf:])&0x7fffffff%1e6) {
			return true
		}
	}
	return false
}
