package model

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
)

// cloudTag finds the names that an Ollama server passes on to ollama.com, such as gemma4:cloud and qwen3-vl:235b-cloud.
var cloudTag = regexp.MustCompile(`(?i):\s*([^:/]*-)?cloud\s*$`)

func inCloud(name string) error {
	return fmt.Errorf("local-only mode refuses %s, which Ollama runs in its cloud; pull a model that runs on its own machine", name)
}

// checkNotRemote asks the server where it runs the model. A cloud model can be copied to any name
// at any time, so it asks before each call. Ollama can also stand behind another prefix, whose
// own servers need not know the question.
func (c *Client) checkNotRemote(ctx context.Context) error {
	show := *c.endpoint
	show.Path, show.RawPath = strings.TrimSuffix(strings.TrimSuffix(show.Path, "/chat/completions"), "/v1")+"/api/show", ""
	question, err := json.Marshal(object{"model": c.name})
	if err != nil {
		return err
	}
	status, data, err := c.post(ctx, &show, question)
	if err != nil {
		return err
	}
	var model struct {
		RemoteHost string `json:"remote_host"`
	}
	if err = json.Unmarshal(data, &model); status != http.StatusOK {
		err = refusal(status, data)
	} else if err != nil {
		err = fmt.Errorf("the answer is not Ollama's%s", hints[http.StatusNotFound])
	}
	switch {
	case model.RemoteHost != "":
		return inCloud(c.name)
	case err != nil && c.provider.ollama:
		return fmt.Errorf("local-only mode must learn from /api/show where Ollama runs %s, but %w", c.name, err)
	}
	return nil
}
