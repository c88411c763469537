package secrets

import (
	"bytes"
	"mime"
	"mime/multipart"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/policy/scope"
)

// A Request is the part of an outgoing request that can carry a stand-in.
type Request struct {
	URL, ContentType string
	Body             []byte
}

// HasStandIns reports whether Complete could change anything.
func (k *Keeper) HasStandIns() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.standIns) > 0
}

// Complete puts the real values in place of the stand-ins that are where their secrets
// allow. If the body then holds a value, mayGoTo says where a redirect may take that body.
func (k *Keeper) Complete(r Request) (completed Request, mayGoTo func(url string) bool) {
	k.mu.Lock()
	standIns := slices.Clone(k.standIns)
	k.mu.Unlock()
	var carried []*secret
	for _, s := range standIns {
		if !s.secret.mayBeSentTo(r.URL) || !s.isIn(r) {
			continue
		}
		before, value := r, k.reveal(s.secret)
		if address, query, ok := strings.Cut(r.URL, "?"); ok && !k.distrustsPages {
			r.URL = address + "?" + s.inForm(query, value)
		}
		if body := s.inBody(r, value); !bytes.Equal(body, r.Body) {
			r.Body, carried = body, append(carried, s.secret)
		}
		if r.URL != before.URL || !bytes.Equal(r.Body, before.Body) {
			k.delivered(s, r)
		}
	}
	if carried == nil {
		return r, nil
	}
	return r, func(url string) bool {
		return !slices.ContainsFunc(carried, func(s *secret) bool { return !s.mayBeSentTo(url) })
	}
}

func (s standIn) isIn(r Request) bool {
	return strings.Contains(r.URL, s.text) || bytes.Contains(r.Body, []byte(s.text))
}

// inBody changes no byte but the stand-in's, so the site gets the request that the rules judged.
func (s standIn) inBody(r Request, value string) []byte {
	media, options, _ := mime.ParseMediaType(r.ContentType)
	switch {
	// jQuery labels JSON as a form. With an = in it, a server could read the value as part of another parameter.
	case media == "application/x-www-form-urlencoded" && !bytes.Contains(r.Body, []byte("=")):
		return s.inJSON(r.Body, value)
	case media == "application/x-www-form-urlencoded":
		return []byte(s.inForm(string(r.Body), value))
	case media == "multipart/form-data":
		return s.inMultipart(r.Body, options["boundary"], value)
	case strings.HasSuffix(media, "json"), media == "text/plain", media == "":
		return s.inJSON(r.Body, value)
	}
	return r.Body
}

func (s standIn) inForm(form, value string) string {
	pairs := strings.Split(form, "&")
	for i, pair := range pairs {
		name, given, _ := strings.Cut(pair, "=")
		// The value must be the stand-in alone: some servers would split "x;comment=<stand-in>".
		if given == s.text && scope.Unescape(strings.ReplaceAll(name, "+", " ")) == s.parameter {
			pairs[i] = name + "=" + url.QueryEscape(value)
		}
	}
	return strings.Join(pairs, "&")
}

// inJSON finds the member at any depth, as in {"user": {"password": ...}}.
func (s standIn) inJSON(body []byte, value string) []byte {
	if !jsontext.Value(body).IsValid() {
		return body
	}
	quoted, _ := jsontext.AppendQuote(nil, value) // Load has seen that it is UTF-8.
	return rewriteStrings(body, func(at place, text string) jsontext.Value {
		if !at.isName && at.member == s.parameter && text == s.text {
			return quoted
		}
		return nil
	})
}

func (s standIn) inMultipart(body []byte, boundary, value string) []byte {
	delimiter := []byte("--" + boundary)
	parts, ending := bytes.Split(body, delimiter), []byte("\r\n\r\n"+s.text+"\r\n")
	for i, raw := range parts {
		head, holds := bytes.CutSuffix(raw, ending)
		if !holds || bytes.Contains(head, []byte("\r\n\r\n")) {
			continue
		}
		part, err := multipart.NewReader(bytes.NewReader(slices.Concat(delimiter, raw, delimiter, []byte("--"))), boundary).NextRawPart()
		if err == nil && part.FormName() == s.parameter && part.FileName() == "" {
			parts[i] = slices.Concat(head, []byte("\r\n\r\n"+value+"\r\n"))
		}
	}
	return bytes.Join(parts, delimiter)
}
