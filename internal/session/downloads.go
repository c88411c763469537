package session

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/files"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/tasks"
)

// The states of a download, as agents are told of them.
const (
	downloading      = "in_progress"
	downloadChecking = "checking"
	downloadComplete = "completed"
	downloadBlocked  = "blocked"
	downloadCanceled = "canceled"
)

// maxDownloads bounds the list, which a page can fill with empty files.
const maxDownloads = 10_000

// downloads takes each stage of a download through the gate, and tells the agent of what has passed.
type downloads struct {
	*core
	connection *connection
	kept       *keptFiles
	folder     files.Downloads
	// turns judges the browser's events in order, beside the gate's turns, whose current action may have caused them.
	turns *tasks.Queue
	// begun counts the downloads that were let begin. Only turns uses it.
	begun int

	mu  sync.Mutex // guards the fields below. Only turns changes a download, and holds mu to do so.
	all []*download
	// listeners holds the agent's CDP sessions that asked for events.
	listeners map[string]bool
}

type download struct {
	gate.Download
	guid string
	// frame is nil if no page is known to have started it.
	frame   *page.Frame
	state   string
	verdict policy.Verdict
	// file is set once it has ended and passed.
	file files.File
}

// A downloadReport is Browser.downloadWillBegin or Browser.downloadProgress.
type downloadReport struct {
	GUID     string  `json:"guid"`
	Frame    string  `json:"frameId"`
	URL      string  `json:"url"`
	Name     string  `json:"suggestedFilename"`
	State    string  `json:"state"`
	Total    float64 `json:"totalBytes"`
	Received float64 `json:"receivedBytes"`
}

func (s *downloads) open(browserDir string) (err error) {
	s.folder, err = files.NewDownloads(cmp.Or(s.Settings.DownloadDir, browserDir))
	return err
}

// takeEvent takes an event if it tells of a download. The agent hears of one only after it is judged.
func (s *downloads) takeEvent(m cdp.Message) bool {
	var e downloadReport
	var judge func()
	switch m.Method {
	case "Page.downloadWillBegin", "Page.downloadProgress":
		return true
	case "Browser.downloadWillBegin", "Browser.downloadProgress":
		if cdp.Decode(m.Params, &e) != nil {
			return true
		}
	default:
		return false
	}
	if m.Method == "Browser.downloadWillBegin" {
		// By its turn the page may be another, or closed.
		d := s.newDownload(e)
		judge = func() { s.beginDownload(d) }
	} else {
		judge = func() { s.continueDownload(e) }
	}
	end := s.gate.Unfinished.Begin()
	s.turns.Add(func() {
		defer end()
		judge()
	})
	return true
}

func (s *downloads) newDownload(e downloadReport) *download {
	d := &download{guid: e.GUID, frame: s.browser.Frame(e.Frame), state: downloading}
	d.Name, d.URL = e.Name, e.URL
	// Such a URL holds the file itself.
	if head, _, _ := strings.Cut(e.URL, ","); strings.HasPrefix(head, "data:") {
		d.URL = head[:min(len(head), 100)] + ","
	}
	// A tab that was opened only to download shows nothing, and closes at once.
	if f := d.frame; f != nil && f.IsTop() && blankURL.MatchString(f.URL()) && f.Tab.Opener() != nil {
		d.frame = f.Tab.Opener().Top()
	}
	if d.frame != nil {
		d.Pages = d.frame.Addresses()
	}
	return d
}

func (s *downloads) beginDownload(d *download) {
	d.Number = s.begun + 1
	var tooMany error
	if len(s.all) == maxDownloads {
		tooMany = fmt.Errorf("a session may download at most %d files", maxDownloads)
	} else {
		s.change(func() { s.all = append(s.all, d) })
	}
	s.pass(d, gate.Begins, d.action("begin", cdp.Object{}), tooMany, func() {
		s.begun++
		s.tell(d, "downloadWillBegin", cdp.Object{"frameId": d.frameID(), "url": d.URL, "suggestedFilename": d.Name})
	})
}

