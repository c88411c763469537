package policy

import (
	"fmt"

	"github.com/statelock/statelock/internal/policy/pattern"
)

// restrictDownloads holds when a download is of the allowed kinds, as far as it is known yet.
type restrictDownloads struct {
	Files        fileOptions `yaml:",inline"`
	URLPattern   string      `yaml:"url_pattern"`
	MaxDownloads *int        `yaml:"max_downloads"`

	url *pattern.Pattern
}

func (r *restrictDownloads) Prepare(s *Setup) {
	r.Files.prepare(s)
	r.url = s.filePattern("url_pattern", r.URLPattern)
	s.notNegative("max_downloads", r.MaxDownloads)
}

func (r *restrictDownloads) Check(in *Input) *Failure {
	d := in.scene.download
	if d == nil {
		return nil
	}
	fault := r.Files.fault(d.Content)
	switch {
	case fault != "":
	case r.url != nil && !r.url.Occurs(d.URL):
		fault = "its URL does not match url_pattern"
	case r.MaxDownloads != nil && d.Number > *r.MaxDownloads:
		fault = fmt.Sprintf("the session has reached max_downloads (%d)", *r.MaxDownloads)
	default:
		return nil
	}
	return &Failure{Reason: fmt.Sprintf("Blocked the download of %s because %s", d.Name, fault)}
}
