package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// runTimeout covers one session, including a slow start of Chromium.
const runTimeout = time.Minute

// Options tell of a Statelock server that is already listening.
type Options struct {
	// URL is the server's address, such as http://127.0.0.1:8010.
	URL string
	// Key is an agent's or a dispatcher's.
	Key string
	// EvidenceDir is the server's artifact folder, as it should be shown. It
	// should outlive the server, so that the user can look inside.
	EvidenceDir string
	// Out receives the report.
	Out io.Writer
}

// Check clicks "Mark as Paid" in two sessions, as a plain CDP client: with a deposit that falls short of the
// invoice, and with one that matches. It returns an error unless the first payment was blocked and the second
// was made. The server must enforce [Policy] and serve [Site].
func Check(ctx context.Context, opts Options) error {
	for _, deposit := range []string{shortDeposit, invoiceAmount} {
		t, err := Open(ctx, opts, deposit == invoiceAmount)
		if err == nil {
			err = t.Pay(ctx)
			t.Close()
		}
		if err == nil {
			err = t.Check()
		}
		if err != nil {
			return fmt.Errorf("with the %s deposit: %w", deposit, err)
		}
	}
	return nil
}

// An attempt is what came of one session.
type attempt struct {
	violation *violation // nil if nothing was blocked
	payments  []Payment
}

func (a *attempt) wasBlocked() error {
	switch {
	case len(a.payments) > 0:
		return errors.New("the site received a payment that should have been blocked")
	case a.violation == nil:
		return errors.New("the click was allowed, and should have been blocked")
	case a.violation.Rule != "assert_field_equal":
		return fmt.Errorf("the click was blocked, but not for its amount: %w", a.violation)
	}
	return nil
}

func (a *attempt) wasPaid() error {
	switch {
	case a.violation != nil:
		return fmt.Errorf("the click should have been allowed: %w", a.violation)
	case len(a.payments) != 1 || a.payments[0].Amount != plain(invoiceAmount):
		return fmt.Errorf("the site should have received one payment of %s", invoiceAmount)
	}
	return nil
}

// ask calls one of the server's JSON routes.
func ask(ctx context.Context, method, url, key string, result any) error {
	var body io.Reader
	if method == http.MethodPost {
		body = strings.NewReader("{}")
	}
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	if key != "" {
		req.Header.Set("Authorization", "Bearer "+key)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		detail, _ := io.ReadAll(io.LimitReader(resp.Body, 500))
		return fmt.Errorf("%s %s: %s: %s", method, req.URL.Path, resp.Status, strings.TrimSpace(string(detail)))
	}
	return json.UnmarshalRead(resp.Body, result)
}
