package config

import (
	"path/filepath"
	"reflect"
	"regexp"
	"time"
)

// judging finds the settings that say how a browser runs and how its actions are judged.
var judging = regexp.MustCompile(`^(CHROMIUM|PERCEPTION|RULE|REPLAY|LOG)_|_(TIMEOUT|SETTLE|WINDOW|BYTES)$`)

// ForTrial returns the settings of a throwaway server that keeps all it writes in dir.
// It starts from the defaults, so that no setting added later can tie it to real
// state, secrets or people by being forgotten here.
func (s Settings) ForTrial(dir string) *Settings {
	trial := Default()
	for field, value := range reflect.ValueOf(s).Fields() {
		if judging.MatchString(field.Tag.Get("env")) {
			reflect.ValueOf(trial).Elem().FieldByIndex(field.Index).Set(value)
		}
	}
	trial.ArtifactDir, trial.SigningKeyFile = filepath.Join(dir, "artifacts"), filepath.Join(dir, "signing.key")
	// Nobody is there to review.
	trial.ReviewTimeout = time.Millisecond
	return trial
}
