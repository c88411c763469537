package assembly

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence/evidencetest"
	"github.com/statelock/statelock/internal/policy"
)

func TestAReceiptOfVersion1(t *testing.T) {
	const frozen = `{"version":1,"database":"sqlite:/a/state.db","tally":"t","total":3,"at":"2026-01-01T00:00:00Z","until":"2026-01-02T00:00:00Z"}`
	r, noon := &receipts{files: []string{filepath.Join(t.TempDir(), "counts.json")}}, time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	for data, want := range map[string]string{
		frozen: "it was in sqlite:/a/state.db", frozen[:20]: "cannot read", strings.Replace(frozen, ":1,", ":2,", 1): "version 2",
		strings.Replace(frozen, "02T00", "01T11", 1): "",
	} {
		evidencetest.Must(t)(os.WriteFile(r.files[0], []byte(data), 0o600))
		if err := r.check(t.Context(), nil, noon); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", data, err, want)
		}
	}
}

func TestCountsNeedSomethingOutsideTheEvidenceFolder(t *testing.T) {
	// No folder can be made under a file, not even by root.
	settings := &config.Settings{ArtifactDir: t.TempDir(), SigningKeyFile: "receipts_test.go/signing.key"}
	policies, err := policy.Load(policy.File{Data: []byte("policies: [{agent_id: a, pre_conditions: [{trigger: {request: {}}, limit: {max: 1, per: 1h}}]}]")})
	evidencetest.Must(t)(err)
	if err := CheckCounts(t.Context(), settings, policies, nil); err == nil || !strings.Contains(err.Error(), "STATELOCK_DATABASE_URL") {
		t.Error(err)
	}
	settings.DatabaseURL = "sqlite:" + filepath.Join(t.TempDir(), "state.db")
	evidencetest.Must(t)(CheckCounts(t.Context(), settings, policies, nil))
}
