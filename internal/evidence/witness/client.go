package witness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
)

var web = &http.Client{Timeout: 10 * time.Second}

// A Client reaches one witness. Calls must not overlap.
type Client struct {
	Key *signed.Witness
	// URL is nil if only the key was given.
	URL *url.URL

	prover signed.Prover
	// seen is the size that the witness is thought to have.
	seen int64
}

// Parse reads KEY or KEY@URL.
func Parse(text string) (*Client, error) {
	key, address, hasURL := strings.Cut(text, "@")
	witness, err := signed.ParseWitness(key)
	if err != nil || !hasURL {
		return &Client{Key: witness}, err
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("the address of the witness %s does not start with http:// or https://", witness.Name())
	}
	return &Client{Key: witness, URL: u}, nil
}

// Submit has the witness countersign a server's checkpoint, and stores the result beside the log.
func (c *Client) Submit(ctx context.Context, head evidence.Head) error {
	c.prover.Dir = head.Dir
	for range 2 {
		if c.seen > head.Size {
			return fmt.Errorf("the witness has signed %d entries of this log, which now has %d: it was rolled back, or its key also signs another folder", c.seen, head.Size)
		}
		proof, err := c.prover.Consistency(c.seen, head.Size)
		if err != nil {
			return err
		}
		status, body, err := c.call(ctx, http.MethodPost, "add-checkpoint", request{c.seen, proof, head.Note}.encode())
		if err != nil {
			return err
		}
		if size, ok := signed.ParseSize(strings.TrimSpace(string(body))); ok && status == http.StatusConflict {
			c.seen = size
			continue
		} else if status != http.StatusOK {
			return refusal(status, body)
		}
		cosigned := head.With(body)
		if _, ok := c.Key.Signed(cosigned); !ok {
			return errors.New("its answer is not signed by the key that is set for it")
		}
		c.seen = head.Size
		return signed.Replace(filepath.Join(head.Dir, c.Key.File()), cosigned.Note)
	}
	return errors.New("another server submits the same log")
}

// Latest returns the last checkpoint of a log that the witness has countersigned, or nil.
func (c *Client) Latest(ctx context.Context, origin string) ([]byte, error) {
	status, note, err := c.call(ctx, http.MethodGet, originHash(origin)+"/checkpoint", nil)
	if err != nil || status == http.StatusNotFound {
		return nil, err
	} else if status != http.StatusOK {
		return nil, refusal(status, note)
	}
	if _, ok := c.Key.Signed(signed.Checkpoint{Note: note}); !ok || !bytes.HasPrefix(note, []byte(origin+"\n")) {
		return nil, errors.New("its answer is not that log's checkpoint, signed by the key that was given")
	}
	return note, nil
}

func refusal(status int, body []byte) error {
	return fmt.Errorf("it answered %d: %.200q", status, bytes.TrimSpace(body))
}

func (c *Client) call(ctx context.Context, method, path string, body []byte) (status int, answer []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	response, err := web.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(io.LimitReader(response.Body, signed.MaxNote/2))
	return response.StatusCode, answer, err
}
