package session

import (
	"fmt"
	"runtime"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/files"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

const maxChunk = 4 << 20

func (s *session) beginUpload(c *command) {
	var p struct {
		Name string `json:"name"`
		Type string `json:"mimeType"`
	}
	if !s.decode(c, &p) {
		return
	}
	if id, err := s.uploads.Begin(p.Name, p.Type); err != nil {
		s.decline(c, "%v", err)
	} else {
		s.reply(c, cdp.Object{"uploadId": id})
	}
}

type uploadParams struct {
	ID string `json:"uploadId"`
}

func (s *session) continueUpload(c *command) {
	var upload uploadParams
	var p struct {
		Data []byte `json:"data"`
	}
	if !s.decode(c, &upload) {
		return
	}
	var err error
	if cdp.Decode(c.Params, &p) != nil || p.Data == nil || len(p.Data) > maxChunk {
		// A client that does not wait for answers would finish the file without this piece.
		s.uploads.Discard(upload.ID)
		err = fmt.Errorf(`"data" must be the base64 of at most %d bytes`, maxChunk)
	} else {
		err = s.uploads.Append(upload.ID, p.Data)
	}
	if len(p.Data) > maxChunk/2 {
		// The copies of a large chunk would otherwise stay until the heap had doubled.
		p.Data, c.Params = nil, nil
		runtime.GC()
	}
	if err != nil {
		s.decline(c, "the upload failed: %v", err)
	} else {
		s.acknowledge(c)
	}
}

func (s *session) endUpload(c *command) {
	var p uploadParams
	if !s.decode(c, &p) {
		return
	}
	if file, err := s.uploads.End(p.ID); err != nil {
		s.decline(c, "the upload failed: %v", err)
	} else {
		s.reply(c, cdp.Object{
			"path": file.Path, "name": file.Name, "size": file.Size, "sha256": file.SHA256,
			"mimeType": nullable(file.Declared), "contentType": file.ContentType,
		})
	}
}

// uploaded returns the files at these paths, and blocks the command unless the agent sent them all.
func (s *session) uploaded(c *command, paths []string) (found []files.Upload, ok bool) {
	for _, path := range paths {
		file, ok := s.uploads.Find(path)
		if !ok {
			s.forbid(c, "file_upload_path", "it names a file that was not uploaded through Statelock. "+
				"The browser does not share the agent's disk: send the file with Statelock's client or Statelock.uploadFileBegin")
			return nil, false
		}
		found = append(found, file)
	}
	return found, true
}

// carry has an action judged and recorded with its files. frames are those that may receive them.
func (s *session) carry(a *action, uploads []files.Upload, frames ...*page.Frame) (ok bool) {
	var urls []string
	for _, f := range frames {
		urls = append(urls, f.Addresses()...)
	}
	a.Upload = &policy.Upload{Dragged: a.kind == evidence.KindDrag}
	entries := []cdp.Object{}
	for _, file := range uploads {
		entry := cdp.Object{"name": file.Name, "path": file.Path, "mime_type": nullable(file.Declared)}
		if !s.describeFile(entry, file.File, urls) {
			return false
		}
		a.Upload.Files, entries = append(a.Upload.Files, file.Content), append(entries, entry)
	}
	// Chromium ignores a parameter that it does not know.
	a.params = cdp.With(a.params, cdp.Object{"statelock_uploads": entries})
	return true
}

// dragFiles reports whether a drag may go to the gate with these files.
func (s *session) dragFiles(a *action, paths []string) bool {
	if len(paths) == 0 {
		return true
	}
	uploads, ok := s.uploaded(a.command, paths)
	// Which frame is under the pointer is not known yet.
	return ok && s.carry(a, uploads, s.browser.Frames(func(f *page.Frame) bool { return f.Tab == a.target.Tab })...)
}

// A nodeRef names a DOM node in one of the protocol's three ways.
type nodeRef struct {
	Object  string `json:"objectId,omitempty"`
	Node    int    `json:"nodeId,omitzero"`
	Backend int    `json:"backendNodeId,omitzero"`
}

func (s *session) setFiles(c *command) {
	var input nodeRef
	var p struct {
		Paths []string `json:"files"`
	}
	if !s.decode(c, &input) || !s.decode(c, &p) {
		return
	}
	if uploads, ok := s.uploaded(c, p.Paths); ok && s.onPage(c) {
		s.fillInput(c, input, uploads, func(m cdp.Message) { s.relay(c, m) })
	}
}

// fillInput takes the files through the gate into a file input.
func (s *session) fillInput(c *command, input nodeRef, uploads []files.Upload, answer func(cdp.Message)) {
	if input.Object != "" {
		if _, ok := s.world(c, page.Place{Object: input.Object}); !ok {
			return
		}
	}
	if !s.takesIn(&action{Action: policy.Action{Activation: true, Commit: true}, answer: answer}) {
		return
	}
	paths := []string{}
	for _, file := range uploads {
		paths = append(paths, file.Path)
	}
	s.actions.add(func() {
		f, object, err := s.findInput(c, input)
		if err != nil {
			answer(cdp.Message{Error: declined(fmt.Sprintf("the files cannot be set: %v", err))})
			return
		}
		a := &action{
			Action: policy.Action{Activation: true}, method: "DOM.setFileInputFiles", kind: evidence.KindUpload,
			params: cdp.Encode(cdp.Object{"objectId": object, "files": paths}), aim: page.Aim{Chosen: true},
			target: c.target, frame: f, command: c, answer: answer,
		}
		if s.carry(a, uploads, f) {
			s.perform(a)
		}
	})
}

// findInput returns the frame of a file input, and an object id for it. Unlike a
// node's number, that cannot come to mean an element of the next page.
func (s *session) findInput(c *command, input nodeRef) (f *page.Frame, object string, err error) {
	ctx, cancel := c.target.Tab.Within(s.ctx, s.Settings.CDPCommandTimeout)
	defer cancel()
	var resolved struct {
		Object nodeRef `json:"object"`
	}
	if resolved.Object.Object = input.Object; input.Object == "" {
		if err := s.conn.Call(ctx, c.Session, "DOM.resolveNode", input, &resolved); err != nil {
			return nil, "", err
		}
	}
	var described struct {
		Node nodeRef `json:"node"`
	}
	if err := s.conn.Call(ctx, c.Session, "DOM.describeNode", resolved.Object, &described); err != nil {
		return nil, "", err
	}
	f, err = c.target.ChooseFileInput(ctx, described.Node.Backend)
	return f, resolved.Object.Object, err
}
