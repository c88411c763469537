package params

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"regexp"
	"strings"

	"github.com/statelock/statelock/internal/policy/scope"
)

func urlEncoded(source Source, encoded string) ([]Param, error) {
	var found []Param
	add := func(pair string, shadow bool) {
		if pair == "" {
			return
		}
		name, value, _ := strings.Cut(strings.ReplaceAll(pair, "+", " "), "=")
		found = append(found, Param{source: source, name: scope.Unescape(name), Value: scope.Unescape(value), shadow: shadow, fragment: shadow})
	}
	if strings.Count(encoded, "&")+strings.Count(encoded, ";") > maxParams {
		return nil, errTooMany
	}
	for pair := range strings.SplitSeq(encoded, "&") {
		add(pair, false)
		// Older servers also split at a semicolon.
		if head, tail, ok := strings.Cut(pair, ";"); ok {
			if confusable(found[len(found)-1].name, "_method/") {
				add(head, true)
			}
			for part := range strings.SplitSeq(tail, ";") {
				add(part, true)
			}
		}
	}
	return found, nil
}

// notAName matches text that starts otherwise than a form does, such as JSON or XML.
var notAName = regexp.MustCompile(`^[^=&]*[{"<\s]`)

// formBody reads a body that is labelled as a form, as jQuery and curl label any text.
func formBody(body []byte) ([]Param, error) {
	found, err := urlEncoded(Form, string(body))
	if err != nil || !notAName.Match(body) {
		return found, err
	}
	values, _ := jsonValues(body) // There are none unless it is JSON.
	for i := range found {
		found[i].fragment, found[i].shadow = true, found[i].shadow || values != nil
	}
	return append(found, values...), nil
}

var (
	errMultipart = errors.New("the request's multipart body is malformed")
	// Browsers never write name*=, and servers differ on whether it wins over name=.
	extendedName = regexp.MustCompile(`(?i);\s*name\*`)
)

func multipartForm(body []byte, boundary string) ([]Param, error) {
	var found []Param
	parts := multipart.NewReader(bytes.NewReader(body), boundary)
	for len(found) <= maxParams {
		part, err := parts.NextRawPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF means a body that is cut short.
			// A laxer server would find a part at a boundary that this reader passed over.
			if bytes.Count(body, []byte("--"+boundary)) != len(found)+1 {
				return nil, errMultipart
			}
			return found, nil
		} else if err != nil {
			return nil, errMultipart
		}
		disposition := strings.Join(part.Header.Values("Content-Disposition"), ",")
		_, options, err := mime.ParseMediaType(disposition)
		if err != nil || extendedName.MatchString(disposition) {
			return nil, errMultipart
		}
		p := Param{source: Form, name: options["name"]}
		_, typeOptions, _ := mime.ParseMediaType(part.Header.Get("Content-Type"))
		if _, file := options["filename"]; file {
			p.unusable = errors.New("it is a file")
		} else if part.Header.Get("Content-Transfer-Encoding") != "" || !asciiCompatible(typeOptions["charset"]) {
			p.unusable = errors.New("its part of the body is encoded")
		} else {
			value, err := io.ReadAll(part)
			if err != nil {
				return nil, errMultipart
			}
			p.Value = string(value)
		}
		found = append(found, p)
	}
	return nil, errTooMany
}
