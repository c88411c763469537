package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/statelock/statelock/internal/server/auth"
)

const (
	// signedInFor is a working day. The provider is not asked again within it.
	signedInFor  = 8 * time.Hour
	signingInFor = 10 * time.Minute
	providerWait = 10 * time.Second

	callbackPath = "/sign-in/callback"
	// The cookies carry an attempt to the provider and back, and its result to the page. Neither admits anyone to the API.
	attemptCookie, resultCookie = "statelock_attempt", "statelock_signed_in"
)

// singleSignOn signs reviewers and auditors in at an OpenID Connect provider, by the code flow with PKCE.
type singleSignOn struct{ *Server }

type attempt struct {
	Page, State, Nonce, Verifier string
}

// A signOnResult has a pass, or says why not.
type signOnResult struct {
	Pass    string `json:"pass,omitempty"`
	Problem string `json:"problem,omitempty"`
}

var pageRoles = map[string]auth.Role{"review": auth.Reviewer, "live": auth.Reviewer, "audit": auth.Auditor}

func (s singleSignOn) routes(route func(method, path string, handler http.HandlerFunc)) {
	on := func(handler http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if s.opts.Settings.OIDCIssuer == "" {
				refuse(w, http.StatusNotFound, "single sign-on is off; set STATELOCK_OIDC_ISSUER on the server")
				return
			}
			ctx, cancel := context.WithTimeout(r.Context(), providerWait)
			defer cancel()
			handler(w, r.WithContext(ctx))
		}
	}
	route("GET", "/sign-in/start", on(s.start))
	route("GET", callbackPath, on(s.callback))
	route("POST", "/sign-in/result", on(s.result))
}

// discover asks the provider at each sign-in, so one that is down keeps neither the server nor keys from working.
func (s singleSignOn) discover(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	settings := s.opts.Settings
	provider, err := oidc.NewProvider(ctx, settings.OIDCIssuer)
	if err != nil {
		return nil, nil, err
	}
	return provider, &oauth2.Config{
		ClientID: settings.OIDCClientID, ClientSecret: settings.OIDCClientSecret, Endpoint: provider.Endpoint(),
		RedirectURL: settings.PublicURL + callbackPath, Scopes: append([]string{oidc.ScopeOpenID}, settings.OIDCScopes...),
	}, nil
}

func (s singleSignOn) start(w http.ResponseWriter, r *http.Request) {
	a := attempt{r.URL.Query().Get("page"), rand.Text(), rand.Text(), oauth2.GenerateVerifier()}
	if pageRoles[a.Page] == "" {
		refuse(w, http.StatusUnprocessableEntity, "page must be review, live or audit")
		return
	}
	_, client, err := s.discover(r.Context())
	if err != nil {
		s.finish(w, r, a.Page, "", err)
		return
	}
	s.keep(w, attemptCookie, a)
	options := []oauth2.AuthCodeOption{oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)}
	if r.URL.Query().Get("prompt") == "login" {
		options = append(options, oauth2.SetAuthURLParam("prompt", "login"))
	}
	http.Redirect(w, r, client.AuthCodeURL(a.State, options...), http.StatusFound)
}

func (s singleSignOn) callback(w http.ResponseWriter, r *http.Request) {
	var a attempt
	if s.take(w, r, attemptCookie, &a) != nil || r.URL.Query().Get("state") != a.State {
		refuse(w, http.StatusBadRequest, "this sign-in did not begin in this browser, or took too long; start again at "+s.opts.Settings.PublicURL+"/review or /audit")
		return
	}
	who, err := s.identify(r, a)
	if err != nil {
		s.finish(w, r, a.Page, "", err)
		return
	}
	s.log.Info("signed in", "role", who.Role, "id", who.ID, "tenant", who.Tenant)
	s.finish(w, r, a.Page, s.sealer.Seal(auth.PassPrefix, auth.Pass{Identity: who}, s.now().Add(signedInFor)), nil)
}

