package evidence

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Params holds the members that readers use of an action's stored parameters.
type Params struct {
	// Those of an input event.
	Type string  `json:"type"`
	Key  string  `json:"key"`
	Text string  `json:"text"`
	X    float64 `json:"x"`
	Y    float64 `json:"y"`

	// Those of a request. A navigation and a download have a URL too.
	Method string `json:"method"`
	URL    string `json:"url"`
	// Action is the one that led to a request whose answer failed a post-condition, and Status that answer's.
	Action int `json:"action"`
	Status int `json:"status"`

	Uploads []File `json:"statelock_uploads"`

	// Those of a download.
	File
	Phase    string   `json:"phase"`
	Filename string   `json:"suggested_filename"`
	Number   int      `json:"download_count"`
	Pages    []string `json:"pages"`
}

// A File is one that was uploaded or downloaded.
type File struct {
	Name        string `json:"name"`
	Size        int64  `json:"size"`
	ContentType string `json:"content_type"`
}

// ReadParams reads an action's stored parameters.
func ReadParams(stored jsontext.Value) Params { return decoded[Params](stored) }

// decoded reads JSON whose shape an agent or a custom rule chose. A member of
// another type stays empty, and does not hide those after it.
func decoded[T any](stored jsontext.Value) (value T) {
	if len(stored) > 0 {
		_ = json.Unmarshal(stored, &value, lenient, jsonv1.ReportErrorsWithLegacySemantics(true))
	}
	return value
}
