// Package replica is how servers that share a database call each other. Whatever needs a session's
// browser or its files goes to the replica that serves the session's log: start at [Peers.Forward].
package replica

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/store"
)

const (
	dialTimeout = 3 * time.Second
	// answerTimeout allows for the verification of a large session.
	answerTimeout = 2 * time.Minute
	// PingPath answers any replica with 204.
	PingPath = "/replica/ping"
)

// ErrUnreachable reports that the replica which is needed has stopped, or does not answer.
var ErrUnreachable = errors.New("the replica that holds this session is stopped or cannot be reached")

// ErrHere reports that there is no other replica to ask: the session is this one's, or is not known.
var ErrHere = errors.New("no other replica holds this session")

// Peers are the other replicas, as one of them sees them. It is safe for concurrent use.
type Peers struct {
	db        *store.Store
	secret    []byte
	log       *slog.Logger
	transport *http.Transport
	// silent has the id of each replica whose failure has been logged, until it answers again.
	silent sync.Map
}

// NewPeers returns those on a database. They know each other by the signing key, which they share.
func NewPeers(db *store.Store, key *signed.Key, log *slog.Logger) *Peers {
	// No proxy of the environment's is used, and a download stays as it was sent.
	return &Peers{db: db, secret: key.Secret("replicas"), log: log, transport: &http.Transport{
		DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, DialTLSContext: dialTLS,
		ResponseHeaderTimeout: answerTimeout, IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 8, DisableCompression: true,
	}}
}

// Close frees the idle connections.
func (p *Peers) Close() { p.transport.CloseIdleConnections() }

// Forward sends a request, which may be a WebSocket's, to the replica that holds a session, and reports whether
// that has answered it: with the holder's response, or with 503 if there is none. Otherwise the caller goes on,
// since it is the holder, or its tenant has no such session. So a handler begins:
//
//	if s.peers.Forward(w, r, caller, sessionID) {
//		return
//	}
//
// The same handler then runs on the holder, where [Caller] gives it the identity in place of the key.
// It must check the tenant there. A request whose credential is in its URL has the zero identity.
func (p *Peers) Forward(w http.ResponseWriter, r *http.Request, caller auth.Identity, sessionID string) bool {
	err := p.TryForward(w, r, caller, sessionID)
	if errors.Is(err, ErrHere) {
		return false
	} else if errors.Is(err, ErrUnreachable) {
		w.Header().Set("Retry-After", "5")
		refuse(w, http.StatusServiceUnavailable, ErrUnreachable.Error())
	} else if err != nil {
		p.log.Error("cannot use the database", "error", err)
		w.Header().Set("Retry-After", "5")
		refuse(w, http.StatusServiceUnavailable, "Statelock's database failed; the server's log has the cause")
	}
	return true
}

// TryForward is Forward for a caller that has another way. With an error it has not answered.
// That is ErrHere, ErrUnreachable or the database's.
func (p *Peers) TryForward(w http.ResponseWriter, r *http.Request, caller auth.Identity, sessionID string) error {
	// No request goes round in a circle.
	if _, forwarded := Caller(r); forwarded {
		return ErrHere
	}
	holder, err := p.Holder(r.Context(), caller.Tenant, sessionID)
	if err != nil {
		return err
	}
	proxy := httputil.ReverseProxy{
		Rewrite: func(pr *httputil.ProxyRequest) {
			pr.Out.Header.Del("Authorization")
			// The holder is to build its URLs, and judge an Origin, as this replica would.
			pr.Out.Header["X-Forwarded-Proto"] = pr.In.Header["X-Forwarded-Proto"]
			if pr.In.TLS != nil {
				pr.Out.Header.Set("X-Forwarded-Proto", "https")
			}
		},
		Transport:     roundTripper(func(out *http.Request) (*http.Response, error) { return p.send(out, holder, caller) }),
		FlushInterval: -1,
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, failure error) {
			err = errors.Join(ErrUnreachable, failure)
		},
		ErrorLog: slog.NewLogLogger(p.log.Handler(), slog.LevelWarn),
	}
	proxy.ServeHTTP(w, r)
	return err
}

