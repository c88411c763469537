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
	"sync"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
)

var web = &http.Client{Timeout: 10 * time.Second}

// ErrOriginTaken reports that a witness follows another key's log under a log's origin, and so can say nothing of this one.
var ErrOriginTaken = errors.New("it follows another key's log of that name")

// A Client reaches one witness. Calls about one log must not overlap.
type Client struct {
	Key *signed.Witness
	// URL is nil if only the key was given.
	URL *url.URL

	// seen holds the size that the witness is thought to have of each log, by its origin.
	seen sync.Map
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
// It fails with an *evidence.RollbackError if the witness has signed what the log lacks, or with ErrOriginTaken.
func (c *Client) Submit(ctx context.Context, head evidence.Head) error {
	seen, _ := c.seen.LoadOrStore(head.Origin, int64(0))
	cosigned, err := c.add(ctx, head.Prover, seen.(int64), head.Checkpoint, true)
	if _, objects := errors.AsType[*evidence.RollbackError](err); objects && c.followsAnother(ctx, head) {
		return ErrOriginTaken
	} else if err != nil {
		return err
	}
	c.seen.Store(head.Origin, cosigned.Size)
	return signed.Replace(filepath.Join(head.Dir, c.Key.File()), cosigned.Note)
}

// followsAnother reports whether the witness shows, for a log's origin, a checkpoint that the log's key did not sign.
func (c *Client) followsAnother(ctx context.Context, head evidence.Head) bool {
	note, _ := c.Latest(ctx, head.Origin) // Without one its objection stands.
	_, err := head.Trust.Open(note)
	return errors.Is(err, signed.ErrUntrusted)
}

// Confirm stands in for Latest with a witness that does not tell its last checkpoint, such as litewitness.
// It has the witness countersign the log in a folder as it is, and stores nothing. It returns nil
// if the folder holds no countersignature of this witness, and fails as Submit does.
func (c *Client) Confirm(ctx context.Context, dir string) ([]byte, error) {
	note, _ := signed.ReadNote(signed.Dir(dir), c.Key.File())
	head, trust, err := signed.OwnCheckpoint(signed.Dir(dir))
	if err != nil {
		return nil, nil //nolint:nilerr // Verification reports a damaged log.
	}
	last, err := trust.Open(note)
	if _, ok := c.Key.Signed(last); err != nil || !ok {
		return nil, nil //nolint:nilerr // And a log that is not countersigned.
	}
	cosigned, err := c.add(ctx, &signed.Prover{Dir: dir}, last.Size, head, false)
	return cosigned.Note, err
}

// add returns next, or a later checkpoint, countersigned. seen is the size that the witness is thought to have.
func (c *Client) add(ctx context.Context, prover *signed.Prover, seen int64, next signed.Checkpoint, mayBeNew bool) (none signed.Checkpoint, _ error) {
	for range 3 {
		// Someone else may have shown the witness a checkpoint that was signed after this one.
		if seen > next.Size {
			if newest, _, err := signed.OwnCheckpoint(signed.Dir(prover.Dir)); err == nil && newest.Size >= seen {
				next = newest
			} else {
				return none, &evidence.RollbackError{Has: fmt.Sprintf("the witness %s has signed %d entries of it, and it has %d", c.Key.Name(), seen, next.Size)}
			}
		} else if seen == 0 && !mayBeNew {
			return none, errors.New("it has forgotten the log " + next.Origin)
		}
		proof, err := prover.Consistency(seen, next.Size)
		if err != nil {
			return none, err
		}
		status, body, err := c.call(ctx, http.MethodPost, "add-checkpoint", request{seen, proof, next.Note}.encode())
		size, isSize := signed.ParseSize(strings.TrimSpace(string(body)))
		switch {
		case err != nil:
			return none, err
		case status == http.StatusConflict && isSize && size != seen:
			seen = size
			continue
		// The protocol also allows 409 for another root of the same size.
		case status == http.StatusUnprocessableEntity, status == http.StatusConflict && seen == next.Size:
			return none, &evidence.RollbackError{Has: fmt.Sprintf("the witness %s has signed %d entries that are not its first %[2]d", c.Key.Name(), seen)}
		case status == http.StatusNotFound, status == http.StatusForbidden:
			return none, fmt.Errorf("%w; it must be given the signing key for the log %s", refusal(status, body), next.Origin)
		case status != http.StatusOK:
			return none, refusal(status, body)
		}
		if _, ok := c.Key.Signed(next.With(body)); !ok {
			return none, errors.New("its answer is not signed by the key that is set for it")
		}
		return next.With(body), nil
	}
	return none, errors.New("another server submits the same log")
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
