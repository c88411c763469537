package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/plugin"
)

func setup(name string, do func(plugin.Host)) plugin.Plugin {
	return plugin.Plugin{Name: name, Setup: func(h plugin.Host) error { do(h); return nil }}
}

func TestChoosingPlugins(t *testing.T) {
	for setting, want := range map[string]string{"": "ab", "Auto": "ab", "none": "", "b": "b", "b, a, b": "ba", "a,c": `STATELOCK_PLUGINS names "c"`} {
		got := ""
		settings, _ := config.Load([]string{"STATELOCK_PLUGINS=" + setting})
		all := builtIn{setup("a", func(plugin.Host) { got += "a" }), setup("b", func(plugin.Host) { got += "b" })}
		if _, err := extend(t.Context(), settings, all, slog.New(slog.DiscardHandler)); err != nil {
			got, _, _ = strings.Cut(err.Error(), ",")
		}
		if got != want {
			t.Errorf("%q gave %s", setting, got)
		}
	}
}

func TestAPluginsMistakeStopsTheStart(t *testing.T) {
	nothing := func(http.ResponseWriter, *http.Request, plugin.Caller) {}
	for want, do := range map[string]func(plugin.Host){
		`no role "admin"`: func(h plugin.Host) { h.Handle("GET /a", "admin", nothing) },
		"must be written": func(h plugin.Host) { h.Handle("example.test/a", "agent", nothing) },
		"conflicts":       func(h plugin.Host) { h.Handle("GET /a", "agent", nothing); h.Handle("GET /a", "auditor", nothing) },
		`no event "x"`:    func(h plugin.Host) { h.Subscribe(nil, "x") },
		"LOCAL_ONLY":      func(h plugin.Host) { h.SetPerception(nil) },
	} {
		_, err := extend(t.Context(), &config.Settings{PerceptionLocalOnly: true}, builtIn{setup("p", do)}, slog.New(slog.DiscardHandler))
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %s: %v", want, err)
		}
	}
}

func TestPerceptionCheckThroughAPlugin(t *testing.T) {
	var picture bytes.Buffer
	file := filepath.Join(t.TempDir(), "shot.jpg")
	if err := errors.Join(jpeg.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8)), nil), os.WriteFile(file, picture.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("STATELOCK_PERCEPTION_RETRIES", "0")
	seer := setup("seer", func(h plugin.Host) {
		h.SetPerception(func(_ context.Context, q plugin.Question) (plugin.Answer, error) {
			if q.Instruction == "panic" {
				panic("p")
			}
			return plugin.Answer{Passed: q.Instruction == "yes" && bytes.Equal(q.JPEG, picture.Bytes()), Extracted: map[string]any{"total": 5}}, nil
		})
	})
	for args, want := range map[string]int{
		"-i yes -x total=integer": exitOK, "-i no -x total=integer": exitFailed, "-i yes -x total=string": exitFailed,
		"-i panic": exitFailed, "-i yes -x total=float": exitUsage, "-x total=integer": exitUsage,
	} {
		if got := Run(append([]string{"perception-check", file}, strings.Fields(args)...), seer); got != want {
			t.Errorf("%s: exit status %d", args, got)
		}
	}
	if Run([]string{"perception-check", "plugins.go", "-i", "yes"}, seer) != exitFailed || Run([]string{"perception-check", file, "-i", "yes"}) != exitFailed {
		t.Error("a check passed without a picture, or without a model")
	}
}
