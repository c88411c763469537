package custom

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/policy"
)

const maxServiceAnswer = 64 << 10

// A redirect would take the page's values, and the verdict, to a server that the policy does not name.
var services = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// CheckTokens reports each token_env of the policies that this process lacks.
func CheckTokens(set *policy.Set) error {
	var errs []error
	for _, c := range set.Calls() {
		if c.Service != nil && c.Service.TokenEnv != "" && token(c.Service) == "" {
			errs = append(errs, c.At.Errorf("token_env names %s, which is not set in the server's environment", c.Service.TokenEnv))
		}
	}
	return errors.Join(errs...)
}

func token(s *policy.Service) string { return strings.TrimSpace(os.Getenv(s.TokenEnv)) }

func askService(ctx context.Context, c *policy.Call, by policy.Actor) (policy.Answer, error) {
	by.Params = nil // They hold what is typed, and a service gets only the fields that the policy lists.
	body, err := json.Marshal(struct {
		Version int `json:"version"`
		policy.Facts
		policy.Actor
	}{1, c.Facts, by}, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return policy.Answer{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.Service.URL, bytes.NewReader(body))
	if err != nil {
		return policy.Answer{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	// This sends no header, but has the request repeated if a kept connection turns out to be closed.
	request.Header["Idempotency-Key"] = nil
	if c.Service.TokenEnv != "" {
		request.Header.Set("Authorization", "Bearer "+token(c.Service))
	}
	response, err := services.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return policy.Answer{}, fault{"its service cannot be reached", err}
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return policy.Answer{}, fault{told: fmt.Sprintf("its service answered %d", response.StatusCode)}
	}
	var said struct {
		Passed   *bool          `json:"passed"`
		Reason   string         `json:"reason"`
		Evidence map[string]any `json:"evidence"`
	}
	if err := json.UnmarshalRead(io.LimitReader(response.Body, maxServiceAnswer), &said); err != nil || said.Passed == nil {
		return policy.Answer{}, fault{`its service's answer is not a JSON object of at most 64 KiB with "passed": true or false`, err}
	}
	return policy.Answer{Passed: *said.Passed, Reason: said.Reason, Evidence: said.Evidence}, nil
}
