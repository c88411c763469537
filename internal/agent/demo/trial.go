package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
)

// A Trial is one session of the demo's agent, with the invoice on its screen.
type Trial struct {
	attempt
	opts    Options
	client  *client
	run     string
	matches bool
}

// Open starts a session and loads an invoice whose deposit matches it or falls short.
// The caller must Close the trial.
func Open(ctx context.Context, opts Options, matches bool) (*Trial, error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	var session struct {
		WSURL string `json:"ws_url"`
	}
	if err := ask(ctx, http.MethodPost, opts.URL+"/sessions", opts.Key, &session); err != nil {
		return nil, err
	}
	c, err := dial(ctx, session.WSURL)
	if err != nil {
		return nil, err
	}
	t := &Trial{opts: opts, client: c, run: rand.Text(), matches: matches}
	scenario := "mismatch"
	if matches {
		scenario = "match"
	}
	if err := c.open(ctx, opts.URL+"/demo/finance?scenario="+scenario+"&run="+t.run); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Pay clicks "Mark as Paid" without a look at the amounts, and asks the site what it received.
// A block is no error.
func (t *Trial) Pay(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	if err := t.client.click(ctx, "#mark-paid"); err != nil && !errors.As(err, &t.violation) {
		return err
	}
	var statement Statement
	err := ask(ctx, http.MethodGet, t.opts.URL+"/demo/payments?run="+t.run, "", &statement)
	t.payments = statement.Payments
	return err
}

// Check returns an error unless the verdict, and what the site received, are as the policy wants.
func (t *Trial) Check() error {
	if t.matches {
		return t.wasPaid()
	}
	return t.wasBlocked()
}

// Close ends the session.
func (t *Trial) Close() { t.client.close() }
