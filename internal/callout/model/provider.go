package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

type provider struct {
	// base is the usual address, if there is one.
	base string
	// root is where the API lies on a server that is named without a path.
	root string
	// keyHeader carries the key, where that is not a bearer token.
	keyHeader string
	// selfHosted is set when the prefix can name a server of the operator's own.
	selfHosted bool
	// needsKey is set when the usual address answers nobody without one.
	needsKey bool
	// ollama is set when the server has Ollama's own API.
	ollama bool
}

var providers = map[string]provider{
	"openai":        {base: "https://api.openai.com", root: "/v1", selfHosted: true, needsKey: true},
	"gemini":        {base: "https://generativelanguage.googleapis.com", root: "/v1beta/openai", needsKey: true},
	"anthropic":     {base: "https://api.anthropic.com", root: "/v1", needsKey: true},
	"azure":         {root: "/openai/v1", keyHeader: "Api-Key"},
	"ollama":        {base: "http://localhost:11434", root: "/v1", selfHosted: true, ollama: true},
	"ollama_chat":   {base: "http://localhost:11434", root: "/v1", selfHosted: true, ollama: true},
	"hosted_vllm":   {root: "/v1", selfHosted: true},
	"lm_studio":     {base: "http://localhost:1234", root: "/v1", selfHosted: true},
	"litellm_proxy": {root: "/v1"},
}

// locate finds the provider and its endpoint.
func (c *Client) locate() error {
	prefix, name, _ := strings.Cut(c.opts.Model, "/")
	p, known := providers[prefix]
	base := cmp.Or(c.opts.APIBase, p.base)
	switch {
	case !known || name == "":
		return fmt.Errorf("the model %q must be written PREFIX/NAME with one of the prefixes %s; "+
			"reach any other provider through a LiteLLM proxy, as litellm_proxy/NAME with the proxy's address as the API base",
			c.opts.Model, strings.Join(slices.Sorted(maps.Keys(providers)), ", "))
	case c.opts.LocalOnly && !p.selfHosted:
		return fmt.Errorf("local-only mode needs a self-hosted model, and %s/ may send requests on to a cloud", prefix)
	case c.opts.LocalOnly && cloudTag.MatchString(name):
		return inCloud(name)
	case base == "":
		return fmt.Errorf("%s/ models need an API base: the address of their server", prefix)
	case p.needsKey && c.opts.APIBase == "" && c.opts.APIKey == "" && !c.opts.LocalOnly:
		return fmt.Errorf("%s/ models need an API key", prefix)
	}
	u, err := url.Parse(base)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return errors.New("the model's API base must be an address such as http://localhost:11434")
	}
	u.Path = cmp.Or(strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), "/chat/completions"), p.root)
	if c.api = openAI; p.ollama {
		c.api, u.Path = ollama, strings.TrimSuffix(strings.TrimSuffix(u.Path, ollama.path), p.root)
	}
	u.Path += c.api.path
	c.provider, c.name, c.endpoint = p, name, u
	return nil
}
