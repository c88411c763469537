package client

import "context"

// Help says who took the browser over, and has the note that they left for the agent.
type Help struct {
	ReviewerID string `json:"reviewer_id"`
	Note       string `json:"note"`
}

// AskForHelp waits until a person has taken over and handed back. If nobody does, the error is a [*Refusal].
func AskForHelp(ctx context.Context, browser Caller, reason string) (help Help, err error) {
	if err := browser.Call(ctx, "Statelock.askForHelp", map[string]string{"reason": reason}, &help); err != nil {
		return help, asRefusal(err)
	}
	return help, nil
}
