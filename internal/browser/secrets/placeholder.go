package secrets

import (
	"regexp"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/evidence/scrub"
)

// Mark is what the agent and the evidence get in place of a value.
const Mark = scrub.Secret

const (
	opening     = "{{secret:"
	maxName     = 100
	namePattern = `[A-Za-z0-9_.-]{1,100}`
)

var (
	placeholder = regexp.MustCompile(`\{\{secret:(` + namePattern + `)\}\}`)
	openEnd     = regexp.MustCompile(`\{\{secret:` + namePattern + `\}?$`)
)

// Names lists the secrets for which text has placeholders.
func Names(text string) []string {
	var names []string
	for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
		if !slices.Contains(names, match[1]) {
			names = append(names, match[1])
		}
	}
	return names
}

// Unfinished returns the end of text that more typing could make a placeholder, or "".
func Unfinished(text string) string {
	if end := openEnd.FindString(text); end != "" {
		return end
	}
	for n := len(opening); n > 0; n-- {
		if strings.HasSuffix(text, opening[:n]) {
			return opening[:n]
		}
	}
	return ""
}
