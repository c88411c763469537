package model

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
)

// ollama is Ollama's own API. Its OpenAI-compatible one silently drops what does not fit the model's context.
var ollama = api{path: "/api/chat", body: ollamaBody, reply: ollamaReply}

func ollamaBody(model string, r Request) object {
	messages := make([]object, len(r.Messages))
	for i, m := range r.Messages {
		messages[i] = object{"role": m.Role, "content": m.Text}
		if m.JPEG != nil {
			messages[i]["images"] = [][]byte{m.JPEG}
		}
	}
	body := object{"model": model, "messages": messages, "stream": false, "truncate": false, "shift": false}
	if r.Schema != nil {
		body["format"] = r.Schema
	}
	if r.Temperature != nil {
		body["options"] = object{"temperature": *r.Temperature}
	}
	return body
}

func ollamaReply(data []byte) (reply, error) {
	var answer struct {
		Finish  string `json:"done_reason"`
		Message *reply `json:"message"`
	}
	if err := json.Unmarshal(data, &answer); err != nil || answer.Message == nil {
		return reply{}, errors.New("no message")
	}
	return reply{answer.Message.Text, answer.Finish}, nil
}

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
	show.Path, show.RawPath = strings.TrimSuffix(strings.TrimSuffix(show.Path, c.api.path), "/v1")+"/api/show", ""
	question, err := json.Marshal(object{"model": c.name})
	if err != nil {
		return err
	}
	data, err := c.post(ctx, &show, question)
	if _, refused := errors.AsType[*Refusal](err); err != nil && !refused {
		return err
	}
	var model struct {
		RemoteHost string `json:"remote_host"`
	}
	if err == nil && json.Unmarshal(data, &model) != nil {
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
