package config

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestANearMissIsRefused(t *testing.T) {
	for name, meant := range map[string]string{
		"STATELOCK_POLCY_FILE": "POLICY_FILE", "STATELOCK_POLICY": "POLICY_FILE", "STATELOCK_POLICY_FILES": "POLICY_FILE",
		"STATELOCK_POLICY_PATH": "POLICY_FILE", "statelock_policyfile": "POLICY_FILE", "STATELOCK-POLICY-FILE": "POLICY_FILE",
		"STATLOCK_POLICY_FILE": "POLICY_FILE", "STATE_LOCK_POLICY_FILE": "POLICY_FILE", "\ufeffSTATELOCK_POLICY_FILE": "POLICY_FILE",
		"STATELOCK_POLICY_FILE ": "POLICY_FILE", "STATELOCK_EXTRA_POLICY_FILE": "EXTRA_POLICY_FILES", "STATELOCK_EXTRA_POLICIES": "EXTRA_POLICY_FILES",
		"STATELOCK_DATABASE_URI": "DATABASE_URL", "STATELOCK_DATABASE": "DATABASE_URL", "STATELOCK_DB_URL": "DATABASE_URL",
		"STATELOCK_ARTIFACTS_DIR": "ARTIFACT_DIR", "STATELOCK_PERCEPTION_LOCAL": "PERCEPTION_LOCAL_ONLY",
	} {
		if _, err := Load([]string{name + "=hunter2"}); err == nil || !strings.Contains(err.Error(), prefix+meant+"?") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestNoSettingSurvivesALostLetter(t *testing.T) {
	for field := range reflect.TypeFor[Settings]().Fields() {
		name := prefix + field.Tag.Get("env")
		for i := range name {
			if slip := name[:i] + name[i+1:]; checkNames([]string{slip + "=1"}) == nil {
				t.Errorf("%s is let through", slip)
			}
		}
	}
}

func TestOtherVariablesDoNotStopTheStart(t *testing.T) {
	environ := []string{
		"STATELOCK_URL=u", "STATELOCK_API_KEY=k", "STATELOCK_KEYS_FILE=k", "STATELOCK_POLICY_STUDIO_PORT=1", "STATELOCK_POLCY_FILE=",
		"STATELOCK_PORT=tcp://10.0.0.1:8010", "STATELOCK_DATABASE_PORT=tcp://10.0.0.2:5432", "STATELOCK_DATABASE_SERVICE_HOST=10.0.0.2",
		"STATELOCK_PORT_8010_TCP_ADDR=10.0.0.1", "DATABASE_URL=d", "STATEFUL_DEBUG=1", "STACK_DEBUG=1", "http_proxy=a", "HTTP_PROXY=b",
		"STATELOCK_BANK_PASSWORD=p", "STATELOCK_VERSION=1",
	}
	if _, err := Load(environ); err != nil {
		t.Error(err)
	}
	if got := Unknown(environ); !slices.Equal(got, []string{"STATELOCK_BANK_PASSWORD", "STATELOCK_VERSION"}) {
		t.Errorf("unknown: %q", got)
	}
}

func TestASettingHasOneValue(t *testing.T) {
	if _, err := Load([]string{"STATELOCK_POLICY_FILE=a", "statelock_policy_file=b"}); err == nil || !strings.Contains(err.Error(), "set twice") {
		t.Error(err)
	}
}
