package session

import (
	"context"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// What the agent can learn and ask about downloads. downloads.go judges them.

// remoteHint goes before a download's id in events. Playwright looks for a file of that
// name on its own disk, and the error for the missing file is all that its user sees.
const remoteHint = "file-is-on-the-server--use-statelock-client-install--"

// receiveDownloads has a browser context, or the default one, save into the session's folder.
func (s *session) receiveDownloads(browserContext string) {
	s.browser.Send("Browser.setDownloadBehavior", s.downloadBehavior(browserContext, true))
}

func (s *session) downloadBehavior(browserContext string, accept bool) cdp.Object {
	params := cdp.Object{"behavior": "deny", "eventsEnabled": true}
	if accept {
		params["behavior"], params["downloadPath"] = "allowAndName", s.downloads.folder.Dir()
	}
	if browserContext != "" {
		params["browserContextId"] = browserContext
	}
	return params
}

// setDownloadBehavior lets the agent turn downloads and their events on and off, but not choose the folder.
func (s *session) setDownloadBehavior(c *command) {
	var p struct {
		Behavior string `json:"behavior"`
		Context  string `json:"browserContextId"`
		Events   bool   `json:"eventsEnabled"`
	}
	if !s.decode(c, &p) {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.Settings.CDPCommandTimeout)
	defer cancel()
	if err := s.browser.Call(ctx, c.Method, s.downloadBehavior(p.Context, p.Behavior != "deny"), nil); err != nil {
		s.decline(c, "%v", err)
		return
	}
	s.changeDownload(func() { s.downloads.listeners[c.Session] = p.Events })
	s.acknowledge(c)
}

func (s *session) tellOfProgress(d *download, state string, e downloadReport) {
	s.tellOfDownload(d, "downloadProgress", cdp.Object{"state": state, "totalBytes": e.Total, "receivedBytes": e.Received})
}

// tellOfDownload sends an event in both domains that have it, as Chromium does.
func (s *session) tellOfDownload(d *download, event string, params cdp.Object) {
	params["guid"] = remoteHint + d.guid
	var messages []cdp.Message
	s.mu.Lock()
	s.downloads.mu.Lock()
	for id, ch := range s.channels {
		if d.frame != nil && ch.targetID == d.frame.Tab.ID {
			messages = append(messages, cdp.Message{Session: id, Method: "Page." + event, Params: cdp.Encode(params)})
		}
		if s.downloads.listeners[id] {
			messages = append(messages, cdp.Message{Session: id, Method: "Browser." + event, Params: cdp.Encode(params)})
		}
	}
	s.downloads.mu.Unlock()
	s.mu.Unlock()
	for _, m := range messages {
		s.agent.event(m)
	}
}

func (s *session) listDownloads(c *command) {
	list := []cdp.Object{}
	s.downloads.mu.Lock()
	for _, d := range s.downloads.all {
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
	s.downloads.mu.Unlock()
	s.reply(c, cdp.Object{"downloads": list})
}

func (s *session) readDownload(c *command) {
	p := struct {
		GUID   string `json:"guid"`
		Offset int64  `json:"offset"`
		Length int64  `json:"length"`
	}{Length: maxChunk}
	if !s.decode(c, &p) {
		return
	}
	found := s.findDownload(strings.TrimPrefix(p.GUID, remoteHint))
	if found == nil {
		s.decline(c, "no download has the guid %.100q", p.GUID)
		return
	}
	s.downloads.mu.Lock()
	state, file := found.state, found.file
	s.downloads.mu.Unlock()
	if state != downloadComplete {
		s.decline(c, "only a completed download can be read, and this one is %s", state)
	} else if data, last, err := file.Read(p.Offset, p.Length); err != nil {
		s.decline(c, "the download cannot be read: %v", err)
	} else {
		s.reply(c, cdp.Object{"data": data, "eof": last})
	}
}

func (s *session) cancelDownload(c *command) {
	var p struct {
		GUID string `json:"guid"`
	}
	if s.decode(c, &p) {
		s.send(c, cdp.With(c.Params, cdp.Object{"guid": strings.TrimPrefix(p.GUID, remoteHint)}), func(m cdp.Message) { s.relay(c, m) })
	}
}
