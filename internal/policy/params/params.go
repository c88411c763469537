// Package params reads the parameters of an HTTP request, and refuses any that
// a server might read differently.
package params

import (
	"errors"
	"fmt"
	"mime"
	"regexp"
	"slices"
	"strings"
)

// A Source is the part of a request that holds a parameter.
type Source string

// The sources, spelled as policies name them.
const (
	Query Source = "query"
	Form  Source = "form"
	JSON  Source = "json"
)

// A Param is one parameter. The name of a JSON value is its dotted path.
type Param struct {
	Value string
	// Number is set for a JSON number, which no locale applies to.
	Number bool

	source Source
	name   string
	// unusable says why the parameter has no single value.
	unusable error
	// shadow is set for a parameter that only some servers would see.
	shadow bool
	// fragment is set when it may be a piece of another value, which redaction would not know.
	fragment bool
	// file is set for a file part, whose unusable is set too.
	file *File
}

// A Request reads its body once, and only when asked. It is not safe for
// concurrent use.
type Request struct {
	address    string
	query      string
	headers    map[string]string
	body       []byte
	unreadable bool

	// graphQL is what a call's document says, as JSON.
	graphQL []byte

	parsed bool
	params []Param
	// bodyErr says why the parameters of the body are not all in params.
	bodyErr error
	// mayOverride is set when a body at fault could hold a method override.
	mayOverride bool
	// mislabelled is set when the body looks like JSON but was not read as that, which many servers do whatever its type.
	mislabelled bool
	// controllers caches the words of the path that mayWrap goes by.
	controllers []string
}

// New returns a reader of one request. Unreadable means that it has a body
// other than the one given.
func New(url string, headers map[string]string, body []byte, unreadable bool) *Request {
	url, _, _ = strings.Cut(url, "#")
	address, query, _ := strings.Cut(url, "?")
	return &Request{address: address, query: query, headers: headers, body: body, unreadable: unreadable}
}

// header returns the values of a header. Gateways take _ and - for the same.
func (r *Request) header(name string) []string {
	var values []string
	for key, value := range r.headers {
		if strings.EqualFold(strings.ReplaceAll(key, "_", "-"), name) {
			values = append(values, value)
		}
	}
	return values
}

func (r *Request) parse() {
	if r.parsed {
		return
	}
	r.parsed = true
	var err error
	if r.params, err = urlEncoded(Query, r.query); err != nil {
		r.bodyErr, r.mayOverride = err, true
	} else if r.unreadable || len(r.body) > 0 {
		r.parseBody()
	}
}

// MaxBodyBytes is the size of the largest body that is read.
const MaxBodyBytes = 32 << 20

const maxParams = 200_000

var errTooMany = errors.New("the request has too many parameters")

func (r *Request) parseBody() {
	contentType := strings.Join(r.header("Content-Type"), ",")
	media, options, err := mime.ParseMediaType(contentType)
	if contentType == "" {
		media, err = "", nil
	}
	isJSON := strings.HasSuffix(media, "/json") || strings.HasSuffix(media, "+json") || jsonHint.MatchString(contentType) && looksLikeJSON(r.body)
	isForm := media == "application/x-www-form-urlencoded"
	isMultipart := strings.HasPrefix(media, "multipart/")
	// fetch() labels a string body text/plain, and many servers read JSON from it.
	untyped := media == "" || media == "text/plain"
	encoding := strings.Join(r.header("Content-Encoding"), ",")

	var found []Param
	r.mayOverride = isJSON || isForm || isMultipart || media == "" || err != nil
	switch {
	case err != nil:
		err = errors.New("the request's Content-Type is malformed")
	case r.unreadable || len(r.body) > MaxBodyBytes:
		err = errors.New("the request's body could not be read")
	case encoding != "" && !strings.EqualFold(encoding, "identity"):
		err = errors.New("the request's body is compressed")
	case !asciiCompatible(options["charset"]):
		err = errors.New("the request's body is not in UTF-8")
	case isForm:
		found, err = formBody(r.body)
	case isMultipart:
		found, err = multipartForm(contentType, r.body)
	case isJSON || (untyped && looksLikeJSON(r.body)):
		found, err = jsonValues(r.body)
		r.mayOverride = mentionsOverride(r.body)
		if err == nil && media == "" && slices.Contains(r.body, '&') {
			found, err = formBody(r.body)
		}
	case media == "":
		// Rack reads a body without a type as a form, even if it is JSON.
		found, err = formBody(r.body)
		for i := range found {
			found[i].shadow = true
		}
	}
	r.mislabelled = looksLikeJSON(r.body) && !slices.ContainsFunc(found, func(p Param) bool { return p.source == JSON })
	if r.mislabelled && err == nil && isJSON && mentionsOverride(r.body) {
		err = errJSON
	}
	r.params, r.bodyErr = append(r.params, found...), err
}

// Rails reads text/x-json as JSON, and Laravel any type with /json in it.
var jsonHint = regexp.MustCompile(`(?i)[/+](x-)?json`)

func asciiCompatible(charset string) bool {
	switch strings.ToLower(charset) {
	case "", "utf-8", "utf8", "us-ascii", "iso-8859-1", "iso-8859-15", "windows-1252":
		return true
	default:
		return false
	}
}

// alike spells a name so that any two which some server confuses are the same:
// ASP.NET and Go ignore case, PHP turns dots and spaces into _, and many read
// a[b] and a.b alike. Each level ends with a slash.
func alike(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	// Some parsers skip a byte order mark, or a question mark, at the start.
	name = strings.TrimSpace(strings.TrimLeft(name, "\ufeff?"))
	return separators.Replace(strings.ToLower(strings.ToUpper(name))) + "/"
}

