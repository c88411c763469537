package assembly

import (
	"context"
	"errors"
	"log/slog"

	"github.com/statelock/statelock/internal/callout/perception"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence/s3sink"
)

// CheckServices reads the settings of what a server calls, and sends nothing.
func CheckServices(ctx context.Context, settings *config.Settings, plugins Plugins) error {
	_, witnessErr := parseWitnesses(settings)
	_, bucketErr := s3sink.New(settings)
	x, err := extend(ctx, settings, plugins, slog.New(slog.DiscardHandler))
	if x != nil {
		x.events.Close()
	}
	return errors.Join(witnessErr, bucketErr, err)
}

// OpenPerception returns what would answer a server's visual checks: a plugin, or the vision model.
// Call stop when it is no longer needed.
func OpenPerception(ctx context.Context, settings *config.Settings, plugins Plugins, logger *slog.Logger) (judge *perception.Judge, stop func(), err error) {
	x, err := extend(ctx, settings, plugins, logger)
	if err != nil {
		return nil, nil, err
	}
	if x.perception == nil {
		x.events.Close()
		return nil, nil, errors.New("no model is configured; set STATELOCK_PERCEPTION_MODEL, such as to ollama_chat/qwen2.5vl:7b")
	}
	return x.perception, x.events.Close, nil
}
