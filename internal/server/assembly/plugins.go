package assembly

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/statelock/statelock/internal/callout/events"
	"github.com/statelock/statelock/internal/callout/perception"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server"
	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/plugin"
)

// Plugins holds the plugins that this program was built with.
type Plugins []plugin.Plugin

// extensions are what plugins, webhooks and the vision model add to a server.
type extensions struct {
	events *events.Bus
	routes []server.PluginRoute
	// perception is nil if there is no model.
	perception *perception.Judge
	// sinkWrappers holds the plugins' wrappers, and sinkName names them all.
	sinkWrappers []func(plugin.Sink) plugin.Sink
	sinkName     string
}

var pluginName = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)

// chosen returns the plugins that STATELOCK_PLUGINS turns on, in its order.
func (all Plugins) chosen(setting []string) (chosen Plugins, err error) {
	var names []string
	for _, p := range all {
		if !pluginName.MatchString(p.Name) || p.Name == "auto" || p.Name == "none" || slices.Contains(names, p.Name) || p.Setup == nil {
			return nil, fmt.Errorf("the plugin %q needs a Setup, and a name of its own in lower-case letters, digits, _ and -", p.Name)
		}
		names = append(names, p.Name)
	}
	switch strings.ToLower(strings.Join(setting, ",")) {
	case "", "auto":
		return all, nil
	case "none":
		return nil, nil
	}
	for i, name := range setting {
		found := slices.Index(names, strings.ToLower(name))
		if found < 0 {
			return nil, fmt.Errorf("STATELOCK_PLUGINS names %q, but this build's plugins are %q; plugins are Go code that is built in, as docs/plugins.md shows", name, names)
		} else if !slices.Contains(setting[:i], name) {
			chosen = append(chosen, all[found])
		}
	}
	return chosen, nil
}

// extend sets up the plugins, the webhooks and the vision model. Close the events when the sessions have ended.
func extend(ctx context.Context, settings *config.Settings, plugins Plugins, logger *slog.Logger) (*extensions, error) {
	plugins, err := plugins.chosen(settings.Plugins)
	if err != nil {
		return nil, err
	}
	x := &extensions{events: events.NewBus(logger)}
	for _, p := range plugins {
		h := &host{extensions: x, name: p.Name, settings: settings, log: logger.With("plugin", p.Name)}
		if err := p.Setup(h); err != nil || h.err != nil {
			return nil, fmt.Errorf("plugin %s: %w", p.Name, errors.Join(err, h.err))
		}
		h.log.Info("plugin is on")
	}
	if x.perception == nil {
		x.perception, err = perception.FromSettings(ctx, settings)
	}
	return x, errors.Join(err, x.events.AddWebhooks(settings))
}

// sink returns where evidence is copied to, or nil, given the configured bucket or nil.
// A new name starts a spool of its own, so a new plugin gets all the evidence.
func (x *extensions) sink(name string, bucket evidence.Sink) (string, evidence.Sink) {
	if x.sinkWrappers == nil {
		return name, bucket
	}
	var sink plugin.Sink = bucket
	for _, wrap := range x.sinkWrappers {
		sink = wrap(sink)
	}
	if sink == nil {
		return "", nil
	}
	return strings.TrimSpace(x.sinkName + name), guardedSink{sink}
}

type guardedSink struct{ plugin.Sink }

func (s guardedSink) Put(ctx context.Context, name string, data io.Reader, size int64) (err error) {
	defer catch(&err)
	return s.Sink.Put(ctx, name, data, size)
}

// catch keeps a plugin's panic from ending every session.
func catch(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v", p)
	}
}

// A host is one plugin's plugin.Host.
type host struct {
	*extensions
	name     string
	settings *config.Settings
	log      *slog.Logger
	err      error
}

func (h *host) Logger() *slog.Logger { return h.log }

func (h *host) Subscribe(handle func(context.Context, plugin.Event), types ...string) {
	h.err = errors.Join(h.err, h.events.Subscribe("plugin "+h.name, handle, types...))
}

func (h *host) Handle(pattern, role string, handler func(http.ResponseWriter, *http.Request, plugin.Caller)) {
	var err error
	h.routes, err = server.WithPluginRoute(h.routes, h.name, pattern, auth.Role(role), func(w http.ResponseWriter, r *http.Request, who auth.Identity) {
		handler(w, r, plugin.Caller{ID: who.ID, TenantID: who.Tenant})
	})
	h.err = errors.Join(h.err, err)
}

func (h *host) WrapSink(wrap func(plugin.Sink) plugin.Sink) {
	h.sinkWrappers, h.sinkName = append(h.sinkWrappers, wrap), "plugin "+h.name+" "+h.sinkName
}

func (h *host) SetPerception(look func(context.Context, plugin.Question) (plugin.Answer, error)) {
	if h.settings.PerceptionLocalOnly {
		h.err = errors.Join(h.err, errors.New("STATELOCK_PERCEPTION_LOCAL_ONLY is set, but where a plugin sends screenshots cannot be checked; unset it, or leave the plugin out"))
	} else if h.perception != nil {
		h.err = errors.Join(h.err, errors.New("another plugin already answers visual checks; choose one with STATELOCK_PLUGINS"))
	}
	ask := func(ctx context.Context, v *policy.Visual, jpeg []byte) (data []byte, err error) {
		defer catch(&err)
		answer, err := look(ctx, plugin.Question{CheckName: v.Name, Instruction: v.Instruction, Extract: maps.Clone(v.Extract), JPEG: slices.Clone(jpeg)})
		if err != nil {
			return nil, err
		}
		return json.Marshal(answer)
	}
	h.perception = perception.New("plugin/"+h.name, func(ctx context.Context, v *policy.Visual, jpeg []byte) (string, error) {
		data, err := ask(ctx, v, jpeg)
		if err != nil {
			h.log.Error("a visual check failed", "error", err)
			return "", errors.New("the plugin failed; the server's log has the cause")
		}
		return string(data), nil
	}, h.settings.PerceptionTimeout, h.settings.PerceptionRetries)
}
