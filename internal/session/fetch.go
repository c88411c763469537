package session

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/credentials"
	"github.com/statelock/statelock/internal/browser/files"
	"github.com/statelock/statelock/internal/browser/network"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/browser/secrets"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/scope"
)

const (
	ruleConcurrency = "request_concurrency"
	// maxRequestBody is the most that request rules read.
	maxRequestBody = 32 << 20
	// fetchTimeout is the default in milliseconds, as it is in Playwright.
	fetchTimeout = 30_000
)

// agentHTTP gives the agent what request_access and cookie_access allow: requests that Statelock makes for it, and cookies.
type agentHTTP struct {
	*core
	network  *network.Monitor
	secrets  *secrets.Keeper
	evidence *evidence.Session
	// running counts the requests.
	running atomic.Int32
}

// A fetch is a Statelock.fetch command: an HTTP request that Statelock makes for the agent.
type fetch struct {
	URL     string            `json:"url"`
	Method  string            `json:"method"`
	Headers map[string]string `json:"headers"`
	Body    []byte            `json:"body"`
	Timeout *float64          `json:"timeout"`

	command *command
	// pages lists the URLs of the page that sends it.
	pages []string
	// files are those in a multipart body.
	files []files.File
	// grant is the entry of request_access that allowed the latest hop.
	grant *policy.RequestGrant
}

func (h *agentHTTP) fetch(c *command) {
	r := &fetch{command: c}
	if !c.decode(r) || !c.onPage() {
		return
	}
	r.Method = strings.ToUpper(cmp.Or(r.Method, http.MethodGet))
	// It starts in its turn among the actions, and then runs beside them.
	h.gate.AfterInput(func() {
		f := c.target.Frame()
		if h.gate.Closed() {
			return
		} else if f == nil {
			c.answer(cdp.Message{Error: errNoSession})
			return
		}
		r.pages = f.Addresses()
		a := c.action(h.judgeFetch(r))
		a.Params, a.State = r.recorded(), &evidence.State{URL: f.URL(), TargetID: f.Tab.ID}
		a.Declined = a.Verdict.Rule == policy.RuleRequestAccess || a.Verdict.Rule == ruleConcurrency
		a.Release = func() bool {
			h.running.Add(1)
			h.gate.Go(func() { h.runFetch(r, f, a.Sequence) })
			return true
		}
		c.enforce(a)
	})
}

// read finds the request's files. It says what is wrong with the request whatever the policy is, or returns "".
func (r *fetch) read() (problem string) {
	var types []string
	for name, value := range r.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Sprintf("its header %.100q is not valid", name)
		} else if strings.EqualFold(name, "Content-Type") {
			types = append(types, value)
		}
	}
	switch {
	case len(r.Body) > maxRequestBody:
		return "its body is larger than 32 MiB"
	case len(r.Body) > 0 && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		return "a " + r.Method + " request cannot have a body"
	case r.Timeout != nil && (*r.Timeout < 0 || *r.Timeout > 24*60*60*1000):
		return "its timeout must be 0 for none, or up to a day in milliseconds"
	}
	var err error
	if r.files, err = files.InBody(strings.Join(types, ", "), r.Body); err != nil {
		return err.Error()
	}
	return ""
}

func (h *agentHTTP) judgeFetch(r *fetch) policy.Verdict {
	if problem := r.read(); problem != "" {
		return policy.Block(policy.RuleRequestAccess, "Declined a request because "+problem)
	}
	request := policy.Request{Method: r.Method, URL: r.URL, Headers: r.Headers, Body: r.Body}
	verdict := h.judgeHop(r, &request)
	r.URL = request.URL
	if limit := h.Settings.MaxConcurrentRequests; verdict.Allowed && int(h.running.Load()) >= limit {
		return policy.Block(ruleConcurrency, fmt.Sprintf("Declined a request because %d are running, the most that one session may have", limit))
	}
	return verdict
}