func (s *downloads) continueDownload(e downloadReport) {
	d := s.find(e.GUID)
	passed := true
	switch {
	case d == nil || d.state == downloadBlocked:
		// It may have ended before it could be cancelled.
		s.folder.Delete(e.GUID)
	case d.state != downloading:
	case e.State == "canceled":
		s.change(func() { d.state = downloadCanceled })
		a := d.action("cancel", cdp.Object{})
		a.Verdict, passed = policy.Verdict{Allowed: true, Reason: "The download was cancelled or failed."}, false
		s.gate.Enforce(a)
	case e.State == "completed":
		passed = s.endDownload(d, e)
	default:
		s.change(func() { d.Size = int64(max(e.Total, e.Received)) })
		a := d.action("progress", cdp.Object{"size": d.Size})
		passed = s.pass(d, gate.Grows, a, s.overLimit(d), func() { s.tellOfProgress(d, "inProgress", e) })
	}
	if !passed {
		s.tellOfProgress(d, "canceled", e)
	}
}

func (s *downloads) endDownload(d *download, e downloadReport) (passed bool) {
	s.change(func() { d.state = downloadChecking })
	file, err := s.folder.Inspect(d.guid, d.Name)
	if err != nil {
		s.life.Fault("a download could not be read", err)
		return false
	}
	s.change(func() { d.Content = file.Content })
	tooLarge, entry, urls := s.overLimit(d), cdp.Object{}, append([]string{d.URL}, d.Pages...)
	if tooLarge != nil {
		// The limits protect the evidence's disk too.
		urls = nil
	}
	return s.kept.describe(entry, file, urls) && s.pass(d, gate.Ends, d.action("complete", entry), tooLarge, func() {
		s.change(func() { d.state, d.file = downloadComplete, file })
		s.tellOfProgress(d, "completed", e)
	})
}

func (s *downloads) overLimit(d *download) error {
	var used int64
	for _, other := range s.all {
		if other != d && (other.state == downloading || other.state == downloadComplete) {
			used += other.Size
		}
	}
	limits := files.Limits{File: int64(s.Settings.DownloadMaxFileBytes), Session: int64(s.Settings.DownloadMaxSessionBytes)}
	return limits.CheckDownload(d.Size, used)
}

// pass takes a stage through the gate, which blocks it if there is a limit that it has passed.
// The click that started it was carried out, so no command fails for a block.
func (s *downloads) pass(d *download, stage gate.Stage, a *gate.Action, limit error, release func()) (passed bool) {
	drop := sync.OnceFunc(func() {
		s.browser.Send("Browser.cancelDownload", cdp.Object{"guid": d.guid})
		s.folder.Delete(d.guid)
	})
	a.Check = func(v policy.Verdict) policy.Verdict {
		if limit != nil {
			v = policy.Block("download_limit", fmt.Sprintf("Blocked the download of %s because %v", d.Name, limit))
		}
		// It must not grow while its block is recorded.
		if !v.Allowed {
			drop()
		}
		return v
	}
	a.Release = func() bool {
		release()
		return true
	}
	if passed = s.gate.Download(a, stage) == gate.Released; !passed {
		drop()
		s.change(func() { d.state, d.verdict = downloadBlocked, a.Verdict })
	}
	return passed
}

func (s *downloads) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *downloads) find(guid string) *download {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range slices.Backward(s.all) {
		if d.guid == guid {
			return d
		}
	}
	return nil
}

func (d *download) action(phase string, params cdp.Object) *gate.Action {
	params["phase"], params["state"], params["guid"] = phase, d.state, d.guid
	params["suggested_filename"], params["url"], params["download_count"], params["pages"] = d.Name, d.URL, d.Number, d.Pages
	a := gate.NewDownload(pageOf(d.frame), &d.Download)
	a.Params = cdp.Encode(params)
	if d.frame != nil {
		a.State = &evidence.State{URL: d.Pages[len(d.Pages)-1], TargetID: d.frame.Tab.ID}
	}
	return a
}

// frameID names a frame that the agent still knows.
func (d *download) frameID() string {
	switch {
	case d.frame == nil:
		return ""
	case d.frame.Gone():
		return d.frame.Tab.ID
	}
	return d.frame.ID
}