// A notAdmitted is a reason that the person may be told.
type notAdmitted struct{ error }

func (s singleSignOn) identify(r *http.Request, a attempt) (who auth.Identity, err error) {
	ctx, query := r.Context(), r.URL.Query()
	if query.Has("error") {
		return who, notAdmitted{fmt.Errorf("the provider answered %.100q", query.Get("error"))}
	}
	provider, client, err := s.discover(ctx)
	if err != nil {
		return who, err
	}
	tokens, err := client.Exchange(ctx, query.Get("code"), oauth2.VerifierOption(a.Verifier))
	if err != nil {
		return who, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: client.ClientID}).Verify(ctx, raw)
	if err != nil {
		return who, err
	} else if token.Nonce != a.Nonce || token.Subject == "" {
		return who, errors.New("the ID token is for another sign-in, or has no subject")
	}
	claims, groupsClaim := map[string]any{}, s.opts.Settings.OIDCGroupsClaim
	// Some providers give these only as user info. The token has the last word.
	if info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens)); err == nil && info.Subject == token.Subject {
		_ = info.Claims(&claims) // It has just been read as JSON.
	}
	if err := token.Claims(&claims); err != nil {
		return who, err
	}
	id, _ := claims["email"].(string)
	if id == "" || fmt.Sprint(claims["email_verified"]) == "false" {
		id = token.Subject
	}
	if who, err = s.Files().Keys.SignOn(pageRoles[a.Page], id, token.Subject, texts(claims[groupsClaim])); err != nil {
		return who, notAdmitted{err}
	}
	return who, nil
}

// texts takes a claim that is a text or a list of them.
func texts(claim any) (all []string) {
	list, isList := claim.([]any)
	if !isList {
		list = []any{claim}
	}
	for _, item := range list {
		if text, ok := item.(string); ok {
			all = append(all, text)
		}
	}
	return all
}

// finish returns to the page, which asks for the result. So a pass never enters an address.
func (s singleSignOn) finish(w http.ResponseWriter, r *http.Request, page, pass string, err error) {
	result := signOnResult{Pass: pass}
	if err != nil {
		s.log.Warn("a single sign-on failed", "error", err, "remote", r.RemoteAddr)
		result.Problem = "The identity provider could not be used; the server's log has the cause."
	}
	if why, ok := errors.AsType[notAdmitted](err); ok {
		result.Problem = "Not signed in: " + why.Error() + "."
	}
	s.keep(w, resultCookie, result)
	http.Redirect(w, r, s.opts.Settings.PublicURL+"/"+page, http.StatusFound)
}

func (s singleSignOn) result(w http.ResponseWriter, r *http.Request) {
	var result signOnResult
	if s.take(w, r, resultCookie, &result) != nil {
		result.Problem = "The sign-in was not finished."
	}
	answer(w, http.StatusOK, result)
}

func (s singleSignOn) cookie(name, value string, maxAge int) *http.Cookie {
	public, _ := url.Parse(s.opts.Settings.PublicURL) // The settings were checked.
	return &http.Cookie{
		Name: name, Value: value, MaxAge: maxAge, Path: public.Path + "/sign-in/",
		HttpOnly: true, Secure: strings.EqualFold(public.Scheme, "https"), SameSite: http.SameSiteLaxMode,
	}
}

func (s singleSignOn) keep(w http.ResponseWriter, name string, value any) {
	w.Header().Set("Cache-Control", "no-store")
	http.SetCookie(w, s.cookie(name, s.sealer.Seal(name, value, s.now().Add(signingInFor)), int(signingInFor.Seconds())))
}

func (s singleSignOn) take(w http.ResponseWriter, r *http.Request, name string, value any) error {
	cookie, err := r.Cookie(name)
	if err != nil {
		return err
	}
	http.SetCookie(w, s.cookie(name, "", -1))
	return s.sealer.Open(name, cookie.Value, value, s.now())
}
