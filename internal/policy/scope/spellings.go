package scope

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// Spellings returns every path that some server may take the URL's path for. Each is in lower
// case and ends in a slash. Beside undoing escapes, that drops a format suffix, as Rails does
// with /pay.json, and a front script, as PHP's frameworks do with /index.php/pay.
// The caller must not change the result.
func (u URL) Spellings() []string { return u.spellings }

var (
	script      = regexp.MustCompile(`/[^/]*\.(php\d?|phtml|f?cgi|wsgi|pl|py|cfm|as[hp]x?)/`)
	indexScript = regexp.MustCompile(`^/(index|default)\.`)
	// padding is what Windows and some routers trim from a segment, and what C takes for its end.
	padding = regexp.MustCompile(`[.\s]+/|\x00[^/]*/`)
)

func spellings(readings []string) []string {
	all := slices.Clone(readings)
	add := func(paths ...string) {
		for _, p := range paths {
			if !slices.Contains(all, p) {
				all = append(all, p)
			}
		}
	}
	for _, p := range readings {
		if !strings.ContainsFunc(p, func(r rune) bool { return r == '.' || r <= ' ' }) {
			continue
		}
		forms := []string{p, padding.ReplaceAllString(p, "/")}
		if at := script.FindStringIndex(p); at != nil {
			// The script runs whatever follows it, and may route by that.
			if forms = append(forms, p[:at[1]]); at[1] < len(p) || indexScript.MatchString(p[at[0]:]) {
				forms = append(forms, withoutScript(p, at))
			}
		}
		for _, form := range forms {
			add(form)
			add(withoutSuffix(form)...)
		}
	}
	return all
}

func withoutScript(p string, at []int) string { return p[:at[0]] + p[at[1]-1:] }

// withoutSuffix cuts the last segment at its last dot and at its first.
func withoutSuffix(p string) []string {
	folder, name := path.Split(strings.TrimSuffix(p, "/"))
	var cut []string
	for _, dot := range []int{strings.LastIndexByte(name, '.'), strings.IndexByte(name, '.')} {
		if dot > 0 {
			cut = append(cut, folder+name[:dot]+"/")
		}
	}
	return slices.Compact(cut)
}

// OfRequests returns the scope as a request trigger means it. It covers every spelling of a URL,
// and its own path is only one spelling too: /index.php/pay.json covers /pay.
func (s Scope) OfRequests() Scope {
	if s.Everywhere() {
		return s
	}
	s.requests, s.loose = true, slices.Clone(s.loose)
	for _, written := range s.loose {
		texts := []string{written.text}
		if at := script.FindStringIndex(written.text); at != nil && at[1] < len(written.text) {
			texts = append(texts, withoutScript(written.text, at))
			s.loose = append(s.loose, newPattern(texts[1], s.Absolute(), false))
		}
		for _, p := range texts {
			// Without its origin, text such as example.com need not be a path.
			if _, rest, _ := strings.Cut(strings.Replace(p, "://", "", 1), "/"); rest == "" {
				continue
			}
			p = strings.TrimSuffix(p, "/") + "/"
			bare := withoutSuffix(p)
			if at := script.FindStringIndex(p); at != nil && s.Absolute() && indexScript.MatchString(p[at[0]:]) {
				bare = append(bare, withoutScript(p, at))
			}
			for _, text := range bare {
				// Without its suffix, *.json would be any name at all.
				if !strings.HasSuffix(text, "*/") {
					s.unsuffixed = append(s.unsuffixed, newPattern(text, s.Absolute(), true))
				}
			}
		}
	}
	return s
}

// CoversRead is Covers for a request that only reads. There a suffix picks what is read, so a
// scope on /invoices.csv leaves the page /invoices alone.
func (s Scope) CoversRead(u URL) bool {
	s.unsuffixed = nil
	return s.Covers(u)
}
