package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/yamlfile"
)

// elsewhere finds the variables that are no settings, and no slips either: those of clients, commands
// and the tests, two of the Python product's, and those that Kubernetes makes for a Service.
var elsewhere = regexp.MustCompile(`^` + prefix + `(URL|API_KEY|POLICY_STUDIO_PORT|KEYS_FILE|BINARY|AGENT_SCRIPT_GRACE)$` +
	`|_SERVICE_(HOST|PORT)|_PORT_\d+_(TCP|UDP)`)

// A stray is a variable that seems to be for Statelock, and is no setting. It may be a slip for one.
type stray struct{ name, meant string }

func strays(environ []string) (found []stray) {
	var settings []string // in lower case, without the prefix
	for field := range reflect.TypeFor[Settings]().Fields() {
		settings = append(settings, strings.ToLower(field.Tag.Get("env")))
	}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		upper := strings.ToUpper(name)
		rest, ours := strings.CutPrefix(strings.ToLower(name), strings.ToLower(prefix))
		serviceLink := strings.HasSuffix(upper, "_PORT") && strings.HasPrefix(value, "tcp://")
		if strings.TrimSpace(value) == "" || serviceLink || elsewhere.MatchString(upper) || ours && slices.Contains(settings, rest) {
			continue
		}
		if ours {
			found = append(found, stray{name, cmp.Or(yamlfile.Nearest(rest, settings), butForTheLastWord(rest, settings))})
		} else if meant := afterMisspeltPrefix(name, settings); meant != "" {
			found = append(found, stray{name, meant})
		}
	}
	return found
}

// butForTheLastWord finds policy_file for policy_path.
func butForTheLastWord(name string, settings []string) string {
	stem := func(s string) string { return s[:strings.LastIndex(s, "_")+1] }
	for _, setting := range settings {
		if stem(name) != "" && stem(name) == stem(setting) {
			return setting
		}
	}
	return ""
}

// letters keeps a name's letters and digits, in lower case. That also drops the BOM of an env file's first line.
func letters(name string) string { return notAlphanumeric.ReplaceAllString(strings.ToLower(name), "") }

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]`)

// afterMisspeltPrefix returns the setting that a name ends in, if the rest is within one slip of
// the prefix. Anything looser would take in other programs' variables, such as STATEFUL_DEBUG.
func afterMisspeltPrefix(name string, settings []string) string {
	for _, setting := range settings {
		if start, ok := strings.CutSuffix(letters(name), letters(setting)); ok && yamlfile.Likeness(start, letters(prefix)) > 0.88 {
			return setting
		}
	}
	return ""
}

// checkNames refuses a near miss of a setting's name. The server would run without that setting,
// and so perhaps with another policy or database than the operator's.
func checkNames(environ []string) error {
	var errs []error
	for _, s := range strays(environ) {
		if s.meant != "" {
			errs = append(errs, fmt.Errorf("%+q is not a setting; did you mean %s? Correct its name, or unset it", s.name, prefix+strings.ToUpper(s.meant)))
		}
	}
	return errors.Join(errs...)
}

// Unknown returns the STATELOCK_* variables in environ that have no effect, and are like no setting.
func Unknown(environ []string) (names []string) {
	for _, s := range strays(environ) {
		if s.meant == "" {
			names = append(names, s.name)
		}
	}
	return names
}
