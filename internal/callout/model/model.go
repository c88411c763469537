// Package model talks to a language or vision model through the OpenAI chat
// completions API, or Ollama's own. Begin with New.
package model

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxReplyBytes bounds a provider's whole answer.
const maxReplyBytes = 1 << 20

// Options say which model to use, and how to reach it.
type Options struct {
	// Model is a provider's prefix and a name, such as ollama/qwen2.5vl:7b.
	Model string
	// APIBase replaces the provider's usual address. Some providers have none.
	APIBase, APIKey string
	// LocalOnly refuses any connection that would leave this machine and its private networks,
	// and a model that Ollama would run elsewhere.
	LocalOnly bool
	// Timeout bounds one call. Zero leaves that to the caller's context.
	Timeout time.Duration
}

// A Client calls one model. It is safe for concurrent use.
type Client struct {
	opts     Options
	provider provider
	api      api
	name     string
	endpoint *url.URL
	http     *http.Client
}

// New checks the options. It makes no call, though under LocalOnly it looks up the host.
func New(ctx context.Context, opts Options) (*Client, error) {
	c := &Client{opts: opts}
	if err := c.locate(); err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if opts.LocalOnly {
		if err := c.keepLocal(ctx, transport); err != nil {
			return nil, err
		}
	}
	// A redirect would hand the request to a server that the operator did not name.
	c.http = &http.Client{Transport: transport, Timeout: opts.Timeout, CheckRedirect: func(*http.Request, []*http.Request) error {
		return http.ErrUseLastResponse
	}}
	return c, nil
}

// Model returns the model's name, with its prefix.
func (c *Client) Model() string { return c.opts.Model }

// Endpoint returns where requests go, without any credentials.
func (c *Client) Endpoint() string {
	return c.endpoint.Scheme + "://" + c.endpoint.Host + c.endpoint.Path
}

// A Message is one turn of a conversation.
type Message struct {
	// Role is system, user or assistant.
	Role string
	Text string
	// JPEG is a picture to show with the text, or nil.
	JPEG []byte
}

// A Request is one question to the model.
type Request struct {
	Messages []Message
	// Schema is a JSON Schema that the reply should follow, or nil. Not every
	// provider enforces it, so ask for the form in words too, and check the reply.
	Schema jsontext.Value
	// Temperature is left to the provider when nil. Some models refuse any other.
	Temperature *float64
}

type object = map[string]any

// An api is the form in which a server takes a chat.
type api struct {
	// path follows the API base.
	path  string
	body  func(model string, r Request) object
	reply func(data []byte) (reply, error)
}

type reply struct {
	Text string `json:"content"`
	// finish is why the model stopped.
	finish string
}

// Body returns the bytes that Chat sends for a request. They never hold the key.
func (c *Client) Body(r Request) ([]byte, error) {
	return json.Marshal(c.api.body(c.name, r), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// Chat asks once, and returns the text of the reply. An error never quotes the
// provider, whose messages may repeat the key or the request.
func (c *Client) Chat(ctx context.Context, r Request) (string, error) {
	body, err := c.Body(r)
	if err != nil {
		return "", err
	}
	if c.opts.LocalOnly {
		if err := c.checkNotRemote(ctx); err != nil {
			return "", err
		}
	}
	data, err := c.post(ctx, c.endpoint, body)
	if err != nil {
		return "", err
	}
	switch said, err := c.api.reply(data); {
	case err != nil:
		return "", errors.New("the answer is not a chat completion; check the API base")
	case said.finish == "length":
		return "", errors.New("the model's reply was cut off at its length limit")
	case said.Text == "":
		return "", errors.New("the model gave no reply")
	default:
		return said.Text, nil
	}
}

func (c *Client) post(ctx context.Context, to *url.URL, body []byte) (answer []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if key := c.opts.APIKey; key != "" && c.provider.keyHeader != "" {
		request.Header.Set(c.provider.keyHeader, key)
	} else if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unreachable(err)
	}
	defer response.Body.Close()
	if answer, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1)); err != nil {
		return nil, c.unreachable(err)
	} else if len(answer) > maxReplyBytes {
		return nil, fmt.Errorf("the model's answer is larger than %d MiB", maxReplyBytes>>20)
	} else if response.StatusCode != http.StatusOK {
		return nil, newRefusal(response, answer)
	}
	return answer, nil
}

func (c *Client) unreachable(err error) error {
	if timeout, ok := errors.AsType[interface {
		error
		Timeout() bool
	}](err); ok && timeout.Timeout() {
		return fmt.Errorf("the model did not answer in time: %w", context.DeadlineExceeded)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return fmt.Errorf("cannot reach the model at %s: %w", c.Endpoint(), err)
}
