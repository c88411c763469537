package session

import (
	"context"
	"maps"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
)

// What the agent can learn and ask about downloads. downloads.go judges them.

// remoteHint goes before a download's id in events. Playwright looks for a file of that
// name on its own disk, and the error for the missing file is all that its user sees.
const remoteHint = "file-is-on-the-server--use-statelock-client-install--"

// receive has a browser context, or the default one, save into the session's folder.
func (s *downloads) receive(browserContext string) {
	s.browser.Send("Browser.setDownloadBehavior", s.behavior(browserContext, true))
}

func (s *downloads) behavior(browserContext string, accept bool) cdp.Object {
	params := cdp.Object{"behavior": "deny", "eventsEnabled": true}
	if accept {
		params["behavior"], params["downloadPath"] = "allowAndName", s.folder.Dir()
	}
	return page.InContext(browserContext, params)
}

// setBehavior lets the agent turn downloads and their events on and off, but not choose the folder.
func (s *downloads) setBehavior(c *command) {
	var p struct {
		Behavior string `json:"behavior"`
		Context  string `json:"browserContextId"`
		Events   bool   `json:"eventsEnabled"`
	}
	if !c.decode(&p) {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.Settings.CDPCommandTimeout)
	defer cancel()
	if err := s.browser.Call(ctx, c.Method, s.behavior(p.Context, p.Behavior != "deny"), nil); err != nil {
		c.decline("%v", err)
		return
	}
	s.change(func() { s.listeners[c.Session] = p.Events })
	c.acknowledge()
}

func (s *downloads) tellOfProgress(d *download, state string, e downloadReport) {
	s.tell(d, "downloadProgress", cdp.Object{"state": state, "totalBytes": e.Total, "receivedBytes": e.Received})
}

// tell sends an event in both domains that have it, as Chromium does.
func (s *downloads) tell(d *download, event string, params cdp.Object) {
	params["guid"] = remoteHint + d.guid
	var listeners map[string]bool
	s.change(func() { listeners = maps.Clone(s.listeners) })
	send := func(domain string, to func(id string, ch *channel) bool) {
		for _, id := range s.connection.sessions(to) {
			s.connection.agent.event(cdp.Message{Session: id, Method: domain + event, Params: cdp.Encode(params)})
		}
	}
	send("Page.", func(_ string, ch *channel) bool { return d.frame != nil && ch.targetID == d.frame.Tab.ID })
	send("Browser.", func(id string, _ *channel) bool { return listeners[id] })
}

func (s *downloads) list(c *command) {
	list := []cdp.Object{}
	s.mu.Lock()
	for _, d := range s.all {
		entry := cdp.Object{
			"guid": d.guid, "frameId": nullable(d.frameID()), "targetId": nil, "state": d.state, "name": d.Name, "url": d.URL,
			"size": nil, "sha256": nullable(d.file.SHA256), "contentType": nullable(d.file.ContentType),
			"rule": nullable(d.verdict.Rule), "reason": nullable(d.verdict.Reason),
		}
		if d.frame != nil {
			entry["targetId"] = d.frame.Tab.ID
		}
		if d.state == downloadComplete {
			entry["size"] = d.file.Size
		}
		list = append(list, entry)
	}
	s.mu.Unlock()
	c.reply(cdp.Object{"downloads": list})
}

func (s *downloads) read(c *command) {
	p := struct {
		GUID   string `json:"guid"`
		Offset int64  `json:"offset"`
		Length int64  `json:"length"`
	}{Length: maxChunk}
	if !c.decode(&p) {
		return
	}
	found := s.find(strings.TrimPrefix(p.GUID, remoteHint))
	if found == nil {
		c.decline("no download has the guid %.100q", p.GUID)
		return
	}
	s.mu.Lock()
	state, file := found.state, found.file
	s.mu.Unlock()
	if state != downloadComplete {
		c.decline("only a completed download can be read, and this one is %s", state)
	} else if data, last, err := file.Read(p.Offset, p.Length); err != nil {
		c.decline("the download cannot be read: %v", err)
	} else {
		c.reply(cdp.Object{"data": data, "eof": last})
	}
}

func cancelDownload(c *command) {
	var p struct {
		GUID string `json:"guid"`
	}
	if c.decode(&p) {
		c.send(cdp.With(c.Params, cdp.Object{"guid": strings.TrimPrefix(p.GUID, remoteHint)}), c.relay)
	}
}