// judgeHop judges the request or one of its redirects, and makes its URL canonical.
func (h *agentHTTP) judgeHop(r *fetch, hop *policy.Request) (verdict policy.Verdict) {
	url, err := scope.Canonical(hop.URL)
	if err != nil {
		return policy.Block(policy.RuleRequestAccess, fmt.Sprintf("Declined a URL because %v", err))
	}
	hop.URL = url
	if r.grant, verdict = h.Policy.GrantRequest(*hop); !verdict.Allowed {
		return verdict
	}
	for name, value := range r.Headers {
		if err := h.secrets.CheckHeader(name, value, url); err != nil {
			return policy.Block(ruleSecret, fmt.Sprintf("Blocked the header %.100s because %v", name, err))
		}
	}
	var upload policy.Upload
	for _, file := range r.files {
		upload.Files = append(upload.Files, file.Content)
	}
	if v := h.Policy.RequestUpload(upload, append([]string{url}, r.pages...)); !v.Allowed {
		return v
	}
	return verdict
}

// recorded leaves out the headers' values and the body, either of which may hold a credential.
func (r *fetch) recorded() jsontext.Value {
	params := cdp.Object{"url": r.URL, "method": r.Method, "header_names": slices.Sorted(maps.Keys(r.Headers)), "body_bytes": len(r.Body)}
	if names := secrets.Names(strings.Join(slices.Sorted(maps.Values(r.Headers)), "\n")); names != nil {
		params["statelock_secrets"] = names
	}
	var uploads []cdp.Object
	for _, file := range r.files {
		uploads = append(uploads, cdp.Object{"name": file.Name, "size": file.Size, "sha256": file.SHA256, "content_type": file.ContentType})
	}
	if uploads != nil {
		params["statelock_uploads"] = uploads
	}
	return cdp.Encode(params)
}

func (h *agentHTTP) runFetch(r *fetch, f *page.Frame, sequence int) {
	response, failure := h.sendFetch(r, f, sequence)
	// An agent that has its answer may send the next request at once.
	h.running.Add(-1)
	outcome, answer := evidence.Outcome{Sequence: sequence}, cdp.Message{Error: failure}
	if failure != nil {
		outcome.Error = failure.Message
	} else {
		outcome.Verdict = &policy.Verdict{Allowed: true, Reason: "The site answered.", Evidence: map[string]any{
			"final_url": response.URL, "status": response.Status,
			"response_bytes": len(response.Body), "response_sha256": fmt.Sprintf("%x", sha256.Sum256(response.Body)),
		}}
		for i, header := range response.Headers {
			response.Headers[i][1] = credentials.Header(header[0], header[1])
		}
		answer.Result = cdp.Encode(response)
	}
	if err := h.evidence.Finish(outcome); err != nil {
		h.gate.Unrecorded(sequence, err)
	}
	r.command.answer(answer)
}

func (h *agentHTTP) sendFetch(r *fetch, f *page.Frame, sequence int) (page.Response, *cdp.Error) {
	failed := func(why any) (page.Response, *cdp.Error) {
		return page.Response{}, declined(fmt.Sprintf("%s %s failed: %v", r.Method, scope.ParseURL(r.URL).Address(), why))
	}
	request := page.Fetch{
		URL: r.URL, Method: r.Method, Headers: map[string]string{}, Body: r.Body,
		Follow: r.grant.FollowRedirects, MaxBytes: r.grant.MaxResponseBytes, Timeout: fetchTimeout,
	}
	if r.Timeout != nil {
		request.Timeout = int(*r.Timeout)
	}
	maps.Copy(request.Headers, r.Headers)
	response, blocked, err := h.network.Fetch(h.ctx, f, request, sequence, func(hop policy.Request) policy.Verdict {
		if !r.grant.FollowRedirects {
			return policy.Block(policy.RuleRequestAccess, "Declined a further redirect because the last hop's entry of request_access lacks follow_redirects: true")
		}
		return h.judgeHop(r, &hop)
	})
	switch {
	case blocked != nil:
		return page.Response{}, refusal(*blocked)
	case err != nil:
		return failed(fmt.Errorf("its page went away: %w", err))
	case response.Failure != "":
		return failed(response.Failure)
	case len(response.Body) > r.grant.MaxResponseBytes:
		return failed(fmt.Sprintf("its response is larger than max_response_bytes (%d)", r.grant.MaxResponseBytes))
	}
	return response, nil
}
