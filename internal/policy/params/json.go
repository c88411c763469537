package params

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxDepth = 64
	// maxPathBytes bounds the sum of all paths, which a long key above many
	// values would make far larger than the body.
	maxPathBytes = 64 << 20
	maxExponent  = 400
)

var (
	errJSON      = errors.New("the request's body is not valid JSON")
	errNotScalar = errors.New("it is a JSON object or array, not one value")
	// overrideHint finds _method, or an escape that could spell part of it.
	overrideHint = regexp.MustCompile(`(?i)_method|\\u00[4-7]`)
)

func mentionsOverride(body []byte) bool {
	return overrideHint.Match(body) || bytes.IndexByte(body, 0) >= 0
}

func looksLikeJSON(body []byte) bool {
	body = bytes.TrimLeft(body, " \t\r\n\ufeff")
	return len(body) > 0 && (body[0] == '{' || body[0] == '[')
}

// jsonValues lists every value of a document under its dotted path.
func jsonValues(body []byte) ([]Param, error) {
	w := walker{decoder: jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimPrefix(body, []byte("\ufeff"))))}
	err := w.value("")
	if err == nil {
		if _, next := w.decoder.ReadToken(); !errors.Is(next, io.EOF) {
			err = errJSON
		}
	}
	switch {
	case err == nil:
		return w.found, nil
	case errors.Is(err, jsontext.ErrDuplicateName):
		return nil, errors.New("the request's JSON repeats a key")
	case errors.Is(err, errTooMany):
		return nil, errors.New("the request's JSON is too large or too deeply nested")
	default:
		return nil, errJSON
	}
}

type walker struct {
	decoder   *jsontext.Decoder
	found     []Param
	pathBytes int
}

// value reads one value. Its path has a dot before each step.
func (w *walker) value(path string) error {
	w.pathBytes += len(path)
	if len(w.found) > maxParams || w.pathBytes > maxPathBytes || w.decoder.StackDepth() > maxDepth {
		return errTooMany
	}
	token, err := w.decoder.ReadToken()
	if err != nil {
		return err
	}
	p := Param{source: JSON, name: strings.TrimPrefix(path, ".")}
	kind := token.Kind()
	switch kind {
	case '{', '[':
		p.unusable = errNotScalar
	case 'n':
		p.unusable = errors.New("it is null")
	case '0':
		p.Number = true
		p.Value, p.unusable = plainNumber(token.String())
	default:
		p.Value = token.String()
	}
	w.found = append(w.found, p)
	if kind == '{' || kind == '[' {
		return w.members(path, kind == '{')
	}
	return nil
}

func (w *walker) members(path string, object bool) error {
	for i := 0; w.decoder.PeekKind() != '}' && w.decoder.PeekKind() != ']'; i++ {
		step := strconv.Itoa(i)
		if object {
			key, err := w.decoder.ReadToken()
			if err != nil {
				return err
			}
			step = key.String()
		}
		if err := w.value(path + "." + step); err != nil {
			return err
		}
	}
	_, err := w.decoder.ReadToken()
	return err
}

// plainNumber writes 1e3 as 1000.
func plainNumber(number string) (string, error) {
	if !strings.ContainsAny(number, "eE") {
		return number, nil
	}
	if len(number) <= maxExponent {
		if d, _, err := apd.NewFromString(number); err == nil && max(d.Exponent, -d.Exponent) <= maxExponent {
			return d.Text('f'), nil
		}
	}
	return "", errors.New("it is a number out of range")
}
