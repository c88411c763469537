package connect

import (
	"bytes"
	"strings"
	"sync"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// alerts tells Puppeteer of a block by a dialog that no page has opened. Its locators hide every error and try
// again until their timeout, but chrome-devtools-mcp stops at a dialog and gives its text to the model.
type alerts struct {
	mu        sync.Mutex // guards the fields below
	puppeteer bool
	// open holds the CDP sessions that have one.
	open map[string]bool
}

// takeForAlert notes which client sent a command, and answers the command if it closes an alert.
func (r *relay) takeForAlert(c cdp.Message) bool {
	a := &r.alerts
	a.mu.Lock()
	if c.Method == "Page.createIsolatedWorld" && bytes.Contains(c.Params, []byte("__puppeteer_utility_world__")) {
		a.puppeteer = true
	}
	a.mu.Unlock()
	if c.Method != "Page.handleJavaScriptDialog" || !a.close(c.Session) {
		return false
	}
	closed := cdp.Encode(cdp.Object{"result": true, "userInput": ""})
	write(r.agent, cdp.Message{Session: c.Session, Method: "Page.javascriptDialogClosed", Params: closed}.Bytes())
	write(r.agent, cdp.Message{ID: c.ID, HasID: true, Session: c.Session}.Bytes())
	return true
}

// close reports whether the session had an alert.
func (a *alerts) close(session string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	was := a.open[session]
	delete(a.open, session)
	return was
}

// alertIfRefused raises an alert for an answer that tells of a block after which the session goes on.
func (r *relay) alertIfRefused(m cdp.Message) {
	const refusal = "Statelock: ["
	var result struct {
		Thrown struct {
			Exception struct {
				Text string `json:"description"`
			} `json:"exception"`
		} `json:"exceptionDetails"`
	}
	text := &result.Thrown.Exception.Text
	if m.Error != nil {
		*text = m.Error.Message
	} else if bytes.Contains(m.Result, []byte(refusal)) && cdp.Decode(m.Result, &result) != nil {
		return
	}
	if strings.HasPrefix(*text, refusal) {
		r.alert(m.Session, *text)
	}
}

func (r *relay) alert(session, text string) {
	a := &r.alerts
	a.mu.Lock()
	due := a.puppeteer && session != "" && !a.open[session]
	if due {
		a.open[session] = true
	}
	a.mu.Unlock()
	if due {
		params := cdp.Object{"type": "alert", "message": strings.TrimSuffix(text, "."), "url": "", "defaultPrompt": "", "hasBrowserHandler": false}
		write(r.agent, cdp.Message{Session: session, Method: "Page.javascriptDialogOpening", Params: cdp.Encode(params)}.Bytes())
	}
}
