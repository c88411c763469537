package cli

import (
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/policy"
)

func TestAReplayCallsNoService(t *testing.T) {
	draft, err := policy.Load(policy.File{Name: "draft.yaml", Data: []byte(`policies: [{agent_id: a, pre_conditions: [{http_assert: {url: "http://ledger.test/"}}]}]`)})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := govern(t.Context(), config.Settings{}, draft, "a"); err == nil || !strings.Contains(err.Error(), "calls no service") {
		t.Error(err)
	}
}
