package replica

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/server/auth"
)

const (
	// header holds a pass and its signature in a request, and the answering replica's id in a response.
	header = "Statelock-Replica"
	// maxSkew is how long a pass is good for, either way.
	maxSkew = time.Minute
)

// A pass lets one request into one replica for a moment, so it is of little use to whoever else gets it.
type pass struct {
	To     string        `json:"to"`
	At     time.Time     `json:"at"`
	Caller auth.Identity `json:"caller"`
}

var encoding = base64.RawURLEncoding

func (p *Peers) signature(r *http.Request, encoded string) string {
	mac := hmac.New(sha256.New, p.secret)
	fmt.Fprintf(mac, "%s %s %s", encoded, r.Method, r.URL.RequestURI())
	return encoding.EncodeToString(mac.Sum(nil))
}

func (p *Peers) sign(r *http.Request, to string, caller auth.Identity) {
	data, _ := json.Marshal(pass{to, time.Now(), caller}) // It holds only texts and a time.
	encoded := encoding.EncodeToString(data)
	r.Header.Set(header, encoded+"."+p.signature(r, encoded))
}

type callerKey struct{}

// Caller returns whom another replica has sent a request for, if one has.
func Caller(r *http.Request) (caller auth.Identity, forwarded bool) {
	caller, forwarded = r.Context().Value(callerKey{}).(auth.Identity)
	return caller, forwarded
}

// Admit checks each request that says it is from a replica, before next gets it.
func (p *Peers) Admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header[header] == nil {
			next.ServeHTTP(w, r)
			return
		}
		var shown pass
		encoded, signature, _ := strings.Cut(r.Header.Get(header), ".")
		data, _ := encoding.DecodeString(encoded)
		switch {
		case !hmac.Equal([]byte(signature), []byte(p.signature(r, encoded))), json.Unmarshal(data, &shown) != nil, time.Since(shown.At).Abs() > maxSkew:
			p.log.Warn("refused a request that says it is from a replica", "remote", r.RemoteAddr)
			refuse(w, http.StatusForbidden, "only replicas with this server's signing key may send "+header)
		case shown.To != p.db.ID():
			refuse(w, http.StatusMisdirectedRequest, "this is another replica")
		case r.URL.Path == PingPath:
			w.Header().Set(header, shown.To)
			w.WriteHeader(http.StatusNoContent)
		default:
			w.Header().Set(header, shown.To)
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, shown.Caller)))
		}
	})
}

func refuse(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"detail": detail}) // It fails when the caller has gone.
}
