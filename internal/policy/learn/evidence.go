package learn

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// ReadEvidence adds the requests of a session's folder.
func (r *Run) ReadEvidence(dir string) error {
	for line, err := range evidence.Requests(dir) {
		if err != nil {
			return err
		}
		for _, e := range Exchanges(line) {
			if err := r.Add(e); err != nil {
				return err
			}
		}
	}
	return nil
}

// Exchanges returns one for each call of a stored request. Its body is made up from the names and the few values that were kept.
func Exchanges(line *evidence.RequestLine) (all []Exchange) {
	if line.Method == "CONNECT" || line.Rule == "session_ended" {
		return nil
	}
	kept := line.Parameters()
	for n := 1; n == 1 || hasCall(kept, n); n++ {
		value := func(name string) string {
			text, isKept := kept["request."+name+suffix(n)].(string)
			if !isKept {
				return unknown
			}
			return text
		}
		e := example{method: line.Method, url: line.URL, override: strings.Join(line.Overrides, ",")}
		if field := value("graphql.fields.0"); field != unknown {
			e.document, e.json = []string{value("graphql.type"), field}, true
		}
		for _, name := range line.Names {
			switch source, path, _ := strings.Cut(name, "."); {
			case source == "query" || path == "_method":
			case source == "graphql" && path != "arguments" && e.document != nil:
				e.body = append(e.body, pair{strings.TrimPrefix(path, "arguments."), value(name)})
			case source != "graphql" && (e.document == nil || strings.HasPrefix(path, "extensions.")):
				e.body, e.json = append(e.body, pair{path, value(name)}), e.json || source == "json"
			}
		}
		if slices.ContainsFunc(line.Names, func(name string) bool { return name == "form._method" || name == "json._method" }) && line.Overrides != nil {
			e.body = append(e.body, pair{"_method", line.Overrides[0]})
		}
		dropped := line.Rule == policy.RuleDropped
		exchange := Exchange{Request: e.request(), Type: line.ResourceType, Blocked: line.Decision != "allow"}
		exchange.Beacon = dropped || policy.IsBeacon(line.ResourceType)
		// Older evidence has no names at all.
		hidden := line.Names == nil || line.Partial && e.body == nil && e.document == nil && line.Overrides == nil
		exchange.BodyUnreadable = isWrite(line.Method) && hidden && !dropped
		all = append(all, exchange)
	}
	return all
}

// suffix ends the names of what was read of a request's later calls.
func suffix(call int) string {
	if call == 1 {
		return ""
	}
	return " #" + strconv.Itoa(call)
}

func hasCall(kept map[string]any, call int) bool {
	return kept["request.json.method"+suffix(call)] != nil || kept["request.graphql.type"+suffix(call)] != nil
}

func jsonString(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // It replaces what is not UTF-8.
	return string(quoted)
}
