// Package perception puts a question about a screenshot to a vision model, and accepts
// only an answer of the exact form that was asked for. Begin with New.
package perception

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/statelock/statelock/internal/callout/model"
	"github.com/statelock/statelock/internal/policy"
)

// A Backend looks at a picture once, and returns the JSON object that [Schema] describes.
// Its errors are shown to agents, so they hold no credential.
type Backend func(ctx context.Context, question *policy.Visual, jpeg []byte) (string, error)

// A Judge answers visual checks. It is safe for concurrent use.
type Judge struct {
	name    string
	backend Backend
	timeout time.Duration
	retries int

	mu sync.Mutex
	// recent and older are the two generations of the cache. Guarded by mu.
	recent, older map[key]reading
}

type key [sha256.Size]byte

const (
	cacheGeneration = 256
	// retryPause gives a restarting server a moment, unless it says how long it needs.
	retryPause = 250 * time.Millisecond
)

// New returns a Judge that gives each attempt timeout, and tries retries more times.
// Records call the backend by name.
func New(name string, backend Backend, timeout time.Duration, retries int) *Judge {
	return &Judge{name: name, backend: backend, timeout: timeout, retries: retries, recent: map[key]reading{}}
}

// Ask returns the model's judgment, or an answer with a Fault.
func (j *Judge) Ask(ctx context.Context, question *policy.Visual, jpeg []byte) policy.Answer {
	picture, start := sha256.Sum256(jpeg), time.Now()
	id := sha256.Sum256(fmt.Appendf(picture[:], "%q %q %q", question.Name, question.Instruction, question.Extract))
	r, cached := j.recall(id)
	var err error
	attempts := 0
	if !cached {
		if r, attempts, err = j.read(ctx, question, jpeg); err == nil {
			j.keep(id, r)
		}
	}
	evidence := map[string]any{
		"model": j.name, "attempts": attempts, "cached": cached, "latency_ms": time.Since(start).Milliseconds(),
		"screenshot_sha256": fmt.Sprintf("%x", picture), "passed": r.Passed, "reason": r.Reason, "extracted": r.Extracted,
	}
	if err != nil {
		evidence["reason"] = err.Error()
		return policy.Answer{Fault: err.Error(), Evidence: evidence}
	}
	return policy.Answer{Passed: r.Passed, Reason: r.Reason, Extracted: r.texts(), Evidence: evidence}
}

// read asks the backend until it gives an answer of the right form, or the retries are used up.
func (j *Judge) read(ctx context.Context, question *policy.Visual, jpeg []byte) (r reading, attempts int, err error) {
	r, err = backoff.Retry(ctx, func() (reading, error) {
		attempts++
		r, err := j.attempt(ctx, question, jpeg)
		switch refusal, refused := errors.AsType[*model.Refusal](err); {
		case refused && refusal.Wait > j.timeout:
			// The agent's action is waiting too.
			err = backoff.Permanent(err)
		case refused && refusal.Wait > 0:
			err = backoff.RetryAfter(refusal.Wait, err)
		}
		return r, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(retryPause)), backoff.WithMaxTries(uint(j.retries)+1), backoff.WithMaxElapsedTime(0))
	if err != nil {
		err = backoff.AsRetryError(err).LastErr
	}
	return r, attempts, err
}

// attempt keeps to the time limit even if a plugin's backend does not.
func (j *Judge) attempt(ctx context.Context, question *policy.Visual, jpeg []byte) (reading, error) {
	ctx, cancel := context.WithTimeout(ctx, j.timeout)
	defer cancel()
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = j.backend(ctx, question, jpeg)
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil {
			return parse(text, question.Extract)
		} else if ctx.Err() == nil {
			return reading{}, err
		}
	case <-ctx.Done():
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return reading{}, errors.New("the call was given up")
	}
	return reading{}, fmt.Errorf("the model did not answer within %v (STATELOCK_PERCEPTION_TIMEOUT)", j.timeout)
}

func (j *Judge) recall(id key) (reading, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	r, found := j.recent[id]
	if !found {
		r, found = j.older[id]
	}
	return r, found
}

func (j *Judge) keep(id key, r reading) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.recent) == cacheGeneration {
		j.older, j.recent = j.recent, map[key]reading{}
	}
	j.recent[id] = r
}
