package model

import (
	"encoding/base64"
	"errors"

	"github.com/go-json-experiment/json"
)

var openAI = api{path: "/chat/completions", body: openAIBody, reply: openAIReply}

func openAIBody(model string, r Request) object {
	messages := make([]object, len(r.Messages))
	for i, m := range r.Messages {
		messages[i] = object{"role": m.Role, "content": m.Text}
		if m.JPEG != nil {
			picture := object{"url": "data:image/jpeg;base64," + base64.StdEncoding.EncodeToString(m.JPEG)}
			messages[i]["content"] = []object{{"type": "text", "text": m.Text}, {"type": "image_url", "image_url": picture}}
		}
	}
	body := object{"model": model, "messages": messages}
	if r.Schema != nil {
		body["response_format"] = object{"type": "json_schema", "json_schema": object{"name": "answer", "strict": true, "schema": r.Schema}}
	}
	if r.Temperature != nil {
		body["temperature"] = *r.Temperature
	}
	return body
}

func openAIReply(data []byte) (reply, error) {
	var answer struct {
		Choices []struct {
			Finish  string `json:"finish_reason"`
			Message reply  `json:"message"`
		} `json:"choices"`
	}
	if err := json.Unmarshal(data, &answer); err != nil || len(answer.Choices) == 0 {
		return reply{}, errors.New("no choices")
	}
	return reply{answer.Choices[0].Message.Text, answer.Choices[0].Finish}, nil
}
