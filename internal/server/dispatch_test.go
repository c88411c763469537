package server

import (
	"fmt"
	"testing"

	"github.com/statelock/statelock/internal/server/auth"
)

func TestADispatcherActsOnlyForItsAgentsInItsTenant(t *testing.T) {
	h := start(t)
	h.want(403, "POST", "/sessions", `{"agent_id": "reader"}`, "slk_dispatcher")
	h.want(403, "POST", "/sessions", `{"task": {"invoice": 7}}`, "slk_payer")
	h.wantDial("close 4401", "/statelock", "slk_dispatcher")

	opened := h.want(200, "POST", "/sessions", `{"task": {"invoice": 7}}`, "slk_dispatcher")
	id := opened["session_id"].(string)
	h.want(404, "GET", "/sessions/"+id+"/result", "", "slk_dispatcher")
	h.wantDial("acme/payer", opened["ws_url"].(string))
	for _, path := range []string{"/sessions/" + id + "/result", "/violations/" + id} {
		h.want(200, "GET", path, "", "slk_dispatcher")
		h.want(404, "GET", path, "", "slk_dispatcher2")
	}
	h.want(422, "GET", "/sessions/"+id+"/result?wait=26", "", "slk_dispatcher")

	other := h.want(200, "POST", "/sessions", "{}", "slk_reader")
	h.wantDial("acme/reader", other["ws_url"].(string))
	h.want(404, "GET", "/sessions/"+other["session_id"].(string)+"/result", "", "slk_dispatcher")
}

func TestTakingAnAgentFromADispatcherEndsItsSessions(t *testing.T) {
	h := start(t)
	h.wantDial("acme/payer", h.want(200, "POST", "/sessions", "{}", "slk_dispatcher")["ws_url"].(string))
	for want, agents := range []string{"payer, reader", "reader"} {
		files := h.server.Files()
		files.Keys = must(auth.ParseKeys("keys.yaml", fmt.Appendf(nil,
			"dispatchers: [{dispatcher_id: payer, tenant: acme, for: [%s], key_sha256: '%s'}]", agents, auth.HashKey("slk_dispatcher"))))
		if ended := h.server.Reload(files); ended != want {
			t.Errorf("for [%s]: %d sessions were ended", agents, ended)
		}
	}
}
