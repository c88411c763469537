package session

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/files"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
)

const maxChunk = 4 << 20

// uploads receives the agent's files, and takes them through the gate to a page.
type uploads struct {
	*core
	actions *actions
	kept    *keptFiles
	files   *files.Uploads
	// given holds the policy.Content of each file that a page may have, by its path.
	given sync.Map
}

func (u *uploads) inPages() (all []policy.Content) {
	for _, content := range u.given.Range {
		all = append(all, content.(policy.Content))
	}
	return all
}

func (u *uploads) open(browserDir string) (err error) {
	limits := files.Limits{File: int64(u.Settings.UploadMaxFileBytes), Session: int64(u.Settings.UploadMaxSessionBytes)}
	u.files, err = files.NewUploads(cmp.Or(u.Settings.UploadDir, browserDir), limits)
	return err
}

func (u *uploads) begin(c *command) {
	var p struct {
		Name string `json:"name"`
		Type string `json:"mimeType"`
	}
	if !c.decode(&p) {
		return
	}
	if id, err := u.files.Begin(p.Name, p.Type); err != nil {
		c.decline("%v", err)
	} else {
		c.reply(cdp.Object{"uploadId": id})
	}
}

type uploadParams struct {
	ID string `json:"uploadId"`
}

func (u *uploads) addChunk(c *command) {
	var upload uploadParams
	var p struct {
		Data []byte `json:"data"`
	}
	if !c.decode(&upload) {
		return
	}
	var err error
	if cdp.Decode(c.Params, &p) != nil || p.Data == nil || len(p.Data) > maxChunk {
		// A client that does not wait for answers would finish the file without this piece.
		u.files.Discard(upload.ID)
		err = fmt.Errorf(`"data" must be the base64 of at most %d bytes`, maxChunk)
	} else {
		err = u.files.Append(upload.ID, p.Data)
	}
	if err != nil {
		c.decline("the upload failed: %v", err)
	} else {
		c.acknowledge()
	}
}

func (u *uploads) end(c *command) {
	var p uploadParams
	if !c.decode(&p) {
		return
	}
	if file, err := u.files.End(p.ID); err != nil {
		c.decline("the upload failed: %v", err)
	} else {
		c.reply(cdp.Object{
			"path": file.Path, "name": file.Name, "size": file.Size, "sha256": file.SHA256,
			"mimeType": nullable(file.Declared), "contentType": file.ContentType,
		})
	}
}

// uploaded returns the files at these paths, and blocks the command unless the agent sent them all.
func (u *uploads) uploaded(c *command, paths []string) (found []files.Upload, ok bool) {
	for _, path := range paths {
		file, ok := u.files.Find(path)
		if !ok {
			c.forbid("file_upload_path", "it names a file that was not uploaded through Statelock. "+
				"The browser does not share the agent's disk: send the file with Statelock's client or Statelock.uploadFileBegin")
			return nil, false
		}
		found = append(found, file)
	}
	return found, true
}

// carry has an action judged and recorded with its files. frames are those that may receive them.
func (u *uploads) carry(a *action, uploads []files.Upload, frames ...*page.Frame) (ok bool) {
	var urls []string
	for _, f := range frames {
		urls = append(urls, f.Addresses()...)
	}
	a.Upload = &policy.Upload{Dragged: a.Kind == evidence.KindDrag}
	entries := []cdp.Object{}
	for _, file := range uploads {
		entry := cdp.Object{"name": file.Name, "path": file.Path, "mime_type": nullable(file.Declared)}
		if !u.kept.describe(entry, file.File, urls) {
			return false
		}
		a.Upload.Files, entries = append(a.Upload.Files, file.Content), append(entries, entry)
	}
	a.Check = func(v policy.Verdict) policy.Verdict {
		for _, file := range uploads {
			if v.Allowable() {
				u.given.Store(file.Path, file.Content)
			}
		}
		return v
	}
	// Chromium ignores a parameter that it does not know.
	a.Params = cdp.With(a.Params, cdp.Object{"statelock_uploads": entries})
	return true
}

