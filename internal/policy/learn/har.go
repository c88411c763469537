package learn

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/params"
	"github.com/statelock/statelock/internal/policy/scope"
)

type harPair struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// A harBody is a request's postData, or an answer's content.
type harBody struct {
	Type     string    `json:"mimeType"`
	Text     string    `json:"text"`
	Encoding string    `json:"encoding"`
	Params   []harPair `json:"params"`
	// File is where Playwright has put the text, beside the HAR.
	File string `json:"_file"`
}

type harEntry struct {
	Type    string `json:"_resourceType"`
	Request struct {
		Method  string    `json:"method"`
		URL     string    `json:"url"`
		Headers []harPair `json:"headers"`
		Body    harBody   `json:"postData"`
		Size    float64   `json:"bodySize"`
	} `json:"request"`
	Response struct {
		Status  float64 `json:"status"`
		Content harBody `json:"content"`
	} `json:"response"`
}

var errNotHAR = errors.New("it is not a HAR file; in the browser's Network panel, choose Export HAR or Save All As HAR")

// ReadHAR adds the requests of a HAR file, one at a time. beside, if set, has the files that it names.
func (r *Run) ReadHAR(file io.Reader, beside fs.FS) error {
	text := &shortener{from: bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), 64<<10)}
	decoder := jsontext.NewDecoder(text, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err := findEntries(decoder); err != nil {
		return err
	}
	count := 0
	for ; decoder.PeekKind() != ']'; count++ {
		var entry harEntry
		if err := json.UnmarshalDecode(decoder, &entry); err != nil {
			return harError(err, count)
		} else if entry.Request.URL == "" || entry.Request.Method == "" {
			return fmt.Errorf("its entry %d has no request with a method and a URL", count+1)
		} else if err := r.Add(entry.exchange(beside)); err != nil {
			return err
		}
	}
	for decoder.StackDepth() > 0 {
		if _, err := decoder.ReadToken(); err != nil {
			return harError(err, count)
		}
	}
	if count == 0 {
		return errors.New("it holds no request; open the Network panel before the job begins, and keep its log across pages")
	}
	return nil
}

// findEntries reads up to the first entry.
func findEntries(decoder *jsontext.Decoder) error {
	for {
		token, err := decoder.ReadToken()
		switch depth := decoder.StackDepth(); {
		case errors.Is(err, io.ErrUnexpectedEOF) && strings.HasPrefix(string(decoder.StackPointer()), "/log"):
			return harError(err, 0)
		case errors.As(err, new(*fs.PathError)):
			return err
		case err != nil || depth == 0:
			return errNotHAR
		case token.Kind() == '[' && depth == 3 && decoder.StackPointer() == "/log/entries":
			return nil
		case token.Kind() == '[' && depth == 2 && decoder.StackPointer() == "/steps":
			return errors.New("it is a Recorder file, which shows no requests; give it to statelock studio, or export a HAR from the Network panel")
		}
	}
}

// harError leaves out the parser's own message, which would quote the file.
func harError(err error, entries int) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return fmt.Errorf("it is cut short, after %d of its requests; save it again", entries)
	case errors.As(err, new(*jsontext.SyntacticError)):
		return fmt.Errorf("it is not valid JSON, after %d of its requests; save it again", entries)
	case errors.As(err, new(*json.SemanticError)):
		return fmt.Errorf("its entry %d is not as a HAR file has them", entries+1)
	}
	return err
}

const formType = "application/x-www-form-urlencoded"

func (entry *harEntry) exchange(beside fs.FS) Exchange {
	request, answer := &entry.Request, &entry.Response
	e := Exchange{Request: policy.Request{Method: request.Method, URL: request.URL, Headers: map[string]string{}}, Status: int(answer.Status)}
	for _, h := range request.Headers {
		name := strings.ToLower(h.Name)
		e.Headers[name] = strings.TrimPrefix(e.Headers[name]+"; "+h.Value, "; ")
	}
	e.Type = cmp.Or(entry.Type, typeByHeaders(&e))
	e.Beacon = strings.EqualFold(e.Type, "ping") || strings.EqualFold(e.Type, "beacon") || reportTypes[e.Headers["content-type"]]
	e.ContentType = answer.Content.Type
	if media := strings.ToLower(e.ContentType); !strings.HasPrefix(media, "image/") && !strings.HasPrefix(media, "font/") {
		e.Content, _ = answer.Content.text(beside)
	}

	contentType := cmp.Or(e.Headers["content-type"], request.Body.Type)
	body, whole := request.Body.text(beside)
	isMultipart := strings.HasPrefix(strings.ToLower(contentType), "multipart/form-data")
	if _, err := params.Parts(contentType, []byte(body)); (body == "" || isMultipart && err != nil) && len(request.Body.Params) > 0 {
		body, contentType, whole = formOf(request.Body.Params, isMultipart), formType, true
	}
	// Chromium does not give the body of a request that has a file in it.
	missing := body == "" && (request.Size > 0 || isMultipart || strings.Trim(e.Headers["content-length"], "0") != "")
	if e.BodyUnreadable = isWrite(e.Method) && (missing || !whole); !e.BodyUnreadable && body != "" {
		e.Body, e.Headers["content-type"] = []byte(body), contentType
	}
	return e
}

var reportTypes = set("application/csp-report application/reports+json text/ping")

// typeByHeaders is for Firefox, whose files do not have the type.
func typeByHeaders(e *Exchange) string {
	switch destination := e.Headers["sec-fetch-dest"]; {
	case e.Status == 101 || strings.EqualFold(e.Headers["upgrade"], "websocket"):
		return "websocket"
	case e.Method == "POST" && destination == "empty" && e.Headers["sec-fetch-mode"] == "no-cors":
		return "ping"
	case destination == "" && strings.HasPrefix(e.Headers["accept"], "text/html"):
		return "document"
	default:
		return destination
	}
}

// formOf puts a form together again. Chrome leaves the escapes in its parameters, and Firefox does not.
func formOf(pairs []harPair, decoded bool) string {
	written := make([]string, len(pairs))
	for i, p := range pairs {
		if !decoded {
			p = harPair{scope.Unescape(p.Name), scope.Unescape(p.Value)}
		}
		written[i] = url.QueryEscape(p.Name) + "=" + url.QueryEscape(p.Value)
	}
	return strings.Join(written, "&")
}

func (b *harBody) text(beside fs.FS) (text string, whole bool) {
	if b.File != "" && b.Text == "" {
		if beside == nil {
			return "", false
		}
		file, err := beside.Open(b.File)
		if err != nil {
			return "", false
		}
		defer file.Close()
		data, err := io.ReadAll(io.LimitReader(file, maxText))
		return string(data), err == nil && len(data) < maxText
	}
	text, cut := strings.CutSuffix(b.Text, cutMark)
	if b.Encoding == "base64" {
		data, err := base64.StdEncoding.DecodeString(text)
		return string(data), err == nil && !cut
	}
	return text, !cut
}
