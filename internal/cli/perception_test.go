package cli

import (
	"bytes"
	"context"
	"errors"
	"image"
	"image/jpeg"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/statelock/statelock/plugin"
)

func TestPerceptionCheckThroughAPlugin(t *testing.T) {
	var picture bytes.Buffer
	file := filepath.Join(t.TempDir(), "shot.jpg")
	if err := errors.Join(jpeg.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8)), nil), os.WriteFile(file, picture.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("STATELOCK_PERCEPTION_RETRIES", "0")
	seer := plugin.Plugin{Name: "seer", Setup: func(h plugin.Host) error {
		h.SetPerception(func(_ context.Context, q plugin.Question) (plugin.Answer, error) {
			if q.Instruction == "panic" {
				panic("p")
			}
			return plugin.Answer{Passed: q.Instruction == "yes" && bytes.Equal(q.JPEG, picture.Bytes()), Extracted: map[string]any{"total": 5}}, nil
		})
		return nil
	}}
	for args, want := range map[string]int{
		"-i yes -x total=integer": exitOK, "-i no -x total=integer": exitFailed, "-i yes -x total=string": exitFailed,
		"-i panic": exitFailed, "-i yes -x total=float": exitUsage, "-x total=integer": exitUsage,
	} {
		if got := Run(append([]string{"perception-check", file}, strings.Fields(args)...), seer); got != want {
			t.Errorf("%s: exit status %d", args, got)
		}
	}
	if Run([]string{"perception-check", "perception.go", "-i", "yes"}, seer) != exitFailed || Run([]string{"perception-check", file, "-i", "yes"}) != exitFailed {
		t.Error("a check passed without a picture, or without a model")
	}
}
