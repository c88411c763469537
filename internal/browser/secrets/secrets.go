// Package secrets lets an agent use credentials that it never holds. Load reads the
// secrets file into a Set. Each session takes a Keeper from it, which turns placeholders
// into values where the file allows that, and takes the values out of all else.
package secrets

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/yamlfile"
)

// A Set is a loaded secrets file, values included. It never changes, so goroutines
// may share it. A nil Set has no secrets.
type Set struct {
	byOwner map[owner]map[string]*secret
}

type owner struct{ tenant, agent string }

type secret struct {
	name  string
	scope scope.Scope
	// value is the seed as written if totp is set.
	value string
	totp  *totp
	// anyField lifts the limit to password fields.
	anyField bool

	// inRequest is set when a page gets only a stand-in.
	inRequest bool
	submit    *scope.Scope
	parameter string
	// username is set when it only answers HTTP challenges.
	username string
}

type entry struct {
	Pos          yamlfile.Pos `yaml:"-"`
	Name         string       `yaml:"name,required"`
	Agents       []string     `yaml:"agents,required"`
	Tenant       string       `yaml:"tenant"`
	Scope        string       `yaml:"url_contains,required"`
	Env          string       `yaml:"value_env"`
	File         string       `yaml:"value_file"`
	PasswordOnly *bool        `yaml:"password_fields_only"`
	TOTP         bool         `yaml:"totp"`
	Deliver      string       `yaml:"deliver"`
	Submit       string       `yaml:"submit_url"`
	Parameter    string       `yaml:"parameter"`
	Username     string       `yaml:"username"`
}

const maxValueBytes = 16 << 10

var nameForm = regexp.MustCompile(`^` + namePattern + `$`)

// Load reads a secrets file, and the values that it names from getenv and the disk.
// tenantsOf lists the tenants, one at least, that have an agent of that id.
// The error lists every fault with its place, and quotes no value.
func Load(name string, data []byte, getenv func(string) string, tenantsOf func(agent string) []string) (*Set, error) {
	var file struct {
		Secrets []entry `yaml:"secrets"`
	}
	if err := yamlfile.Decode(name, data, &file); err != nil {
		return nil, err
	}
	set := &Set{byOwner: map[owner]map[string]*secret{}}
	var errs []error
	for _, e := range file.Secrets {
		s := &secret{name: e.Name, anyField: e.PasswordOnly != nil && !*e.PasswordOnly}
		errs = append(errs, e.checkNames(), e.give(s, set, tenantsOf), e.readValue(s, getenv), e.readDelivery(s))
	}
	if err := yamlfile.Join(errs...); err != nil {
		return nil, err
	}
	return set, nil
}

func (e entry) checkNames() error {
	switch {
	case !nameForm.MatchString(e.Name):
		return e.Pos.Key("name").Errorf("a name has 1 to %d letters, digits and characters among _ . -", maxName)
	case len(e.Agents) == 0 || slices.Contains(e.Agents, ""):
		return e.Pos.Key("agents").Errorf(`"agents" must list the id of each agent that may use the secret`)
	case e.Pos.Has("tenant") && strings.TrimSpace(e.Tenant) == "":
		return e.Pos.Key("tenant").Errorf(`"tenant" is empty`)
	}
	return nil
}

// give settles whose a secret is now, so that a key which is added later cannot claim it.
func (e entry) give(s *secret, set *Set, tenantsOf func(string) []string) error {
	var errs []error
	for _, agent := range e.Agents {
		tenants := []string{e.Tenant}
		if e.Tenant == "" {
			tenants = tenantsOf(agent)
		}
		who := owner{tenants[0], agent}
		switch other := set.byOwner[who][e.Name]; {
		case len(tenants) > 1:
			errs = append(errs, e.Pos.Key("agents").Errorf(`the tenants %s each have an agent %q; say whose the secret is, as with "tenant: %s"`,
				strings.Join(tenants, " and "), agent, tenants[0]))
		case other != nil && other != s:
			return e.Pos.Key("name").Errorf("another secret of %s is already named %q", agent, e.Name)
		case set.byOwner[who] == nil:
			set.byOwner[who] = map[string]*secret{e.Name: s}
		default:
			set.byOwner[who][e.Name] = s
		}
	}
	return yamlfile.Join(errs...)
}

