package server

import (
	"fmt"
	"testing"

	"github.com/statelock/statelock/internal/server/auth"
)

func TestAReloadEndsOnlyTheSessionsOfRevokedKeys(t *testing.T) {
	hash := auth.HashKey("slk_payer")
	for name, entry := range map[string]string{
		"replaced": fmt.Sprintf("tenant: acme, key_sha256: '%s'", auth.HashKey("slk_new")),
		"disabled": fmt.Sprintf("tenant: acme, key_sha256: '%s', disabled: true", hash),
		"expired":  fmt.Sprintf("tenant: acme, key_sha256: '%s', expires: 2020-01-01", hash),
		"moved":    fmt.Sprintf("tenant: other, key_sha256: '%s'", hash),
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t)
			sessionURL := func(key string) string { return h.want(200, "POST", "/sessions", "{}", key)["ws_url"].(string) }
			h.wantDial("acme/payer", "/statelock", "slk_payer")
			h.wantDial("acme/payer", sessionURL("slk_payer"))
			h.wantDial("acme/reader", "/statelock", "slk_reader")
			revoked, kept := sessionURL("slk_payer"), sessionURL("slk_reader")

			files := h.server.Files()
			files.Keys = must(auth.ParseKeys("keys.yaml", fmt.Appendf(nil,
				"agents: [{agent_id: payer, %s}, {agent_id: reader, tenant: acme, key_sha256: '%s'}]", entry, auth.HashKey("slk_reader"))))
			if ended := h.server.Reload(files); ended != 2 {
				t.Errorf("%d sessions were ended, want 2", ended)
			}
			h.wantDial("close 4401", revoked)
			h.wantDial("acme/reader", kept)
			h.want(401, "GET", "/reviews", "", "slk_reviewer")
		})
	}
}
