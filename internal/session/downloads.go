package session

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/files"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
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

type downloads struct {
	folder files.Downloads
	// turns judges the browser's events in order, beside the queue of actions, whose current one may have caused them.
	turns queue
	// begun counts the downloads that were let begin. Only turns uses it.
	begun int

	mu  sync.Mutex // guards the fields below. Only turns changes a download, and holds mu to do so.
	all []*download
	// listeners holds the agent's CDP sessions that asked for events.
	listeners map[string]bool
}

type download struct {
	policy.Download
	guid string
	// frame is nil if no page is known to have started it.
	frame   *page.Frame
	state   string
	verdict policy.Verdict
	// file is set once it has ended and passed.
	file files.File
	// shadowed is set when a shadow policy would have blocked its start. Only turns uses it.
	shadowed bool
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

// downloadEvent takes an event if it tells of a download. The agent hears of one only after it is judged.
func (s *session) downloadEvent(m cdp.Message) bool {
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
	end := s.unfinished.begin()
	s.downloads.turns.add(func() {
		defer end()
		judge()
	})
	return true
}

func (s *session) newDownload(e downloadReport) *download {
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

func (s *session) beginDownload(d *download) {
	all := &s.downloads
	d.Number = all.begun + 1
	intent := d.intent("begin", cdp.Object{})
	if len(all.all) == maxDownloads {
		intent.Verdict = downloadLimit(d, fmt.Errorf("a session may download at most %d files", maxDownloads))
		s.blockDownload(d, intent)
		return
	}
	all.mu.Lock()
	all.all = append(all.all, d)
	all.mu.Unlock()
	governed := slices.ContainsFunc(d.Pages, s.Policy.Governs) || d.frame != nil && s.Policy.Shadows() != nil
	var shadow []policy.Verdict
	if intent.Verdict = s.Policy.Download(d.Download); intent.Verdict.Allowed && governed {
		shadow = s.judgePage(d, &intent)
	}
	if s.passDownload(d, intent, shadow) {
		all.begun++
		s.tellOfDownload(d, "downloadWillBegin", cdp.Object{"frameId": d.frameID(), "url": d.URL, "suggestedFilename": d.Name})
	}
}

// judgePage applies the pre-conditions of the page that started a download, and returns the blocks of shadow policies.
func (s *session) judgePage(d *download, intent *evidence.Intent) (shadow []policy.Verdict) {
	a := &action{passive: true}
	verdict := s.judge(d.frame, a)
	if a.sight != nil {
		intent.State, shadow = s.state(a.sight), s.shadowAction(a)
	} else if d.frame.Gone() {
		// Sites download through frames and popups that they then remove. A rule that needs the page fails.
		var seen policy.Observation
		for _, url := range slices.Backward(d.Pages) {
			seen.Documents = append(seen.Documents, policy.Document{URL: url})
		}
		verdict = a.inquiry.before(s.Policy, nil, seen, s.remembered())
	}
	intent.Verdict = verdict.Undeferred()
	return shadow
}

func (s *session) continueDownload(e downloadReport) {
	d := s.findDownload(e.GUID)
	switch {
	case d == nil || d.state == downloadBlocked:
		// It may have ended before it could be cancelled.
		s.downloads.folder.Delete(e.GUID)
	case d.state != downloading:
	case e.State == "canceled":
		s.changeDownload(func() { d.state = downloadCanceled })
		intent := d.intent("cancel", cdp.Object{})
		intent.Verdict = policy.Verdict{Allowed: true, Reason: "The download was cancelled or failed."}
		s.record(intent, false)
		s.tellOfProgress(d, "canceled", e)
	case e.State == "completed":
		s.endDownload(d, e)
	default:
		s.changeDownload(func() { d.Size = int64(max(e.Total, e.Received)) })
		if verdict := s.judgeDownload(d); verdict.Allowed {
			s.tellOfProgress(d, "inProgress", e)
		} else {
			intent := d.intent("progress", cdp.Object{"size": d.Size})
			intent.Verdict = verdict
			s.blockDownload(d, intent)
			s.tellOfProgress(d, "canceled", e)
		}
	}
}

func (s *session) endDownload(d *download, e downloadReport) {
	s.changeDownload(func() { d.state = downloadChecking })
	file, err := s.downloads.folder.Inspect(d.guid, d.Name)
	if err != nil {
		s.fail("a download could not be read", err)
		return
	}
	s.changeDownload(func() { d.Content = file.Content })
	verdict, entry := s.judgeDownload(d), cdp.Object{}
	urls := append([]string{d.URL}, d.Pages...)
	if verdict.Rule == ruleDownloadLimit {
		// The limits protect the evidence's disk too.
		urls = nil
	}
	if !s.describeFile(entry, file, urls) {
		return
	}
	intent := d.intent("complete", entry)
	intent.Verdict = verdict
	if s.passDownload(d, intent, nil) {
		s.changeDownload(func() { d.state, d.file = downloadComplete, file })
		s.tellOfProgress(d, "completed", e)
	} else {
		s.tellOfProgress(d, "canceled", e)
	}
}

func (s *session) judgeDownload(d *download) policy.Verdict {
	var used int64
	for _, other := range s.downloads.all {
		if other != d && (other.state == downloading || other.state == downloadComplete) {
			used += other.Size
		}
	}
	limits := files.Limits{File: int64(s.Settings.DownloadMaxFileBytes), Session: int64(s.Settings.DownloadMaxSessionBytes)}
	if err := limits.CheckDownload(d.Size, used); err != nil {
		return downloadLimit(d, err)
	}
	return s.Policy.Download(d.Download)
}

const ruleDownloadLimit = "download_limit"

func downloadLimit(d *download, why error) policy.Verdict {
	return policy.Block(ruleDownloadLimit, fmt.Sprintf("Blocked the download of %s because %v", d.Name, why))
}

// passDownload records a verdict on a download, and reports whether the download goes on.
func (s *session) passDownload(d *download, intent evidence.Intent, shadow []policy.Verdict) bool {
	if !intent.Verdict.Allowed {
		s.blockDownload(d, intent)
		return false
	}
	for _, trial := range s.Policy.Shadows() {
		if v := trial.Download(d.Download); !v.Allowed && !d.shadowed {
			shadow = append(shadow, v)
		}
	}
	intent.Verdict, d.shadowed = intent.Verdict.WithShadow(shadow), shadow != nil
	_, ok := s.record(intent, true)
	return ok
}

func (s *session) blockDownload(d *download, intent evidence.Intent) {
	s.browser.Send("Browser.cancelDownload", cdp.Object{"guid": d.guid})
	s.downloads.folder.Delete(d.guid)
	// The click that started it was carried out, so no command fails for it.
	s.stop(block{Intent: intent, frame: d.frame, answered: true})
	s.changeDownload(func() { d.state, d.verdict = downloadBlocked, intent.Verdict })
}

func (s *session) changeDownload(change func()) {
	s.downloads.mu.Lock()
	defer s.downloads.mu.Unlock()
	change()
}

func (s *session) findDownload(guid string) *download {
	s.downloads.mu.Lock()
	defer s.downloads.mu.Unlock()
	for _, d := range slices.Backward(s.downloads.all) {
		if d.guid == guid {
			return d
		}
	}
	return nil
}

func (d *download) intent(phase string, params cdp.Object) evidence.Intent {
	params["phase"], params["state"], params["guid"] = phase, d.state, d.guid
	params["suggested_filename"], params["url"], params["download_count"], params["pages"] = d.Name, d.URL, d.Number, d.Pages
	intent := evidence.Intent{Method: "Statelock.download", Kind: evidence.KindDownload, Params: cdp.Encode(params)}
	if d.frame != nil {
		intent.State = &evidence.State{URL: d.Pages[len(d.Pages)-1], TargetID: d.frame.Tab.ID}
	}
	return intent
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
