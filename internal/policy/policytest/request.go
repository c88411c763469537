package policytest

import (
	"bytes"
	"cmp"
	"maps"
	"mime/multipart"
	"net/textproto"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/yamlfile"
)

type requestSpec struct {
	Pos     yamlfile.Pos      `yaml:"-"`
	Method  string            `yaml:"method,required"`
	URL     string            `yaml:"url,required"`
	Headers map[string]string `yaml:"headers"`
	Form    map[string]value  `yaml:"form"`
	// Files makes the form a multipart one.
	Files map[string]fileSpec `yaml:"files"`
	JSON  *yamlfile.Node      `yaml:"json"`
	Body  string              `yaml:"body"`
	// Person is who has control, and confirms it.
	Person string `yaml:"person"`
}

func (r *requestSpec) prepare() []error {
	switch {
	case r == nil:
		return nil
	case !scope.ParseURL(r.URL).Web():
		return []error{r.Pos.Key("url").Errorf(`"url" must start with https://, http://, wss:// or ws://`)}
	case r.Files != nil && (r.JSON != nil || r.Body != ""):
		return []error{r.Pos.Key("files").Errorf(`"files" goes with "form"`)}
	case r.Form != nil && r.JSON != nil || r.Body != "" && (r.Form != nil || r.JSON != nil):
		return []error{r.Pos.Errorf(`a request has one of "form", "json" and "body"`)}
	}
	return checkValues(r.Form)
}

// build makes the bytes that a browser would send, so that they go through the server's own parsing.
func (r *requestSpec) build() policy.Request {
	request := policy.Request{Method: strings.ToUpper(r.Method), URL: r.URL, Headers: map[string]string{}, Body: []byte(r.Body), Person: r.Person}
	contentType := ""
	if r.JSON != nil {
		request.Body, contentType = encode(r.JSON), "application/json"
	} else if r.Form != nil || r.Files != nil {
		form := url.Values{}
		for name, v := range r.Form {
			if v.Kind == yamlfile.Scalar {
				form.Add(name, v.Text)
			}
			for _, item := range v.Items {
				form.Add(name, item.Text)
			}
		}
		request.Body, contentType = []byte(form.Encode()), "application/x-www-form-urlencoded"
		if r.Files != nil {
			request.Body, contentType = multipartBody(form, r.Files)
		}
	}
	maps.Copy(request.Headers, r.Headers)
	name := "Content-Type"
	for written := range r.Headers {
		if strings.EqualFold(written, name) {
			name = written
		}
	}
	if contentType != "" {
		request.Headers[name] = cmp.Or(request.Headers[name], contentType)
	}
	return request
}

// quoted escapes a part's name as browsers do.
var quoted = strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A")

// multipartBody writes to memory, which cannot fail.
func multipartBody(form url.Values, files map[string]fileSpec) (body []byte, contentType string) {
	var buffer bytes.Buffer
	w := multipart.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(form)) {
		for _, text := range form[name] {
			_ = w.WriteField(quoted.Replace(name), text)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_, _ = w.CreatePart(textproto.MIMEHeader{
			"Content-Disposition": {`form-data; name="` + quoted.Replace(name) + `"; filename="` + quoted.Replace(files[name].Name) + `"`},
			"Content-Type":        {cmp.Or(files[name].ContentType, "application/octet-stream")},
		})
	}
	_ = w.Close()
	return buffer.Bytes(), w.FormDataContentType()
}

type responseSpec struct {
	Pos    yamlfile.Pos   `yaml:"-"`
	Status int            `yaml:"status"`
	JSON   *yamlfile.Node `yaml:"json"`
	HTML   string         `yaml:"html"`
}

func (r *responseSpec) check() []error {
	switch {
	case r == nil:
	case r.JSON != nil && r.HTML != "":
		return []error{r.Pos.Errorf(`a response has "json" or "html", not both`)}
	case r.Pos.Has("status") && (r.Status < 200 || r.Status > 599):
		return []error{r.Pos.Key("status").Errorf(`"status" must be from 200 to 599`)}
	}
	return nil
}

func (r *responseSpec) build() policy.Response {
	response := policy.Response{Status: cmp.Or(r.Status, 200), ContentType: "text/html; charset=utf-8", Body: []byte(r.HTML)}
	if r.JSON != nil {
		response.ContentType, response.Body = "application/json", encode(r.JSON)
	}
	return response
}

func encode(n *yamlfile.Node) []byte {
	data, _ := json.Marshal(jsonOf(n), json.Deterministic(true)) // YAML holds nothing that it refuses.
	return data
}

// jsonOf keeps each number's digits as they are written.
func jsonOf(n *yamlfile.Node) any {
	switch n.Kind {
	case yamlfile.Mapping:
		object := map[string]any{}
		for _, e := range n.Entries {
			object[e.Key] = jsonOf(e.Value)
		}
		return object
	case yamlfile.List:
		list := []any{}
		for _, item := range n.Items {
			list = append(list, jsonOf(item))
		}
		return list
	case yamlfile.Scalar:
		if raw := jsontext.Value(n.Text); !n.Quoted && raw.IsValid() {
			return raw
		}
		return n.Text
	default:
		return nil
	}
}
