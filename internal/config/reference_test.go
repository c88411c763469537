package config

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

// The Python product's settings that have a job here, each with its default where ours must be the same.
const reference = `POLICY_FILE EXTRA_POLICY_FILES RULE_MODULES ARTIFACT_DIR PLUGINS=auto DEBUG=false DEMO=false LOG_LEVEL=INFO
AUTH_MODE=api_key AUTH_KEYS_FILE SESSION_URL_TTL=300 SECRETS_FILE SAVED_SESSIONS_KEY_FILE SAVED_SESSIONS_DIR
UPLOAD_DIR UPLOAD_MAX_FILE_BYTES=104857600 UPLOAD_MAX_SESSION_BYTES=524288000
DOWNLOAD_DIR DOWNLOAD_MAX_FILE_BYTES=104857600 DOWNLOAD_MAX_SESSION_BYTES=524288000
PERCEPTION_MODEL PERCEPTION_API_BASE PERCEPTION_API_KEY PERCEPTION_TIMEOUT=20 PERCEPTION_RETRIES=1 PERCEPTION_LOCAL_ONLY=false
REVIEW_TIMEOUT=300 REVIEW_HISTORY_SIZE=1000 VIOLATION_REGISTRY_SIZE=1000 MAX_CONCURRENT_REQUESTS=4
REPLAY_SCRIPT_CLICKS=true REPLAY_WAIT=10 CHROMIUM_SANDBOX CHROMIUM_START_TIMEOUT=30
CAPTURE_TIMEOUT=2.5 POST_CAPTURE_SETTLE=0.2 HELD_RESPONSE_TIMEOUT=10 VIOLATION_CLOSE_DELAY=0.5 GUARD_READY_TIMEOUT=10
CDP_COMMAND_TIMEOUT=5 ATTRIBUTION_TIMEOUT=1 NAVIGATION_STALL_TIMEOUT=10 TRUSTED_SUBMIT_WINDOW=3 AGENT_NAVIGATION_WINDOW=10 MEMORY_SETTLE=0.5`

func TestEverySettingOfThePythonProductIsKept(t *testing.T) {
	ours := map[string]string{}
	for field := range reflect.TypeFor[Settings]().Fields() {
		ours[field.Tag.Get("env")] = field.Tag.Get("envDefault")
	}
	for entry := range strings.FieldsSeq(reference) {
		name, fallback, fixed := strings.Cut(entry, "=")
		if got, kept := ours[name]; !kept || fixed && got != fallback {
			t.Errorf("%s%s: kept %v, with the default %q", prefix, entry, kept, got)
		}
	}
}

func TestEverySettingIsRead(t *testing.T) {
	read := map[string]bool{}
	selector := regexp.MustCompile(`(?:[sS]ettings|\bs(?:\.Settings)?)\.([A-Z]\w+)`)
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, "../config/") {
			return err
		}
		source, err := os.ReadFile(path)
		for _, match := range selector.FindAllSubmatch(source, -1) {
			read[string(match[1])] = true
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for field := range reflect.TypeFor[Settings]().Fields() {
		if !read[field.Name] {
			t.Errorf("no code reads %s%s", prefix, field.Tag.Get("env"))
		}
	}
}

func TestOperationsSettingsRefuseWrongValues(t *testing.T) {
	for _, pair := range []string{
		"PUBLIC_URL=statelock.example.com", "PUBLIC_URL=https://user@example.com", "PUBLIC_URL=https://example.com?a",
		"LOG_FORMAT=xml", "CHROMIUM_SANDBOX=maybe", "MAX_MESSAGE_BYTES=104857601", "MAX_SESSIONS=0", "CHROMIUM_POOL_SIZE=-1",
	} {
		name, _, _ := strings.Cut(pair, "=")
		if _, err := Load([]string{prefix + pair}); err == nil || !strings.Contains(err.Error(), prefix+name) {
			t.Errorf("%s: %v", pair, err)
		}
	}
}
