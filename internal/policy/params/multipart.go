package params

import (
	"bytes"
	"errors"
	"mime"
	"regexp"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/scope"
)

// A Part is one part of a multipart body.
type Part struct {
	Name string
	// File is nil for a text part.
	File    *File
	Content []byte
	// Encoded is set when servers may decode Content, or take a text for a file.
	Encoded bool

	// offset is where Content starts in the body.
	offset int
}

// A File is what a request says of a file in it. Both are empty for a file input with nothing chosen.
type File struct{ Name, Type string }

// File returns the file that a parameter is, or nil.
func (p *Param) File() *File { return p.file }

// maxPartHead is a little less than what Django reads of a part's headers before it drops the part.
const maxPartHead = 1000

// Servers' multipart parsers agree on little more than what browsers write, so only that is read.
var (
	errMultipart = errors.New("the request's multipart body is malformed")
	errBoundary  = errors.New("the request's Content-Type is malformed: it needs one plain boundary")

	multipartType = regexp.MustCompile(`^(?i:multipart/[a-z-]+(?:; ?charset=[\w-]+)?); ?boundary=` +
		`(?:([\w'+.-]{1,70})|"([\w'()+./:=?-]{1,70})")(?i:; ?charset=[\w-]+)?$`)
	// PHP takes single quotes for quotes, and a backslash escapes for some servers and not for others.
	disposition = regexp.MustCompile(`^(?i:form-data); ?name=(?:([\w.-]+)|"([^"\\]+)")(; ?filename=(?:([\w.-]+)|"((?:[^"]*[^"\\])?)"))?$`)
	// Rack 2 finds these anywhere in a part's headers, within quotes too.
	innerHeader = regexp.MustCompile(`(?i);\s*(file)?name\*?=|content-(disposition|type):`)
	partHeader  = regexp.MustCompile(`^(?i:content-(disposition|type|length|transfer-encoding)): ?([^\x00\r\n]*)$`)
)

// Boundary returns the boundary that a multipart Content-Type names.
func Boundary(contentType string) (string, error) {
	m := multipartType.FindStringSubmatch(contentType)
	if m == nil || strings.Count(strings.ToLower(contentType), "boundary=") > 1 {
		return "", errBoundary
	}
	return m[1] + m[2], nil
}

// Parts splits a multipart body, and refuses one that a server might split in another way.
func Parts(contentType string, body []byte) ([]Part, error) {
	boundary, err := Boundary(contentType)
	if err != nil {
		return nil, err
	}
	// Some servers find a boundary in the middle of a line, or after the last one.
	delimiter := []byte("--" + boundary)
	pieces := bytes.SplitN(body, delimiter, maxParams+3)
	if len(pieces) > maxParams+2 {
		return nil, errTooMany
	}
	if end := string(bytes.TrimSuffix(pieces[len(pieces)-1], crlf)); len(pieces[0]) > 0 || end != "--" {
		return nil, errMultipart
	}
	var parts []Part
	end := 0
	for _, piece := range pieces[1 : len(pieces)-1] {
		end += len(delimiter) + len(piece)
		inner, opened := bytes.CutPrefix(piece, crlf)
		inner, closed := bytes.CutSuffix(inner, crlf)
		head, content, headed := bytes.Cut(inner, []byte("\r\n\r\n"))
		if !opened || !closed || !headed || len(head) > maxPartHead {
			return nil, errMultipart
		}
		part, ok := readHead(string(head))
		if !ok {
			return nil, errMultipart
		}
		part.Content, part.offset = content, end-len(crlf)-len(content)
		parts = append(parts, part)
	}
	return parts, nil
}

var crlf = []byte("\r\n")

func readHead(head string) (part Part, ok bool) {
	headers := map[string]string{}
	for line := range strings.SplitSeq(head, "\r\n") {
		m := partHeader.FindStringSubmatch(line)
		if m == nil {
			return part, false
		}
		name := strings.ToLower(m[1])
		if _, twice := headers[name]; twice || name != "disposition" && innerHeader.MatchString(m[2]) {
			return part, false
		}
		headers[name] = m[2]
	}
	m := disposition.FindStringSubmatch(headers["disposition"])
	if m == nil || innerHeader.MatchString(m[2]) || innerHeader.MatchString(m[5]) {
		return part, false
	}
	part.Name = m[1] + m[2]
	_, part.Encoded = headers["transfer-encoding"]
	if m[3] != "" {
		part.File = &File{Name: m[4] + m[5], Type: headers["type"]}
	} else if label, labelled := headers["type"]; labelled {
		media, options, err := mime.ParseMediaType(label)
		part.Encoded = part.Encoded || err != nil || media == "application/octet-stream" || !asciiCompatible(options["charset"])
	}
	return part, true
}

// LacksOnlyFiles reports whether a multipart body lacks nothing but what its files hold.
// Gaps lists the offsets at which bytes are missing.
func LacksOnlyFiles(contentType string, body []byte, gaps []int) bool {
	parts, _ := Parts(contentType, body) // There are none if it is malformed.
	files := map[int]bool{}
	for _, part := range parts {
		files[part.offset] = part.File != nil && part.File.Name != "" && len(part.Content) == 0
	}
	return !slices.ContainsFunc(gaps, func(gap int) bool { return !files[gap] })
}

var errFile = errors.New("it is a file; read its .filename or .type")

func multipartForm(contentType string, body []byte) ([]Param, error) {
	parts, err := Parts(contentType, body)
	found := make([]Param, len(parts))
	for i, part := range parts {
		// Rack alone reads multipart/mixed and multipart/related as forms.
		p := Param{source: Form, name: part.Name, file: part.File, shadow: !strings.HasPrefix(strings.ToLower(contentType), "multipart/form-data;")}
		switch {
		case part.File != nil:
			p.unusable = errFile
			if part.File.Name == "" && len(part.Content) == 0 {
				p.file = &File{}
			}
		case part.Encoded:
			p.unusable = errors.New("its part of the body is encoded")
		default:
			p.Value = string(part.Content)
			p.unusable = doubt(p.Value, i)
		}
		found[i] = p
	}
	return found, err
}

// fileField splits a name such as scan.filename, if the request has a file that a server may take for scan.
func (r *Request) fileField(name string) (input, member string, ok bool) {
	dot := strings.LastIndexByte(name, '.')
	if input, member = name[:max(dot, 0)], name[dot+1:]; member != "filename" && member != "type" {
		return "", "", false
	}
	want := strings.TrimLeft(alike(input), "/")
	return input, member, slices.ContainsFunc(r.params, func(p Param) bool {
		// Beside a file scan.file, scan.type is an ordinary text.
		below, _ := strings.CutPrefix(alike(p.name), want)
		return p.file != nil && confusable(p.name, want) && (below == alike(p.name) || strings.Trim(below, "/0123456789") == "")
	})
}

var harmlessEscapes = strings.NewReplacer("%20", "", "%22", "")

// member returns the file's "filename" or "type", or nil if it has none.
func (f *File) member(name string) (*Param, error) {
	value := f.Type
	if name == "filename" {
		value = f.Name
		if rest := harmlessEscapes.Replace(value); strings.ContainsAny(rest, `/\`) || scope.Unescape(rest) != rest {
			return nil, errors.New("it holds a folder or an escape, which some servers remove")
		}
	}
	if value == "" {
		return nil, nil
	}
	return &Param{Value: value}, nil
}