var separators = strings.NewReplacer("]", "", "[", "/", ".", "/")

// confusable reports whether a server might take name for the wanted one, or
// merge it into that, as it does amount[] into amount.
func confusable(name, want string) bool {
	levels := strings.TrimLeft(alike(name), "/")
	switch {
	case strings.HasPrefix(levels, want), len(levels) == len(want) && underscores.Replace(levels) == underscores.Replace(want):
		return true
	case !strings.ContainsAny(name, "[]("):
		return false
	case phpName(name) != name && strings.HasPrefix(alike(phpName(name)), want),
		strings.Contains(name, "(") && strings.HasPrefix(alike(multiparameter.ReplaceAllString(name, "$1")), want):
		return true
	case strings.ContainsAny(name, "[]") && !nested.MatchString(name):
		// No two servers read stray brackets alike, but all keep what comes before them.
		root := strings.TrimLeft(name, "[] ")
		root = root[:strings.IndexAny(root+"[", "[]")]
		return root != "" && strings.HasPrefix(want, alike(root))
	}
	// lines[][sum] may land at any index.
	list, item, appends := strings.Cut(levels, "//")
	index, wanted, _ := strings.Cut(strings.TrimPrefix(want, list+"/"), "/")
	return appends && strings.HasPrefix(want, list+"/") && index != "" && strings.Trim(index, "0123456789") == "" &&
		(strings.HasPrefix(item, wanted) || strings.HasPrefix(wanted, item))
}

var (
	underscores = strings.NewReplacer("/", "_", " ", "_")
	nested      = regexp.MustCompile(`^[^\[\]]*(\[[^\[\]]*\](\.[^\[\]]+)?)*$`)
	// Rails makes one value of due(1i), due(2i) and due(3i).
	multiparameter = regexp.MustCompile(`\(\d+[a-z]?\)(\]?)$`)
	phpUnderscores = strings.NewReplacer(".", "_", " ", "_", "[", "_")
)

// phpName returns the name under which PHP files a parameter.
func phpName(name string) string {
	name = strings.TrimLeft(name, " ")
	root := len(name)
	if open := strings.IndexByte(name, '['); open >= 0 && strings.Contains(name[open:], "]") {
		root = open
	}
	return phpUnderscores.Replace(name[:root]) + name[root:]
}

// Get returns one parameter, or nil if it is absent. Servers disagree on which
// of two values counts, and many merge the query with the body, so a name that
// is given twice anywhere in the request is an error. A file has no value, but
// NAME.filename and NAME.type.
func (r *Request) Get(source Source, name string) (*Param, error) {
	if r.parse(); r.bodyErr != nil {
		return nil, r.bodyErr
	} else if source == JSON && r.mislabelled {
		return nil, errors.New("the request's body looks like JSON, but is malformed, repeats a key or has another Content-Type")
	}
	input, member, ofFile := r.fileField(name)
	if ofFile = ofFile && source == Form; ofFile {
		name = input
	}
	found, err := r.only(source, name)
	switch {
	case err != nil:
		return nil, err
	case found != nil && found.file != nil && ofFile:
		return found.file.member(member)
	case found != nil && found.unusable != nil:
		return nil, found.unusable
	}
	if err := r.rival(source, name, found); err != nil {
		return nil, err
	}
	return found, nil
}

// only returns the parameter with a name, unless a server may take another for it.
func (r *Request) only(source Source, name string) (*Param, error) {
	var found *Param
	alias := false
	count, want, parents := 0, strings.TrimLeft(alike(name), "/"), map[string]int{}
	for i, p := range r.params {
		if p.source == source && p.name == name && !p.shadow {
			found = &r.params[i]
		}
		if confusable(p.name, want) {
			count++
			alias = alias || p.source == source
		}
		// A second "payment" may replace the one that holds payment.amount.
		if above := alike(p.name); p.name != "" && len(above) < len(want) && strings.HasPrefix(want, above) {
			if parents[above]++; parents[above] > 1 || !errors.Is(p.unusable, errNotScalar) {
				count++
			}
		}
	}
	switch {
	case found == nil && alias:
		// A rule may rely on its absence.
		return nil, errors.New("the request gives it under a spelling that a server may take for it")
	case found == nil:
		return nil, nil
	case count > 1 && !errors.Is(found.unusable, errNotScalar):
		return nil, errors.New("the request gives it more than once")
	default:
		return found, nil
	}
}

// MethodOverrides returns every method that the request asks a server to use in
// place of its own. The error says why there may be more.
func (r *Request) MethodOverrides() ([]string, error) {
	var methods []string
	for _, name := range []string{"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"} {
		for _, value := range r.header(name) {
			methods = append(methods, strings.FieldsFunc(value, func(c rune) bool { return c == ',' || c == '\n' })...)
		}
	}
	r.parse()
	var err error
	if r.mayOverride {
		err = r.bodyErr
	}
	for _, p := range r.params {
		if name := alike(p.name); name == "/method/" || confusable(p.name, "_method/") {
			methods = append(methods, p.Value)
			if p.unusable != nil {
				err = fmt.Errorf("its _method is in doubt: %w", p.unusable)
			}
		}
	}
	for _, cookie := range r.cookiesLike("_method") {
		methods = append(methods, cookie.Value)
	}
	// In capitals, Ruby and JavaScript spell the ligature in poﬆ as POST.
	if slices.ContainsFunc(methods, func(method string) bool { return strings.ContainsFunc(method, func(c rune) bool { return c > '~' }) }) {
		err = errors.New("it names a method that is not in ASCII")
	}
	return methods, err
}
