package secrets

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf16"

	"github.com/statelock/statelock/internal/browser/credentials"
	"github.com/statelock/statelock/internal/evidence/scrub"
	"github.com/statelock/statelock/internal/policy/scope"
)

// A Keeper holds one session's secrets. It is safe for concurrent use. Its errors
// finish the sentence "Blocked because", and may be shown to the agent.
type Keeper struct {
	secrets map[string]*secret
	now     func() time.Time
	hidden  scrub.Values
	// distrustsPages is set where the agent can write any field and send any request.
	distrustsPages bool

	mu       sync.Mutex // guards standIns
	standIns []standIn
}

// Keeper returns a keeper of the secrets that an agent may use. It hides them from
// the start, since a restored login may bring one back that was typed in an earlier session.
func (s *Set) Keeper(tenant, agent string) *Keeper {
	k := &Keeper{now: time.Now}
	if s != nil {
		k.secrets = s.byOwner[owner{tenant, agent}]
		for _, secret := range k.secrets {
			k.hidden.Add(secret.value)
		}
	}
	return k
}

// DistrustPages, called before any other method, keeps values out of queries, and out of parameters that a page alone has named.
func (k *Keeper) DistrustPages() { k.distrustsPages = true }

// passwordName matches parameters that a site has no reason to show or keep in the clear.
var passwordName = regexp.MustCompile(`(?i)(pass(word|wd|code|phrase)|pwd|(^|[^a-z])(pass|pw|pin|t?otp))([^a-z]*(confirm(ation)?|repeat|again))?[^a-z]*$`)

// A Field is the element that would receive typed text.
type Field struct {
	// URL is that of the frame that holds it.
	URL string `json:"url"`
	// Name is its name or, if it has none, its id.
	Name      string `json:"name"`
	TakesText bool   `json:"takesText"`
	Password  bool   `json:"password"`
	// OneTimeCode is set by autocomplete="one-time-code".
	OneTimeCode bool `json:"oneTimeCode"`
	Numeric     bool `json:"numeric"`
	// MaxLength is 0 when there is no limit.
	MaxLength int `json:"maxLength"`
}

func (k *Keeper) lookUp(name string) (*secret, error) {
	if s := k.secrets[name]; s != nil && s.username != "" {
		return nil, fmt.Errorf("the secret %q has no placeholder; it answers the site's HTTP challenge by itself", name)
	} else if s != nil {
		return s, nil
	}
	// Whether another agent has one of that name is not this one's business.
	return nil, fmt.Errorf("the secrets file gives this agent no secret named %q", name)
}

// Check says why the placeholders in text may not be typed into a field, if so.
func (k *Keeper) Check(text string, into Field) error {
	for _, name := range Names(text) {
		s, err := k.lookUp(name)
		if err != nil {
			return err
		}
		u := scope.ParseURL(into.URL)
		switch {
		case !s.scope.Grants(u):
			return fmt.Errorf("the field is on %s, which is outside the url_contains of the secret %q", u.Address(), name)
		case !into.TakesText:
			return fmt.Errorf("no text field has the focus to take the secret %q", name)
		case !s.anyField && !into.Password && (s.totp == nil || !into.OneTimeCode):
			return fmt.Errorf("the secret %q goes only into password fields; password_fields_only: false allows others", name)
		case s.inRequest && s.parameter == "" && into.Name == "":
			return fmt.Errorf(`the field has no name; give the secret %q the "parameter" in which the site sends it, or else "deliver: page"`, name)
		case s.inRequest && s.parameter == "" && k.distrustsPages && !passwordName.MatchString(into.Name):
			return fmt.Errorf(`the agent could have named the field %.100q; if the site does send the secret %q so, give it "parameter: %.100[1]s"`, into.Name, name)
		case s.inRequest && text != opening+name+"}}":
			return fmt.Errorf(`the secret %q must be typed alone, unless it has "deliver: page"`, name)
		case !s.fits(into):
			return fmt.Errorf("the field takes only %d characters, too few for the secret %q", into.MaxLength, name)
		}
	}
	return nil
}

