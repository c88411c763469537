package network

import (
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/files"
)

func TestABodyIsReadWithoutItsFilesFromDisk(t *testing.T) {
	uploads, err := files.NewUploads(t.TempDir(), files.Limits{File: 1 << 20, Session: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	const fresh, held = "----WebKitFormBoundaryFresh", "----WebKitFormBoundaryHeld"
	// The boundary lies across two of the pieces in which the file is read.
	if _, err := uploads.Take(files.Buffer{Name: "a.har", Data: []byte(strings.Repeat("x", 64<<10-10) + held)}); err != nil {
		t.Fatal(err)
	}
	m := &Monitor{Params: Params{InUploads: uploads.MayHold}}
	const (
		text = "--B\r\nContent-Disposition: form-data; name=\"amount\"\r\n\r\n"
		file = "--B\r\nContent-Disposition: form-data; name=\"scan\"; filename=\"a.har\"\r\n\r\n"
		end  = "\r\n--B--\r\n"
	)
	// A bar stands for an entry without bytes.
	for name, c := range map[string]struct {
		boundary, body string
		readable       bool
	}{
		"files around a text":     {fresh, file + "|\r\n" + text + "5\r\n" + file + "|" + end, true},
		"an upload's boundary":    {held, file + "|" + end, false},
		"not Chromium's boundary": {"chosen", file + "|" + end, false},
		"a gap in a text":         {fresh, text + "|" + end, false},
		"a gap in a header":       {fresh, strings.Replace(file, "scan", "sc|an", 1) + end, false},
		"a gap within a file":     {fresh, file + "|-" + end, false},
		"a gap after the end":     {fresh, file + end + "|", false},
		"a file without a name":   {fresh, strings.Replace(file, "a.har", "", 1) + "|" + end, false},
		"nothing but a gap":       {fresh, "|", false},
	} {
		var entries []cdp.Object
		for piece := range strings.SplitSeq(strings.ReplaceAll(c.body, "--B", "--"+c.boundary), "|") {
			entries = append(entries, cdp.Object{}, cdp.Object{"bytes": []byte(piece)})
		}
		var r request
		if err := cdp.Decode(cdp.Encode(cdp.Object{"request": cdp.Object{
			"headers": cdp.Object{"Content-Type": "multipart/form-data; boundary=" + c.boundary}, "hasPostData": true, "postDataEntries": entries[1:],
		}}), &r); err != nil {
			t.Fatal(err)
		}
		if got := m.forRules(&r); got.BodyUnreadable == c.readable || got.WithoutFiles != c.readable {
			t.Errorf("%s: unreadable %v, without files %v", name, got.BodyUnreadable, got.WithoutFiles)
		}
	}
}
