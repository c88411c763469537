package config

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestDefaults(t *testing.T) {
	s := Default()
	if s.PolicyFile != "policy.yaml" || s.ArtifactDir != "artifacts" || s.AuthMode != AuthAPIKey ||
		s.CaptureTimeout != 2500*time.Millisecond || s.SessionURLTTL != 5*time.Minute ||
		!s.ReplayScriptClicks || s.Demo || s.AllowInternalAddresses || s.LogLevel.Level() != slog.LevelInfo {
		t.Errorf("%+v", s)
	}
}

func TestValuesAsPeopleWriteThem(t *testing.T) {
	s, err := Load([]string{
		"statelock_demo=Yes",
		"STATELOCK_REPLAY_SCRIPT_CLICKS=OFF\r",
		"STATELOCK_LOG_LEVEL=warning",
		"STATELOCK_POST_CAPTURE_SETTLE=0",
		"STATELOCK_SETTLE_TIMEOUT=.25",
		"STATELOCK_SESSION_URL_TTL=3600",
		"STATELOCK_ARTIFACT_DIR=",
		"STATELOCK_EXTRA_POLICY_FILES=a.yaml, b c.yaml,",
		`STATELOCK_CHROMIUM_ARGS=--disable-features=A,B --user-agent="a b"`,
		"STATELOCK_SECRETS_FILE=",
		"STATELOCK_PLUGINS=auto",
		"STATELOCK_PERCEPTION_TIMEOUT=20",
	})
	if err != nil {
		t.Fatal(err)
	}
	if !s.Demo || s.ReplayScriptClicks || s.LogLevel.Level() != slog.LevelWarn || s.PostCaptureSettle != 0 ||
		s.SettleTimeout != 250*time.Millisecond || s.SessionURLTTL != time.Hour || s.ArtifactDir != "artifacts" ||
		!slices.Equal(s.ExtraPolicyFiles, []string{"a.yaml", "b c.yaml"}) ||
		!slices.Equal(s.ChromiumArgs, []string{"--disable-features=A,B", "--user-agent=a b"}) {
		t.Errorf("%+v", s)
	}
}

func TestEveryWrongValueIsNamed(t *testing.T) {
	wrong := map[string]string{
		"CAPTURE_TIMEOUT=0":           "more than 0",
		"MEMORY_SETTLE=-1":            "0 or more",
		"REPLAY_WAIT=5s":              "number of seconds",
		"SETTLE_TIMEOUT=NaN":          "number of seconds",
		"CDP_COMMAND_TIMEOUT=inf":     "number of seconds",
		"SESSION_URL_TTL=3601":        "3600",
		"VIOLATION_REGISTRY_SIZE=1.5": "whole number",
		"DEMO=maybe":                  "true or false",
		"LOG_LEVEL=loud":              "DEBUG, INFO",
		"AUTH_MODE=off":               "api_key or none",
		"CHROMIUM_ARGS='--open":       "quoted",
	}
	var environ []string
	for pair := range wrong {
		environ = append(environ, prefix+pair)
	}
	_, err := Load(environ)
	if err == nil {
		t.Fatal("no error")
	}
	lines := strings.Split(err.Error(), "\n")
	for pair, want := range wrong {
		name, _, _ := strings.Cut(pair, "=")
		if !slices.ContainsFunc(lines, func(l string) bool { return strings.HasPrefix(l, prefix+name) && strings.Contains(l, want) }) {
			t.Errorf("%s: no line says %q in:\n%v", pair, want, err)
		}
	}
	if len(lines) != len(wrong) {
		t.Errorf("%d lines for %d faults", len(lines), len(wrong))
	}
}