// Holder returns the other replica that holds one of a tenant's sessions. Its errors are TryForward's.
func (p *Peers) Holder(ctx context.Context, tenant, sessionID string) (store.Replica, error) {
	holder, err := p.db.Holder(ctx, tenant, sessionID)
	if errors.Is(err, store.ErrNotFound) || holder.ID == p.db.ID() {
		err = ErrHere
	} else if err == nil && holder.ID == "" {
		err = ErrUnreachable
	}
	return holder, err
}

// Get asks a replica for a path, as a caller. It fails with ErrUnreachable.
func (p *Peers) Get(ctx context.Context, to store.Replica, caller auth.Identity, path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	// With authentication off, a host name could be taken for a stranger's.
	request.Host = "localhost"
	response, err := p.send(request, to, caller)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return response, nil
}

// Ping returns why a replica cannot be reached, if it cannot.
func (p *Peers) Ping(ctx context.Context, to store.Replica) error {
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, PingPath, nil)
	if err != nil {
		return err
	}
	response, err := p.send(request, to, auth.Identity{})
	if err != nil {
		return err
	}
	return response.Body.Close()
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// send addresses a request to a replica, and takes an answer only from that one.
func (p *Peers) send(r *http.Request, to store.Replica, caller auth.Identity) (response *http.Response, err error) {
	defer func() {
		if err == nil {
			p.silent.Delete(to.ID)
		} else if errors.Is(r.Context().Err(), context.Canceled) {
			return
		} else if _, told := p.silent.Swap(to.ID, true); !told {
			p.log.Warn("cannot reach a replica; `statelock doctor` checks them all", "replica", to.Name, "url", to.URL, "error", err)
		}
	}()
	address, err := url.Parse(to.URL)
	if err != nil || address.Host == "" {
		return nil, errors.New("it has announced no address; upgrade it")
	}
	r = r.Clone(context.WithValue(r.Context(), certificateKey{}, to.Certificate))
	r.URL.Scheme, r.URL.Host = address.Scheme, address.Host
	p.sign(r, to.ID, caller)
	if response, err = p.transport.RoundTrip(r); err != nil {
		return nil, err
	} else if response.Header.Get(header) == to.ID {
		response.Header.Del(header)
		return response, nil
	} else if _ = response.Body.Close(); response.StatusCode == http.StatusForbidden {
		return nil, errors.New("it refuses this replica; give both the same signing key, and set their clocks")
	}
	return nil, errors.New("something else answers at its address")
}

type certificateKey struct{}

// Fingerprint returns a certificate as [store.Replica.Certificate] has it.
func Fingerprint(der []byte) string { return fmt.Sprintf("%x", sha256.Sum256(der)) }

// dialTLS expects the certificate that the replica has announced, whose name is seldom that of its address.
// One that has announced none is behind a proxy, whose certificate is checked as usual.
func dialTLS(ctx context.Context, network, address string) (net.Conn, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if announced, _ := ctx.Value(certificateKey{}).(string); announced != "" {
		config.InsecureSkipVerify, config.VerifyConnection = true, func(state tls.ConnectionState) error {
			if Fingerprint(state.PeerCertificates[0].Raw) != announced {
				return errors.New("its certificate is not the one that it has announced")
			}
			return nil
		}
	}
	return (&tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: config}).DialContext(ctx, network, address)
}

// Address returns the URL of a listener: its own address or, if it listens on all, the one by which the database is reached.
func Address(scheme string, listener net.Addr, towardDatabase net.IP) string {
	at := *listener.(*net.TCPAddr)
	if at.IP.IsUnspecified() {
		if at.IP = towardDatabase; towardDatabase == nil || towardDatabase.IsLoopback() {
			at.IP = net.IPv4(127, 0, 0, 1)
		}
	}
	return (&url.URL{Scheme: scheme, Host: at.String()}).String()
}
