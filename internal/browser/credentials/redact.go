package credentials

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Redacted is what the agent gets in place of a credential.
const Redacted = "[REDACTED]"

const redacted = `"` + Redacted + `"`

// secretHeader leaves out other tokens, such as those by which an API pages its results.
var secretHeader = regexp.MustCompile(`(?i)^\s*(set-)?cookie\s*$|[cx]srf|(authorization|api[-_]?key|` +
	`(auth|access|refresh|session|security|private|verification|\bid)[-_]?token)\s*$`)

// secretWords has a word of every name that matches. Most headers have none, and the search would cost more than the rest of their event.
var secretWords = []string{"cookie", "srf", "authorization", "key", "token"}

func isSecret(header []byte) bool {
	name := strings.ToLower(string(header))
	return slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(name, word) }) && secretHeader.MatchString(name)
}

// An edit replaces in[from:to].
type edit struct {
	from, to int
	with     string
}

// A scanner reads one message and notes the edits that it needs.
type scanner struct {
	dec   jsontext.Decoder
	buf   bytes.Buffer
	in    []byte
	edits []edit // in the order of the input
	err   error  // the first fault, after which nothing more is read
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// redact goes by the names of members, at any depth: the protocol uses the same few
// wherever it has headers or cookies.
func redact(in jsontext.Value) jsontext.Value {
	s := scanners.Get().(*scanner)
	defer func() {
		s.in, s.buf, s.edits, s.err = nil, bytes.Buffer{}, s.edits[:0], nil
		s.dec.Reset(&s.buf)
		scanners.Put(s)
	}()
	// The decoder reads a bytes.Buffer in place. Every member is looked at, so a repeated name hides nothing.
	s.in, s.buf = in, *bytes.NewBuffer(in[:len(in):len(in)])
	s.dec.Reset(&s.buf, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if s.dec.PeekKind() != '{' {
		return nothing()
	}
	s.value()
	if _, err := s.dec.ReadToken(); s.err != nil || !errors.Is(err, io.EOF) {
		return nothing()
	}
	if len(s.edits) == 0 {
		return in
	}
	out, at := make([]byte, 0, len(in)+len(s.edits)*len(redacted)), 0
	for _, e := range s.edits {
		out, at = append(append(out, in[at:e.from]...), e.with...), e.to
	}
	return append(out, in[at:]...)
}

func (s *scanner) value() {
	switch s.dec.PeekKind() {
	case '{':
		s.object()
	case '[':
		for s.token(); s.more(']'); {
			s.value()
		}
	default:
		s.skip()
	}
}

func (s *scanner) object() {
	kept := false // whether a member stays before this one
	s.token()
	for start := s.offset(); s.more('}'); start = s.offset() {
		switch string(s.text()) {
		case "headersText", "requestHeadersText", "rawCookieLine":
			// The member goes with the comma before it or, if it comes first, the one after.
			_, end := s.skip()
			if rest := bytes.TrimLeft(s.in[end:], " \t\r\n"); !kept && len(rest) > 0 && rest[0] == ',' {
				end = len(s.in) - len(rest) + 1
			}
			if n := len(s.edits); n > 0 {
				start = max(start, s.edits[n-1].to)
			}
			if s.err == nil {
				s.edits = append(s.edits, edit{start, end, ""})
			}
			continue
		case "headers", "requestHeaders", "responseHeaders", "mismatchedHeaders":
			s.headers()
		case "associatedCookies", "blockedCookies", "exemptedCookies":
			s.replace(`[]`)
		case "cookieLine", "signatureBase": // The second quotes the headers that a signature covers.
			s.replace(redacted)
		default:
			s.value()
		}
		kept = true
	}
}

// headers reads an object of headers, or a list of objects that hold one each.
func (s *scanner) headers() {
	switch s.dec.PeekKind() {
	case '{':
		for s.token(); s.more('}'); {
			if isSecret(s.text()) {
				s.replace(redacted)
			} else {
				s.skip()
			}
		}
	case '[':
		for s.token(); s.more(']'); {
			s.headerEntry()
		}
	case 'n':
		s.skip()
	default:
		s.replace(redacted)
	}
}

// headerEntry redacts all but the name, which may come last, unless that is harmless.
func (s *scanner) headerEntry() {
	if s.dec.PeekKind() != '{' {
		s.replace(redacted)
		return
	}
	before, named, secret := len(s.edits), false, false
	for s.token(); s.more('}'); {
		if key := string(s.text()); (key == "name" || key == "headerName") && s.dec.PeekKind() == '"' {
			named, secret = true, isSecret(s.text()) || secret
		} else {
			s.replace(redacted)
		}
	}
	if named && !secret {
		s.edits = s.edits[:before]
	}
}

// more reports whether the open object or array goes on, and closes it if not.
func (s *scanner) more(end jsontext.Kind) bool {
	if s.err == nil && s.dec.PeekKind() == end {
		s.token()
		return false
	}
	return s.err == nil
}

func (s *scanner) token() {
	if s.err == nil {
		_, s.err = s.dec.ReadToken()
	}
}

// skip reads a value and returns where it is.
func (s *scanner) skip() (from, to int) {
	var value jsontext.Value
	if s.err == nil {
		value, s.err = s.dec.ReadValue()
	}
	return s.offset() - len(value), s.offset()
}

// text reads a string.
func (s *scanner) text() []byte {
	from, to := s.skip()
	if s.err != nil {
		return nil
	}
	quoted := s.in[from:to]
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // Its one error is for invalid UTF-8, which it replaces.
	return text
}

func (s *scanner) replace(with string) {
	from, to := s.skip()
	s.edits = append(s.edits, edit{from, to, with})
}

func (s *scanner) offset() int { return int(s.dec.InputOffset()) }
