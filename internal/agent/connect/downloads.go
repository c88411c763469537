package connect

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// A wish is where a client wants downloads, and under which names.
type wish struct {
	Behavior string `json:"behavior"`
	Folder   string `json:"downloadPath"`
	Context  string `json:"browserContextId"`
	Events   bool   `json:"eventsEnabled"`
}

type downloads struct {
	saving sync.WaitGroup

	mu sync.Mutex // guards the fields below
	// wishes is by browser context, and "" is the default one.
	wishes map[string]wish
	// listening is set when the client too has asked for the events that the relay gets.
	listening bool
	// saves brings each download once, though several events tell of it.
	saves map[string]func() (path string, err error)
}

// watchDownloads asks for events, which a client that only looks in a folder would not.
func (r *relay) watchDownloads() {
	// This fails only if the session does, of which the client hears.
	_ = r.call("Browser.setDownloadBehavior", cdp.Object{"behavior": "default", "eventsEnabled": true}, nil)
}

// noteWish returns the parameters to send in place of the command's.
func (d *downloads) noteWish(c cdp.Message) jsontext.Value {
	var w wish
	if cdp.Decode(c.Params, &w) != nil {
		return c.Params
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wishes[w.Context] = w
	if c.Session != "" {
		return c.Params
	}
	d.listening = w.Events
	return cdp.With(c.Params, cdp.Object{"eventsEnabled": true})
}

// takeDownloadEvent holds the news that a download is complete until its file is on this disk.
func (r *relay) takeDownloadEvent(m cdp.Message) bool {
	if !strings.HasSuffix(m.Method, ".downloadWillBegin") && !strings.HasSuffix(m.Method, ".downloadProgress") {
		return false
	}
	var event struct {
		GUID  string `json:"guid"`
		State string `json:"state"`
	}
	if cdp.Decode(m.Params, &event) != nil {
		return false
	}
	// The server puts words before the id, for clients that would not find the file.
	words := strings.Split(event.GUID, "--")
	guid := words[len(words)-1]
	changes := cdp.Object{"guid": guid}

	d := &r.downloads
	d.mu.Lock()
	wanted := m.Session != "" || d.listening
	if event.State == "completed" && d.saves[guid] == nil {
		d.saves[guid] = sync.OnceValues(func() (string, error) { return r.bringDownload(guid) })
	}
	save := d.saves[guid]
	d.mu.Unlock()
	pass := func() {
		if m.Params = cdp.With(m.Params, changes); wanted {
			write(r.agent, m.Bytes())
		}
	}
	if event.State != "completed" {
		pass()
		return true
	}
	d.saving.Go(func() {
		if path, err := save(); err != nil {
			changes["state"] = "canceled"
		} else {
			changes["filePath"] = path
		}
		pass()
	})
	return true
}

// A download is an entry of Statelock.downloads.
type download struct {
	GUID   string `json:"guid"`
	Target string `json:"targetId"`
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
}

func (r *relay) bringDownload(guid string) (path string, err error) {
	defer func() {
		if err != nil {
			r.log.Error("cannot save a download", "error", err)
		} else {
			r.log.Info("saved a download", "path", path)
		}
	}()
	var listed struct {
		Downloads []download `json:"downloads"`
	}
	if err := r.call("Statelock.downloads", nil, &listed); err != nil {
		return "", err
	}
	i := slices.IndexFunc(listed.Downloads, func(d download) bool { return d.GUID == guid })
	if i < 0 {
		return "", errors.New("the server does not list it")
	}
	found := listed.Downloads[i]
	w := r.wishFor(found.Target)
	if w.Behavior == "allowAndName" {
		found.Name = guid
	}
	if w.Folder == "" {
		if len(r.DownloadDirs) == 0 {
			return "", errors.New("the client named no folder for it: start `statelock connect` with --download-dir")
		}
		w.Folder = r.DownloadDirs[0]
	}
	path, err = r.save(found, w.Folder)
	if errors.Is(err, errOutside) {
		err = fmt.Errorf("the client wants it in %.300q, which is in no folder that `statelock connect --download-dir` names", w.Folder)
	}
	return path, err
}

// wishFor returns the wish for a tab's browser context, or else for the default one.
func (r *relay) wishFor(target string) wish {
	var about struct {
		Info struct {
			Context string `json:"browserContextId"`
		} `json:"targetInfo"`
	}
	// The tab may have closed.
	_ = r.call("Target.getTargetInfo", cdp.Object{"targetId": target}, &about)
	r.downloads.mu.Lock()
	defer r.downloads.mu.Unlock()
	if w, ok := r.downloads.wishes[about.Info.Context]; ok {
		return w
	}
	return r.downloads.wishes[""]
}
