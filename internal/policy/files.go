package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gabriel-vasile/mimetype"

	"github.com/statelock/statelock/internal/policy/pattern"
	"github.com/statelock/statelock/internal/policy/scope"
)

// Content describes a file that is uploaded or downloaded.
type Content struct {
	Name string
	// Size counts the bytes that are known of so far.
	Size int64
	// ContentType is what the bytes show. It is empty until a download has ended.
	ContentType string
}

// An Upload is the files that an action gives to a page.
type Upload struct {
	Files []Content
	// Dragged is set when they are dragged, and not put into a file input.
	Dragged bool
}

// A Download is a file that the browser fetches.
type Download struct {
	Content
	URL string
	// Pages lists the URLs of the frame that started it, and of those around that. It is empty if they are not known.
	Pages []string
	// Number counts the session's downloads that were let begin, this one included.
	Number int
}

// Download applies restrict_downloads, at any stage of a download. A policy bears on what its
// pages start, and on files within its scope, which the agent could ask for from any page.
func (a *Agent) Download(d Download) Verdict {
	a = a.Latest()
	s := newScene(a, Observation{}, nil)
	s.download = &d
	for _, p := range a.policies {
		if !d.comesUnder(p) {
			continue
		}
		for _, c := range p.pre {
			if _, ok := c.rule.(*restrictDownloads); !ok {
				continue
			}
			if v, failure := c.check(&Input{scene: s}); failure != nil {
				return v
			}
		}
	}
	return Verdict{Allowed: true, Reason: "No policy rule blocked this download."}
}

func (d *Download) comesUnder(p *policy) bool {
	return len(d.Pages) == 0 || p.coversAny(d.Pages) || p.coversAny([]string{d.URL})
}

// KeepsFiles reports whether a file that passes through one of these URLs is stored with the evidence.
func (a *Agent) KeepsFiles(urls []string) bool {
	return slices.ContainsFunc(a.policies, func(p *policy) bool { return p.keepFiles && p.coversAny(urls) }) ||
		slices.ContainsFunc(a.shadows, func(trial *Agent) bool { return trial.KeepsFiles(urls) })
}

func (p *policy) coversAny(urls []string) bool {
	return slices.ContainsFunc(urls, func(url string) bool { return p.scope.Covers(scope.ParseURL(url)) })
}

// fileOptions holds what the rules on uploads and on downloads have in common.
type fileOptions struct {
	Extensions   []string `yaml:"extensions"`
	ContentTypes []string `yaml:"content_types"`
	NamePattern  string   `yaml:"name_pattern"`
	MaxBytes     *int     `yaml:"max_bytes"`

	name *pattern.Pattern
}

// plainText lists the types that bytes cannot tell apart: a table may have one column, and prose may have commas.
var plainText = []string{"text/plain", "text/csv", "text/tab-separated-values"}

func (o *fileOptions) prepare(s *Setup) {
	s.PreOnly()
	if t := s.condition.trigger; t.onInput() || t.request != nil {
		s.Errorf("", "%s takes no trigger: it applies to every file", s.condition.name)
	}
	for i, written := range o.Extensions {
		extension := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(written)), ".")
		if extension == "" || strings.ContainsAny(extension, `*/\, `) {
			s.Errorf("extensions", "%q is not one extension, such as .pdf", written)
		}
		o.Extensions[i] = "." + extension
	}
	for i, written := range o.ContentTypes {
		name := strings.ToLower(strings.TrimSpace(written))
		if known := mimetype.Lookup(name); known != nil {
			name, _, _ = strings.Cut(known.String(), ";")
		} else if !slices.Contains([]string{"audio/*", "font/*", "image/*", "text/*", "video/*"}, name) {
			s.Errorf("content_types", "%q is not a type that can be told from a file's bytes; write one such as application/pdf or image/*", written)
		}
		o.ContentTypes[i] = name
	}
	for option, list := range map[string][]string{"extensions": o.Extensions, "content_types": o.ContentTypes} {
		if list != nil && len(list) == 0 {
			s.Errorf(option, "%q needs at least one entry; leave it out to allow any", option)
		}
	}
	o.name = s.filePattern("name_pattern", o.NamePattern)
	s.notNegative("max_bytes", o.MaxBytes)
}

func (s *Setup) filePattern(option, expr string) *pattern.Pattern {
	if expr == "" {
		return nil
	}
	compiled, err := pattern.Compile(expr)
	if err != nil {
		s.Errorf(option, "%q is not a regular expression: %v", option, err)
	}
	return compiled
}

func (s *Setup) notNegative(option string, limit *int) {
	if limit != nil && *limit < 0 {
		s.Errorf(option, "%q must be 0 or more", option)
	}
}

// fault says what is wrong with a file, or returns "".
func (o *fileOptions) fault(file Content) string {
	endsIn := func(extension string) bool { return strings.HasSuffix(strings.ToLower(file.Name), extension) }
	isOfType := func(allowed string) bool {
		family, wild := strings.CutSuffix(allowed, "*")
		return allowed == file.ContentType || wild && strings.HasPrefix(file.ContentType, family) ||
			slices.Contains(plainText, allowed) && slices.Contains(plainText, file.ContentType)
	}
	switch {
	case o.Extensions != nil && !slices.ContainsFunc(o.Extensions, endsIn):
		return "its name does not end in " + strings.Join(o.Extensions, " or ")
	case o.name != nil && !o.name.Occurs(file.Name):
		return "its name does not match name_pattern"
	case o.MaxBytes != nil && file.Size > int64(*o.MaxBytes):
		return fmt.Sprintf("its %d bytes are more than max_bytes (%d)", file.Size, *o.MaxBytes)
	case o.ContentTypes != nil && file.ContentType != "" && !slices.ContainsFunc(o.ContentTypes, isOfType):
		return fmt.Sprintf("its content is %s, not %s", file.ContentType, strings.Join(o.ContentTypes, " or "))
	}
	return ""
}
