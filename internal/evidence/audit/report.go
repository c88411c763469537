package audit

import (
	"bytes"
	_ "embed" // For the template.
	"encoding/base64"
	"fmt"
	"html/template"
	"image"
	_ "image/jpeg" // Statelock's screenshots.
	_ "image/png"  // Those of statelock-ai.
	"io"
	"io/fs"
	"regexp"
	"time"

	"github.com/statelock/statelock/internal/evidence/verify"
)

//go:embed report.html
var reportSource string

var invisible = regexp.MustCompile(`[\x{061c}\x{200b}\x{200e}\x{200f}\x{202a}-\x{202e}\x{2060}\x{2066}-\x{2069}\x{feff}]`)

// spellOut names the characters by which a page could make "100" read "001".
func spellOut(text string) string {
	return invisible.ReplaceAllStringFunc(text, func(c string) string { return fmt.Sprintf("<%U>", []rune(c)[0]) })
}

var report = template.Must(template.New("").Funcs(template.FuncMap{
	"when": func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
	"next": func(n int) int { return n + 1 },
	"text": func(v any) string { return spellOut(fmt.Sprint(v)) },
}).Parse(reportSource))

// A figure is a screenshot within the report.
type figure struct {
	Caption string
	Source  template.URL
	// Outline is in hundredths of the picture.
	Outline *Box
}

// Figures returns a step's screenshots for the report.
func (s *Session) Figures(step *Step) (figures []figure) {
	for _, shot := range [][2]string{{"before", "Before"}, {"review", "As the reviewer saw it"}, {"after", "After"}} {
		data, err := fs.ReadFile(s.dir, step.Screenshots[shot[0]])
		size, format, unknown := image.DecodeConfig(bytes.NewReader(data))
		if err != nil || unknown != nil {
			continue
		}
		f := figure{Caption: shot[1], Source: template.URL("data:image/" + format + ";base64," + base64.StdEncoding.EncodeToString(data))}
		if shot[0] == "before" && step.ScreenshotAge > 0 {
			f.Caption = fmt.Sprintf("%d ms before", step.ScreenshotAge)
		}
		if box, w, h := step.Outline, float64(size.Width)/100, float64(size.Height)/100; box != nil && shot[0] != "after" {
			f.Outline = &Box{box.X / w, box.Y / h, box.Width / w, box.Height / h}
		}
		figures = append(figures, f)
	}
	return figures
}

// WriteReport writes one HTML page, which runs no script and needs no other file.
func (f *Folder) WriteReport(w io.Writer, ids []string, checked *verify.Report) error {
	type row struct {
		Summary
		Evidence verify.Session
	}
	results := map[string]verify.Session{}
	for _, s := range checked.Sessions {
		results[s.ID] = s
	}
	rows, listings := make([]row, len(ids)), make([]listing, len(ids))
	for i, id := range ids {
		var err error
		if listings[i], err = f.find("", id); err != nil {
			return err
		}
		rows[i] = row{f.read(listings[i]).Summary, results[id]}
	}
	err := report.ExecuteTemplate(w, "top", map[string]any{"At": time.Now(), "Rows": rows, "Checked": checked})
	for i := 0; i < len(ids) && err == nil; i++ {
		s := f.read(listings[i])
		s.Page(0, s.Steps)
		err = report.ExecuteTemplate(w, "session", s)
	}
	return err
}
