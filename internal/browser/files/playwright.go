package files

import (
	"bytes"
	"encoding/base64"
	"errors"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// referenceType is the type of a Buffer that holds, in place of a file's bytes, the path of an
// upload. So a client can send a file in pieces, and still leave finding the input to Playwright.
const referenceType = "application/x-statelock-upload"

// A Buffer is a file that Playwright sends as an argument of page code.
type Buffer struct {
	Name, Type string
	Data       []byte
}

// Take stores a buffer, or finds the upload that it refers to.
func (u *Uploads) Take(b Buffer) (Upload, error) {
	if b.Type == referenceType {
		if file, ok := u.Find(string(b.Data)); ok {
			return file, nil
		}
		return Upload{}, errors.New("a buffer of the type " + referenceType + " must hold the path of an upload")
	}
	id, err := u.Begin(b.Name, b.Type)
	if err == nil {
		err = u.Append(id, b.Data)
	}
	if err != nil {
		return Upload{}, err
	}
	return u.End(id)
}

const setInputFiles = "injected.setInputFiles(node, files)"

// FromPlaywright reads the parameters of a Runtime.callFunctionOn. If it is the one by which
// Playwright fills a file input, it returns the input's object id and the files.
func FromPlaywright(params jsontext.Value) (input string, buffers []Buffer) {
	if !bytes.Contains(params, []byte(setInputFiles)) {
		return "", nil
	}
	var call struct {
		Code      string `json:"functionDeclaration"`
		Arguments []struct {
			Object string `json:"objectId"`
			Value  any    `json:"value"`
		} `json:"arguments"`
	}
	if cdp.Decode(params, &call) != nil || len(call.Arguments) == 0 {
		return "", nil
	}
	// Older versions send the function's argument as the last value, before the handles. Newer ones write it into the code.
	var handles []string
	var argument any
	for _, a := range call.Arguments[1:] {
		if a.Object != "" {
			handles = append(handles, a.Object)
		} else {
			argument = a.Value
		}
	}
	if _, rest, ok := strings.Cut(call.Code, setInputFiles+`", [`); ok {
		if json.UnmarshalDecode(jsontext.NewDecoder(strings.NewReader(rest)), &argument) != nil {
			return "", nil
		}
	}
	parts := items(argument)
	if len(parts) != 3 {
		return "", nil
	}
	node, ok := member(parts[1], "h").(float64)
	if !ok || node < 0 || node >= float64(len(handles)) {
		return "", nil
	}
	if buffers, ok = buffersOf(parts[2]); !ok {
		return "", nil
	}
	return handles[int(node)], buffers
}

func buffersOf(list any) (buffers []Buffer, ok bool) {
	for _, file := range items(list) {
		name, _ := field(file, "name").(string)
		declared, _ := field(file, "mimeType").(string)
		encoded, ok := field(file, "buffer").(string)
		data, err := base64.StdEncoding.DecodeString(encoded)
		if !ok || err != nil {
			return nil, false
		}
		buffers = append(buffers, Buffer{name, declared, data})
	}
	return buffers, true
}

// A Drop is what Playwright's locator.drop gives to a page.
type Drop struct {
	Files []Buffer
	// Items holds the other data, as the protocol's drag events do.
	Items []cdp.Object
	// X and Y are in the top page's viewport.
	X, Y float64
}

// endOfDrop is how the function ends by which Playwright drops. Its arguments follow.
var endOfDrop = regexp.MustCompile(`makeEvent\(\\"drop\\"\)\);[\\n ]*return \\"accepted\\";[\\n ]*}", `)

// DropFromPlaywright reads the parameters of a Runtime.callFunctionOn, and returns nil unless it is such a drop.
func DropFromPlaywright(params jsontext.Value) *Drop {
	var call struct {
		Code string `json:"functionDeclaration"`
	}
	if !bytes.Contains(params, []byte("not-accepted")) || cdp.Decode(params, &call) != nil {
		return nil
	}
	var arguments []any
	at := endOfDrop.FindStringIndex(call.Code)
	if at == nil || json.UnmarshalDecode(jsontext.NewDecoder(strings.NewReader(call.Code[at[1]:])), &arguments) != nil || len(arguments) != 2 {
		return nil
	}
	drop, given := &Drop{Items: []cdp.Object{}}, arguments[1]
	var whole, across, down bool
	drop.Files, whole = buffersOf(field(given, "payloads"))
	drop.X, across = field(field(given, "point"), "x").(float64)
	drop.Y, down = field(field(given, "point"), "y").(float64)
	for _, item := range items(field(given, "data")) {
		drop.Items = append(drop.Items, cdp.Object{"mimeType": field(item, "mimeType"), "data": field(item, "value")})
	}
	if !whole || !across || !down {
		return nil
	}
	return drop
}

func member(value any, name string) any {
	object, _ := value.(map[string]any)
	return object[name]
}

// items reads an array, which Playwright writes as ["a", item, ...] or, earlier, as {"a": [item, ...]}.
func items(value any) []any {
	if list, _ := value.([]any); len(list) > 0 {
		return list[1:]
	}
	list, _ := member(value, "a").([]any)
	return list
}

// field reads an object, which Playwright writes as ["o", key, value, ...] or, earlier, as {"o": [{"k": key, "v": value}, ...]}.
func field(value any, key string) any {
	list, _ := value.([]any)
	for i := 1; i+1 < len(list); i += 2 {
		if list[i] == key {
			return list[i+1]
		}
	}
	list, _ = member(value, "o").([]any)
	for _, entry := range list {
		if member(entry, "k") == key {
			return member(entry, "v")
		}
	}
	return nil
}
