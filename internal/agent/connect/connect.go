// Package connect gives clients that take only a CDP address one that lasts. Each connection to it is
// relayed to a new governed session.
//
// It runs on the agent's side and enforces no policy. It does what a browser on the agent's own machine
// would: it reads uploads from that disk, and saves downloads to it.
package connect

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/client"
)

// Options say whose sessions a Bridge opens, and which files it may touch.
type Options struct {
	Client  client.Client
	Session client.SessionOptions
	// UploadDirs are the only folders from which files are read.
	UploadDirs []string
	// DownloadDirs are, with the system's temporary folder, the only ones to which files are written.
	// The first takes the downloads of a client that names no folder.
	DownloadDirs []string
	// AnyUser lets the programs of other users of this machine connect.
	AnyUser bool
	Logger  *slog.Logger
}

// A Bridge serves the address.
type Bridge struct {
	Options
	readable, writable folders
	user               int
	relays             sync.WaitGroup
	dropped            dropped
	// chromium is the version of the server's browser.
	chromium string
	// naming keeps two downloads from taking one name.
	naming sync.Mutex
}

// New checks the folders, and that the server will give the agent a session.
func New(ctx context.Context, options Options) (*Bridge, error) {
	readable, readErr := newFolders(options.UploadDirs...)
	writable, writeErr := newFolders(options.DownloadDirs...)
	if err := errors.Join(readErr, writeErr); err != nil {
		return nil, err
	}
	// Playwright collects downloads there before it saves them.
	if temporary, err := newFolders(os.TempDir()); err == nil {
		writable = append(writable, temporary...)
	}
	trial := options.Session
	trial.TTL = time.Second
	session, err := options.Client.CreateSession(ctx, trial)
	if err != nil {
		return nil, err
	}
	return &Bridge{Options: options, readable: readable, writable: writable, user: os.Geteuid(), chromium: session.ChromiumVersion}, nil
}

// Serve answers on listeners until ctx ends, and then ends every session.
func (b *Bridge) Serve(ctx context.Context, listeners ...net.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	server := &http.Server{Handler: b, ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return ctx }}
	failed := make(chan error, len(listeners))
	for _, listener := range listeners {
		go func() { failed <- server.Serve(listener) }()
	}
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	cancel()
	_ = server.Close()
	b.relays.Wait()
	return err
}

func (b *Bridge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	// Whoever connects acts with the agent's key, so a web page must not, even under a name that it points here.
	case r.Header.Get("Origin") != "" || !isLoopback(r.Host):
		http.Error(w, "Statelock: connect as localhost or 127.0.0.1, with no Origin header", http.StatusForbidden)
	case !b.AnyUser && !fromUser(r, b.user):
		http.Error(w, "Statelock: only the user who runs statelock connect may connect, unless it has --any-user", http.StatusForbidden)
	case strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
		b.relays.Add(1)
		defer b.relays.Done()
		b.connect(w, r)
	case strings.TrimSuffix(r.URL.Path, "/") == "/json/version":
		// chromedriver refuses any name but Chrome's, with its own version. It wants a revision too, and ignores a hash.
		browser := "Statelock"
		if b.chromium != "" {
			browser = "Chrome/" + b.chromium
		}
		answer(w, map[string]string{
			"Browser": browser, "Protocol-Version": "1.3", "WebKit-Version": "537.36 (@0000000)", "webSocketDebuggerUrl": "ws://" + r.Host + "/devtools/browser",
		})
	case strings.TrimSuffix(r.URL.Path, "/") == "/json/list":
		// chromedriver connects only once it has seen a tab. This stands for the one that a session starts with, which has no address of its own.
		answer(w, []map[string]string{{"id": "new", "type": "page", "url": "about:blank"}})
	default:
		http.Error(w, "Statelock: each connection gets a new browser, so only /json/version, /json/list and the WebSocket exist", http.StatusNotFound)
	}
}

func answer(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // It fails when the caller has gone.
}

func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return strings.EqualFold(name, "localhost") || err == nil && address.IsLoopback()
}

func (b *Bridge) connect(w http.ResponseWriter, r *http.Request) {
	session, server, err := b.openSession(r.Context())
	if err != nil {
		b.Logger.Error("cannot open a session", "error", err)
		http.Error(w, "Statelock: "+err.Error(), http.StatusBadGateway)
		return
	}
	agent, err := websocket.Accept(w, r, nil)
	if err != nil {
		_ = server.CloseNow()
		return
	}
	log := b.Logger.With("session", session.ID)
	log.Info("session started")
	newRelay(b, session, agent, server, log).run(r.Context())
	log.Info("session ended")
}
