package studio

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/callout/model"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/studio/draft"
)

//go:embed instructions.txt
var instructions string

// The limits on a conversation.
const (
	maxExchanges  = 16
	maxMessage    = 4000
	maxReplyBytes = 64 << 10
)

type modelInfo struct {
	Name     string `json:"name"`
	Endpoint string `json:"endpoint"`
}

func (s *studio) model(context.Context, *struct{}) (*modelInfo, error) {
	if s.Model == nil {
		return nil, nil
	}
	return &modelInfo{s.Model.Model(), s.Model.Endpoint()}, nil
}

// A question is a new message, with all that the model is told beside it.
type question struct {
	Brief        draft.Brief `json:"brief"`
	Draft        string      `json:"draft"`
	Conversation []struct {
		Message string `json:"message"`
		Reply   string `json:"reply"`
	} `json:"conversation"`
	Message string `json:"message"`
	// Approved is the digest of the request that the person was shown.
	Approved string `json:"approved"`
}

type previewed struct {
	Endpoint string `json:"endpoint"`
	Body     string `json:"body"`
	Digest   string `json:"digest"`
}

func (s *studio) preview(_ context.Context, q *question) (previewed, error) {
	_, shown, err := s.request(q)
	return shown, err
}

type replied struct {
	Reply string `json:"reply"`
	// YAML is the policy in the reply, if it has one.
	YAML string `json:"yaml"`
}

var (
	fence    = regexp.MustCompile("^([^`]*?)(`{3,}|~{3,})([^`]*)$")
	isPolicy = regexp.MustCompile(`(?m)^[\s{]*"?policies"?\s*:`)
)

// policyIn returns the last block of code in a reply that is a policy, and prefers one that loads.
func policyIn(reply string) (found string) {
	var block strings.Builder
	var indent, marks string
	loads := false
	for line := range strings.Lines(strings.ReplaceAll(reply, "\r\n", "\n")) {
		switch m := fence.FindStringSubmatch(line); {
		case m != nil && marks == "":
			indent, marks = line[:len(line)-len(strings.TrimLeft(line, " \t"))], m[2]
			block.Reset()
		case m != nil && strings.TrimSpace(m[1]+m[3]) == "" && strings.HasPrefix(m[2], marks):
			_, err := policy.LoadAsEnforced(policy.File{Name: draftName, Data: []byte(block.String())})
			if marks = ""; isPolicy.MatchString(block.String()) && (err == nil || !loads) {
				found, loads = block.String(), err == nil
			}
		default:
			block.WriteString(strings.TrimPrefix(line, indent))
		}
	}
	return found
}

// ask sends a request only if it is, byte for byte, the one that was shown.
func (s *studio) ask(ctx context.Context, q *question) (out replied, err error) {
	request, shown, err := s.request(q)
	if err != nil {
		return out, err
	} else if q.Approved != shown.Digest {
		return out, errors.New("the request has changed since it was shown, so it was not sent")
	}
	if out.Reply, err = s.Model.Chat(ctx, request); len(out.Reply) > maxReplyBytes {
		return replied{}, fmt.Errorf("the model's reply is larger than %d KiB", maxReplyBytes>>10)
	}
	out.YAML = policyIn(out.Reply)
	return out, err
}

func (s *studio) request(q *question) (request model.Request, shown previewed, err error) {
	switch err := q.Brief.Validate(); {
	case s.Model == nil:
		return request, shown, errors.New("no model is set; name one in STATELOCK_POLICY_STUDIO_MODEL")
	case err != nil:
		return request, shown, err
	case strings.TrimSpace(q.Message) == "" || utf8.RuneCountInString(q.Message) > maxMessage:
		return request, shown, fmt.Errorf("write a message of 1 to %d characters", maxMessage)
	case len(q.Conversation) >= maxExchanges:
		return request, shown, fmt.Errorf("a conversation has at most %d exchanges; start a new one", maxExchanges)
	}
	schema, errSchema := json.Marshal(policy.Schema(), json.Deterministic(true))
	brief, errBrief := json.Marshal(forModel(&q.Brief), json.Deterministic(true), jsontext.WithIndent(" "), jsontext.AllowInvalidUTF8(true))
	request.Messages = []model.Message{{Role: "system", Text: instructions + string(schema)}}
	for _, exchange := range q.Conversation {
		request.Messages = append(request.Messages, model.Message{Role: "user", Text: exchange.Message}, model.Message{Role: "assistant", Text: exchange.Reply})
	}
	last := q.Message
	if strings.TrimSpace(q.Draft) != "" {
		last = "The draft so far:\n```yaml\n" + q.Draft + "\n```\n\n" + last
	}
	// Some chat templates refuse two user messages in a row.
	request.Messages = append(request.Messages, model.Message{Role: "user", Text: last})
	request.Messages[1].Text = "The brief:\n" + string(brief) + "\n\n" + request.Messages[1].Text

	body, err := s.Model.Body(request)
	return request, previewed{s.Model.Endpoint(), string(body), fmt.Sprintf("%x", sha256.Sum256(body))}, errors.Join(errSchema, errBrief, err)
}

// forModel leaves out every step that has no check and is not to be blocked.
func forModel(b *draft.Brief) map[string]any {
	var runs []map[string]any
	for i, r := range b.Runs {
		steps := map[int]draft.Step{}
		for j, step := range r.Steps {
			if r.BlockStep == j+1 || slices.ContainsFunc(b.Checks, func(c draft.Check) bool { return c.Run == i+1 && c.Step == j+1 }) {
				steps[j+1] = step
			}
		}
		run := map[string]any{"run": i + 1, "must_be": "allowed", "steps": steps}
		if !r.Good() {
			run["must_be"], run["at_step"], run["because"] = "blocked", r.BlockStep, r.Reason
		}
		runs = append(runs, run)
	}
	return map[string]any{"agent_id": b.AgentID, "scope": b.Scope, "runs": runs, "checks": b.Checks}
}