func (e entry) readValue(s *secret, getenv func(string) string) error {
	at, source := e.Pos.Key("value_env"), "the environment variable "+e.Env
	switch {
	case (e.Env == "") == (e.File == ""):
		return e.Pos.Errorf(`a secret needs either "value_env" or "value_file"`)
	case e.Env != "":
		s.value = getenv(e.Env)
	default:
		at, source = e.Pos.Key("value_file"), "the file "+e.File
		data, err := os.ReadFile(e.File)
		if err != nil {
			return at.Errorf("cannot read the secret: %v", err)
		}
		s.value = string(data)
	}
	// Editors add a byte order mark and a line break, and no field takes them.
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), s.value)
	s.value = strings.TrimRight(text, "\r\n")
	switch {
	case s.value == "":
		err = errors.New("is missing or empty")
	case len(s.value) > maxValueBytes:
		err = fmt.Errorf("holds more than %d bytes", maxValueBytes)
	case err != nil || !utf8.ValidString(s.value) || strings.Contains(s.value, "\x00"):
		err = errors.New("is not UTF-8 text")
	case e.TOTP:
		s.totp, err = parseTOTP(s.value)
	}
	if err != nil {
		return at.Errorf("%s %v", source, err)
	}
	return nil
}

var deliveries = []string{"page", "request", "http_auth"}

func (e entry) readDelivery(s *secret) (err error) {
	if s.scope, err = e.absolute("url_contains", e.Scope); err != nil {
		return err
	}
	// A one-time code is worth little once used, and sites often take it digit by digit.
	s.inRequest, s.parameter = e.Deliver == "request" || !e.Pos.Has("deliver") && !e.TOTP, e.Parameter
	s.username = e.Username
	switch {
	case e.Pos.Has("deliver") && !slices.Contains(deliveries, e.Deliver):
		return e.Pos.Key("deliver").Unknown("delivery", e.Deliver, deliveries)
	case (e.Deliver == "http_auth") != e.Pos.Has("username"):
		return e.Pos.Errorf(`"deliver: http_auth" and "username" need each other`)
	case e.Deliver == "http_auth" && (e.Username == "" || strings.ContainsAny(e.Username, ":\r\n")):
		return e.Pos.Key("username").Errorf(`"username" needs a name without a colon or a line break`)
	case e.Deliver == "http_auth" && (e.TOTP || e.PasswordOnly != nil):
		return e.Pos.Errorf(`a secret with "deliver: http_auth" is never typed, so it takes neither "totp" nor "password_fields_only"`)
	case !s.inRequest && e.Submit+e.Parameter != "":
		return e.Pos.Errorf(`"submit_url" and "parameter" need "deliver: request"`)
	case e.Submit != "":
		s.submit = new(scope.Scope)
		*s.submit, err = e.absolute("submit_url", e.Submit)
	}
	return err
}

// absolute refuses a bare path, which any site could copy.
func (e entry) absolute(key, text string) (scope.Scope, error) {
	s, err := scope.Parse(text)
	if err != nil {
		return s, e.Pos.Key(key).Errorf("%q: %v", key, err)
	} else if !s.Absolute() {
		return s, e.Pos.Key(key).Errorf("%q must start with the site's origin, as https://bank.example.com/login does", key)
	}
	return s, nil
}

// mayBeSentTo reports whether a request to url may carry the value.
func (s *secret) mayBeSentTo(url string) bool {
	u := scope.ParseURL(url)
	return s.scope.Grants(u) || s.submit != nil && s.submit.Grants(u)
}
