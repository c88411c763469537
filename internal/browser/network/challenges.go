package network

import (
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// maxChallenged bounds the requests that are remembered as having been given a secret.
const maxChallenged = 100

// AnswerChallenge returns the parameters of the Fetch.continueWithAuth for a Fetch.authRequired,
// and whether a secret covers it. If none does, they leave it to the browser.
func (m *Monitor) AnswerChallenge(event cdp.Message) (params cdp.Object, covered bool) {
	var e struct {
		ID      string `json:"requestId"`
		Request struct {
			URL string `json:"url"`
		} `json:"request"`
		Challenge struct {
			Source string `json:"source"`
			Origin string `json:"origin"`
			Scheme string `json:"scheme"`
		} `json:"authChallenge"`
	}
	answer := cdp.Object{"response": "Default"}
	_ = cdp.Decode(event.Params, &e) // What cannot be read is in no secret's scope.
	username, password, covered := m.Secrets.Login(e.Challenge.Origin, e.Request.URL)
	scheme := strings.ToLower(e.Challenge.Scheme)
	if covered = covered && e.Challenge.Source != "Proxy" && (scheme == "basic" || scheme == "digest"); covered {
		m.mu.Lock()
		defer m.mu.Unlock()
		// A second challenge says that the password is wrong, and more tries could lock the account.
		if answer["response"] = "CancelAuth"; !slices.Contains(m.challenged, e.ID) {
			m.challenged = append(m.challenged[max(0, len(m.challenged)+1-maxChallenged):], e.ID)
			answer = cdp.Object{"response": "ProvideCredentials", "username": username, "password": password}
		}
	}
	return cdp.Object{"requestId": e.ID, "authChallengeResponse": answer}, covered
}