// fits keeps a field from cutting a value down to a piece that nothing would recognise.
// A row of one-character boxes takes a code digit by digit.
func (s *secret) fits(into Field) bool {
	switch {
	case into.MaxLength == 0:
		return true
	case s.inRequest:
		return into.MaxLength >= minStandIn
	case s.totp != nil:
		return into.MaxLength == 1 || into.MaxLength >= s.totp.digits
	}
	return into.MaxLength >= len(utf16.Encode([]rune(s.value)))
}

// Fill returns what the page gets for text, if Check allows it.
func (k *Keeper) Fill(text string, into Field) (string, error) {
	if err := k.Check(text, into); err != nil {
		return "", err
	}
	return k.replace(text, func(s *secret) string {
		if s.inRequest {
			return k.standInFor(s, into)
		}
		return k.reveal(s)
	}), nil
}

// CheckHeader says why the placeholders in a header's value may not be sent to url, if so.
func (k *Keeper) CheckHeader(header, value, url string) error {
	for _, name := range Names(value) {
		s, err := k.lookUp(name)
		switch {
		case err != nil:
			return err
		case !s.anyField:
			return fmt.Errorf("the secret %q goes only into password fields; password_fields_only: false allows headers", name)
		case s.inRequest && credentials.Header(header, value) == value && !strings.EqualFold(header, s.parameter):
			// A site may show a part of any other header.
			return fmt.Errorf(`%s is not a credential's header; to send the secret %q there, give it "parameter: %[1]s"`, header, name)
		case !s.mayBeSentTo(url):
			return fmt.Errorf("%s is outside the url_contains of the secret %q", scope.ParseURL(url).Address(), name)
		}
	}
	return nil
}

// FillHeader returns a header's value as it is sent, if CheckHeader allows it.
func (k *Keeper) FillHeader(header, value, url string) (string, error) {
	if err := k.CheckHeader(header, value, url); err != nil {
		return "", err
	}
	return k.replace(value, k.reveal), nil
}

func (k *Keeper) replace(text string, with func(*secret) string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string { return with(k.secrets[Names(found)[0]]) })
}

// reveal returns the value to use now. A one-time code is hidden from then on.
func (k *Keeper) reveal(s *secret) string {
	if s.totp == nil {
		return s.value
	}
	code := s.totp.code(k.now())
	k.hidden.Add(code)
	return code
}

// A standIn is what a page holds in place of a secret with deliver: request.
type standIn struct {
	text, parameter string
	secret          *secret
	// waiting is set from its typing until a request takes the value, or its fault has been told.
	waiting bool
	// fault says why the value has not left with the site's requests so far.
	fault string
	// strayed is set if the stand-in itself left.
	strayed bool
}

const (
	minStandIn = 4
	maxStandIn = 16
)

// standInFor makes text that a page's own checks are likely to accept, and that says nothing of the value.
func (k *Keeper) standInFor(s *secret, into Field) string {
	text, length := []byte("Sx7"+rand.Text()), maxStandIn
	if s.totp != nil {
		length = s.totp.digits
	}
	if s.totp != nil || into.Numeric {
		for i := range text {
			text[i] = '1' + text[len(text)-1-i]%9
		}
	}
	if into.MaxLength > 0 {
		length = min(length, into.MaxLength)
	}
	made := standIn{text: string(text[:length]), parameter: into.Name, secret: s, waiting: true}
	if s.parameter != "" {
		made.parameter = s.parameter
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for i, old := range k.standIns {
		// A page may compare two fields, as for a new password.
		if old.secret == s && len(old.text) == length && (!into.Numeric || strings.Trim(old.text, "0123456789") == "") {
			if made.text = old.text; old.parameter == made.parameter {
				k.standIns[i] = made
				return old.text
			}
		}
	}
	k.standIns = append(k.standIns, made)
	return made.text
}