// drag reports whether a drag may go to the gate with these files.
func (u *uploads) drag(c *command, a *action, paths []string) bool {
	if len(paths) == 0 {
		return true
	}
	uploads, ok := u.uploaded(c, paths)
	// Which frame is under the pointer is not known yet.
	return ok && u.carry(a, uploads, u.browser.Frames(func(f *page.Frame) bool { return f.Tab == a.target.Tab })...)
}

// A nodeRef names a DOM node in one of the protocol's three ways.
type nodeRef struct {
	Object  string `json:"objectId,omitempty"`
	Node    int    `json:"nodeId,omitzero"`
	Backend int    `json:"backendNodeId,omitzero"`
}

func (u *uploads) setFiles(c *command) {
	var field nodeRef
	var p struct {
		Paths []string `json:"files"`
	}
	if !c.decode(&field) || !c.decode(&p) {
		return
	}
	if uploads, ok := u.uploaded(c, p.Paths); ok && c.onPage() {
		u.fillInput(c, field, uploads, c.relay)
	}
}

// fillInput takes the files through the gate into a file input.
func (u *uploads) fillInput(c *command, field nodeRef, uploads []files.Upload, answer func(cdp.Message)) {
	if field.Object != "" {
		if _, ok := c.world(page.Place{Object: field.Object}); !ok {
			return
		}
	}
	a := newAction(c.target, input.Upload(), nil).from(c)
	if a.answer = answer; !u.actions.arrive(a) {
		return
	}
	paths := []string{}
	for _, file := range uploads {
		paths = append(paths, file.Path)
	}
	u.gate.InTurn(func() {
		f, object, err := u.findInput(c, field)
		if err != nil {
			answer(cdp.Message{Error: declined(fmt.Sprintf("the files cannot be set: %v", err))})
			return
		}
		a.Page, a.Params = f, cdp.Encode(cdp.Object{"objectId": object, "files": paths})
		if u.carry(a, uploads, f) {
			u.actions.perform(a)
		}
	})
}

// findInput returns the frame of a file input, and an object id for it. Unlike a
// node's number, that cannot come to mean an element of the next page.
func (u *uploads) findInput(c *command, field nodeRef) (f *page.Frame, object string, err error) {
	ctx, cancel := c.target.Tab.Within(u.ctx, u.Settings.CDPCommandTimeout)
	defer cancel()
	var resolved struct {
		Object nodeRef `json:"object"`
	}
	if resolved.Object.Object = field.Object; field.Object == "" {
		if err := c.connection.pipe.Call(ctx, c.Session, "DOM.resolveNode", field, &resolved); err != nil {
			return nil, "", err
		}
	}
	var described struct {
		Node nodeRef `json:"node"`
	}
	if err := c.connection.pipe.Call(ctx, c.Session, "DOM.describeNode", resolved.Object, &described); err != nil {
		return nil, "", err
	}
	f, err = c.target.ChooseFileInput(ctx, described.Node.Backend)
	return f, resolved.Object.Object, err
}

// takeBuffers reports whether a command is Playwright's setInputFiles, and if so makes a real upload of it.
// Its code never runs. Any other code that fills a file input is left to the guard.
func (u *uploads) takeBuffers(c *command) bool {
	field, buffers := files.FromPlaywright(c.Params)
	if len(buffers) == 0 {
		return false
	}
	// Playwright tries again after a protocol error, but shows an exception.
	answer := func(m cdp.Message) {
		result := cdp.Encode(cdp.Object{"result": cdp.Object{"type": "undefined"}})
		if m.Error != nil {
			result = cdp.Thrown(m.Error.Message)
			u.actions.refusals.expectRetry(nil)
		}
		c.answer(cdp.Message{Result: result})
	}
	// A record of the command must not hold the files.
	c.Params = cdp.Encode(cdp.Object{"objectId": field})
	uploads := make([]files.Upload, len(buffers))
	for i, b := range buffers {
		var err error
		if uploads[i], err = u.files.Take(b); err != nil {
			answer(cdp.Message{Error: declined("the upload failed: " + err.Error())})
			return true
		}
	}
	u.fillInput(c, nodeRef{Object: field}, uploads, answer)
	return true
}
