package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/config"
)

// TLS returns the configuration that the settings ask for, or nil for plain HTTP. A
// renewed certificate is taken up within a few seconds.
func TLS(settings *config.Settings, log *slog.Logger) (*tls.Config, error) {
	certFile, keyFile := settings.TLSCertFile, settings.TLSKeyFile
	switch {
	case certFile == "" && keyFile == "":
		return nil, nil
	case certFile == "" || keyFile == "":
		return nil, errors.New("STATELOCK_TLS_CERT_FILE and STATELOCK_TLS_KEY_FILE must be set together")
	case settings.Demo:
		return nil, errors.New("STATELOCK_DEMO does not work with TLS, under which a browser's requests for the demo pages cannot be told from those for the API; unset one")
	}
	current, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("STATELOCK_TLS_CERT_FILE and STATELOCK_TLS_KEY_FILE: %w", err)
	}
	var mu sync.Mutex // guards current and read
	var read time.Time
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		NextProtos: []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			mu.Lock()
			defer mu.Unlock()
			if time.Since(read) > 2*time.Second {
				read = time.Now()
				if renewed, err := tls.LoadX509KeyPair(certFile, keyFile); err != nil {
					log.Warn("the TLS files cannot be used, so the last certificate stays", "error", err)
				} else {
					current = renewed
				}
			}
			return new(current), nil
		},
	}, nil
}
