package params

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/scope"
)

// A Named is a parameter as an operation lists it.
type Named struct {
	Source Source
	// Name is as it was sent, and Path has a[b][c] as a.b.c.
	Name, Path string
	Value      string
	// Plain is set if it has a value, and Empty if it is a JSON object or array that holds nothing.
	Plain, Empty bool
	// Doubtful is set if it may be a piece of another value.
	Doubtful bool
}

var bracketed = regexp.MustCompile(`^[^\[\]]+(\[[^\[\]]*\])+$`)

// PathOf writes a[b][c] as a.b.c. A name with stray brackets stays as it is, since servers differ on it.
func PathOf(name string) string {
	if !strings.Contains(name, "[") || !bracketed.MatchString(name) {
		return name
	}
	return strings.NewReplacer("]", "", "[", ".").Replace(name)
}

func (p *Param) named() Named {
	n := Named{Source: p.source, Name: p.name, Path: p.name, Value: p.Value, Plain: p.unusable == nil, Doubtful: p.fragment}
	if p.source == Query || p.source == Form {
		n.Path = PathOf(p.name)
	}
	return n
}

var errOpaque = errors.New("the request's body is no form and no JSON")

// Names lists every parameter that some server would see. Of JSON it has the values that hold
// no others. The error says why the body may hold more.
func (r *Request) Names() (all []Named, err error) {
	r.parse()
	inBody := false
	for i := range r.params {
		p := &r.params[i]
		n := p.named()
		inBody = inBody || p.source != Query
		if n.Empty = errors.Is(p.unusable, errNotScalar); n.Empty {
			if next := r.params[i+1:]; p.name == "" || len(next) > 0 && next[0].source == p.source && strings.HasPrefix(next[0].name, p.name+".") {
				continue
			}
		}
		// What is left of JSON that is read as a form names nothing.
		if !p.shadow || !strings.ContainsAny(p.name, `{"`) {
			all = append(all, n)
		}
	}
	if err = r.bodyErr; err == nil && !inBody && len(r.body) > 0 {
		err = errOpaque
	}
	return all, err
}

// QueryInDoubt reports whether the query has more parameters than are read.
func (r *Request) QueryInDoubt() bool {
	_, err := urlEncoded(Query, r.query)
	return err != nil
}

// Like lists the parameters, in any part of the request, that a server might take for name or merge into it.
func (r *Request) Like(name string) (all []Named) {
	r.parse()
	want := strings.TrimLeft(alike(name), "/")
	for i := range r.params {
		if p := &r.params[i]; p.source != GraphQL && confusable(p.name, want) {
			all = append(all, p.named())
		}
	}
	return all
}

// Cookies lists those that PHP's $_REQUEST may prefer to a parameter. Their values must not be kept.
func (r *Request) Cookies(name string) (all []Named) {
	for _, p := range r.cookiesLike(name) {
		all = append(all, Named{Source: "cookie", Name: name, Value: p.Value, Plain: p.unusable == nil, Doubtful: true})
	}
	return all
}

// Sites put these on links that change things.
var forgeryToken = regexp.MustCompile(`(?i)csrf|xsrf|nonce$|^sesskey$|^sectok$|^(_|atl_|form_?|authenticity_|__RequestVerification)token$|^form_?key$`)

// ForgeryToken returns the name of an anti-forgery token in the query, or "".
func (r *Request) ForgeryToken() string {
	r.parse()
	if i := slices.IndexFunc(r.params, func(p Param) bool {
		return p.source == Query && forgeryToken.MatchString(strings.TrimRight(alike(p.name), "/"))
	}); i >= 0 {
		return r.params[i].name
	}
	return ""
}

// Recorded returns a reader of a request of which the URL, the names of the body's parameters and
// some of their values were kept. Each name is one such as form.amount.
func Recorded(url string, names []string, values map[string]string) *Request {
	r := New(url, nil, nil, false)
	r.parse()
	for _, name := range names {
		if source, rest, _ := strings.Cut(name, "."); Source(source) != Query {
			r.params = append(r.params, Param{source: Source(source), name: rest, Value: values["request."+name]})
		}
	}
	return r
}

var (
	assetSuffix = regexp.MustCompile(`(?i)^[^;%]*\.(css|m?js|map|woff2?|ttf|otf|eot|png|jpe?g|gif|svg|webp|avif|ico|bmp)$`)
	// In /delete.php/logo.png it is the script that runs.
	scriptFolder = regexp.MustCompile(`(?i)\.(php\d?|aspx?|ashx|jsp|cgi|pl|py|do|action)/`)
	versionQuery = regexp.MustCompile(`(?i)^((v|ver|version|rev)=[\w.+~%-]*|[\da-f.]*\d[\da-f.]*)?$`)
)

// NamesAsset reports whether the URL is of a style, a script, a font or a picture, with no query but a version.
func (r *Request) NamesAsset(u scope.URL) bool {
	path := strings.ReplaceAll(strings.TrimPrefix(u.Address(), u.Origin()), "%20", " ")
	return assetSuffix.MatchString(path) && !scriptFolder.MatchString(path) && versionQuery.MatchString(r.query)
}
