package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/kballard/go-shellquote"
)

const prefix = "STATELOCK_"

// Default returns the settings of an empty environment.
func Default() *Settings {
	s, err := Load(nil)
	if err != nil {
		panic(err) // Only a wrong envDefault tag gets here.
	}
	return s
}

// Load reads the settings from NAME=value pairs, as os.Environ gives them. An empty
// value means the default. The error names every variable that is wrong or misspelt.
func Load(environ []string) (*Settings, error) {
	vars := map[string]string{}
	errs := []error{checkNames(environ)}
	for name, value := range env.ToMap(environ) {
		// The CR of an env file saved on Windows ends up in the value.
		name, value = strings.ToUpper(name), strings.TrimSpace(value)
		if other := vars[name]; other != "" && value != "" && other != value && strings.HasPrefix(name, prefix) {
			errs = append(errs, fmt.Errorf("%s is set twice, in different letter case; unset one", name))
		}
		vars[name] = cmp.Or(value, vars[name])
	}

	// The library splits lists at one separator, which cannot keep a quoted space.
	args, argsErr := shellquote.Split(vars[prefix+"CHROMIUM_ARGS"])

	var s Settings
	err := env.ParseWithOptions(&s, env.Options{Environment: vars, Prefix: prefix, FuncMap: parsers})
	faults := map[string]error{} // by field name
	if all, ok := errors.AsType[env.AggregateError](err); ok {
		for _, one := range all.Errors {
			parse, ok := errors.AsType[env.ParseError](one)
			if !ok {
				return nil, one
			}
			faults[parse.Name] = parse.Err
		}
	} else if err != nil {
		return nil, err
	}
	s.ChromiumArgs, faults["ChromiumArgs"] = args, argsErr
	if s.SessionURLTTL > MaxSessionURLTTL {
		faults["SessionURLTTL"] = errors.New("must be 3600 seconds at most")
	}
	if s.AuthMode != AuthAPIKey && s.AuthMode != AuthNone {
		faults["AuthMode"] = errors.New("must be api_key or none")
	}
	s.checkOperations(faults)
	s.checkSignOn(faults)

	for field, value := range reflect.ValueOf(s).Fields() {
		fault := faults[field.Name]
		if fault == nil {
			fault = checkSign(field, value)
		}
		if fault != nil {
			name := prefix + field.Tag.Get("env")
			errs = append(errs, fmt.Errorf("%s=%q: %w", name, vars[name], fault))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return &s, nil
}

func checkSign(field reflect.StructField, value reflect.Value) error {
	if !value.CanInt() || field.Type == reflect.TypeFor[Level]() {
		return nil
	}
	switch zeroOK := field.Tag.Get("zero") == "ok"; {
	case zeroOK && value.Int() < 0:
		return errors.New("must be 0 or more")
	case !zeroOK && value.Int() <= 0:
		return errors.New("must be more than 0")
	}
	return nil
}

// Level is the least severity that is logged. It is a [slog.Leveler].
type Level slog.Level

// Level returns l as slog knows it.
func (l Level) Level() slog.Level { return slog.Level(l) }

var parsers = map[reflect.Type]env.ParserFunc{
	reflect.TypeFor[time.Duration](): parseSeconds,
	reflect.TypeFor[bool]():          parseBool,
	reflect.TypeFor[int]():           parseInt,
	reflect.TypeFor[Sandbox]():       parseSandbox,
	reflect.TypeFor[Level]():         parseLevel,
	reflect.TypeFor[[]string]():      parseList,
}

func parseSeconds(text string) (any, error) {
	const limit = 1e9 // Keeps sums of durations clear of overflow.
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || !(seconds > -limit && seconds < limit) {
		return nil, errors.New("must be a number of seconds, such as 2.5")
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

func parseInt(text string) (any, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return nil, errors.New("must be a whole number")
	}
	return n, nil
}

func parseBool(text string) (any, error) {
	switch strings.ToLower(text) {
	case "1", "true", "t", "yes", "y", "on":
		return true, nil
	case "0", "false", "f", "no", "n", "off":
		return false, nil
	}
	return nil, errors.New("must be true or false")
}

func parseLevel(text string) (any, error) {
	switch strings.ToUpper(text) {
	case "DEBUG", "NOTSET":
		return Level(slog.LevelDebug), nil
	case "INFO":
		return Level(slog.LevelInfo), nil
	case "WARNING", "WARN":
		return Level(slog.LevelWarn), nil
	case "ERROR":
		return Level(slog.LevelError), nil
	case "CRITICAL", "FATAL":
		return Level(slog.LevelError + 4), nil
	}
	return nil, errors.New("must be DEBUG, INFO, WARNING, ERROR or CRITICAL")
}

func parseList(text string) (any, error) {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items, nil
}
