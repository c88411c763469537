package events

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/plugin"
)

const (
	// Slack refuses a section of over 3,000 characters.
	maxSlackText     = 600
	maxSlackFailures = 5
)

var slackMarkup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slackMessage words a waiting review for an incoming webhook. Whatever a page or an
// agent wrote goes in as plain text, so that it can neither mention anyone nor make a link.
func slackMessage(e plugin.Event, publicURL string) ([]byte, error) {
	var r review.Review
	if err := json.Unmarshal(e.Data, &r, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, err
	}
	type object = map[string]any
	plain := func(text string) object {
		if runes := []rune(text); len(runes) > maxSlackText {
			text = string(runes[:maxSlackText]) + "…"
		}
		return object{"type": "section", "text": object{"type": "plain_text", "text": text, "emoji": false}}
	}
	who := r.AgentID
	if r.Person != nil {
		who = r.Person.ID + ", in control of " + who + ","
	}
	blocks := []object{plain(fmt.Sprintf("%s is waiting to %s", who, r.Action.Description))}
	for _, failure := range r.Failures[:min(len(r.Failures), maxSlackFailures)] {
		blocks = append(blocks, plain(failure.Rule+": "+failure.Reason))
	}
	if page, err := url.Parse(r.Page.URL); err == nil && page.Host != "" {
		blocks = append(blocks, plain("On "+page.Host+page.Path))
	}
	last := fmt.Sprintf("Blocked unless approved by <!date^%d^{time_secs}|%s>.", r.ExpiresAt.Unix(), r.ExpiresAt.UTC().Format(time.TimeOnly+" MST"))
	if r.Help != "" {
		last = strings.Replace(last, "Blocked unless approved", "It gives up unless someone takes over", 1)
	}
	if r.ApprovalsNeeded > 1 {
		last += fmt.Sprintf(" It needs %d approvals.", r.ApprovalsNeeded)
	}
	for _, need := range r.Needs {
		if len(need.Approvers) > 0 {
			last += " " + slackMarkup.Replace("It needs "+strings.Join(need.Approvers, " or ")) + "."
		}
	}
	if publicURL != "" {
		last += fmt.Sprintf(" <%s/review#waiting/%s|Open the review>", slackMarkup.Replace(publicURL), r.ID)
	}
	return json.Marshal(object{
		"text":   slackMarkup.Replace("Statelock: " + r.AgentID + " is waiting for a reviewer"),
		"blocks": append(blocks, object{"type": "section", "text": object{"type": "mrkdwn", "text": last}}),
	}, json.Deterministic(true))
}
