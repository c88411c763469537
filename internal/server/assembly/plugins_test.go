package assembly

import (
	"fmt"
	"log/slog"
	"net/http"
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
		all := Plugins{setup("a", func(plugin.Host) { got += "a" }), setup("b", func(plugin.Host) { got += "b" })}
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
		_, err := extend(t.Context(), &config.Settings{PerceptionLocalOnly: true}, Plugins{setup("p", do)}, slog.New(slog.DiscardHandler))
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %s: %v", want, err)
		}
	}
}
