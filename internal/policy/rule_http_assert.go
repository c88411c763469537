package policy

import (
	"net/url"
	"time"
)

// httpAssert holds when the operator's service says so.
type httpAssert struct {
	Service Service  `yaml:",inline"`
	Fields  []string `yaml:"fields"`
	Timeout *float64 `yaml:"timeout"`

	call Call
}

// A Service is an HTTP endpoint that judges actions.
type Service struct {
	URL string `yaml:"url,required"`
	// TokenEnv names the server's environment variable that holds a bearer token.
	TokenEnv string `yaml:"token_env"`
}

const maxServiceSeconds = 300

func (r *httpAssert) Prepare(s *Setup) {
	switch u, err := url.Parse(r.Service.URL); {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		s.Errorf("url", `"url" must be an address such as https://approvals.example.com/check`)
	case u.User != nil:
		s.Errorf("url", `"url" must hold no password, since policies are copied into the evidence; use "token_env"`)
	}
	if s.options.Has("token_env") && !nameForm.MatchString(r.Service.TokenEnv) {
		s.Errorf("token_env", `"token_env" must be the name of an environment variable`)
	}
	timeout := DefaultTimeout
	if t := r.Timeout; t != nil && (*t <= 0 || *t > maxServiceSeconds) {
		s.Errorf("timeout", `"timeout" is in seconds, more than 0 and at most %d`, maxServiceSeconds)
	} else if t != nil {
		timeout = time.Duration(*t * float64(time.Second))
	}
	for _, name := range r.Fields {
		s.fieldOrList("fields", name)
	}
	r.call = s.callsOut(Call{Service: &r.Service, Timeout: timeout})
}

func (r *httpAssert) Check(in *Input) *Failure {
	values := make([]Value, len(r.Fields))
	for i, name := range r.Fields {
		values[i] = in.Field(name)
	}
	if failure := missing(values...); failure != nil {
		return failure
	}
	return in.failure(in.ask(r.call, r.Fields))
}
