package cli

import (
	"bytes"
	"errors"
	"fmt"
	"image/jpeg"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/assembly"
)

type perceptionCheckCommand struct {
	Image       string            `arg:"" help:"A screenshot in JPEG, such as one from the evidence."`
	Instruction string            `short:"i" required:"" help:"What must hold, such as \"The total is shown in euros.\""`
	Extract     map[string]string `short:"x" placeholder:"NAME=TYPE" help:"A value to read, and its type: string, number, integer or boolean."`
}

func (perceptionCheckCommand) Help() string {
	return `It uses the STATELOCK_PERCEPTION_* settings, prints the answer as JSON, and exits with 0 only if the check passed.

	statelock perception-check invoice.jpg -i "The invoice is stamped as approved." -x total=number`
}

func (c perceptionCheckCommand) Validate() error {
	for name, kind := range c.Extract {
		if !slices.Contains(policy.ExtractTypes, kind) {
			return fmt.Errorf("the type of %q must be one of %s", name, strings.Join(policy.ExtractTypes, ", "))
		}
	}
	return nil
}

func (c perceptionCheckCommand) Run(plugins assembly.Plugins) error {
	ctx, stop := interruptible()
	defer stop()
	settings, err := config.Load(os.Environ())
	if err != nil {
		return err
	}
	picture, err := os.ReadFile(c.Image)
	if err != nil {
		return err
	}
	// Any other file would be sent to the provider too.
	if _, err := jpeg.DecodeConfig(bytes.NewReader(picture)); err != nil {
		return fmt.Errorf("%s is not a JPEG image; convert it, or take a screenshot.jpg from the evidence", c.Image)
	}
	judge, stopPlugins, err := assembly.OpenPerception(ctx, settings, plugins, slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	if err != nil {
		return err
	}
	defer stopPlugins()
	answer := judge.Ask(ctx, &policy.Visual{Name: "perception-check", Instruction: c.Instruction, Extract: c.Extract}, picture)
	if answer.Fault != "" {
		return errors.New(answer.Fault)
	}
	data, err := json.Marshal(answer.Evidence, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	if fmt.Printf("%s\n", data); !answer.Passed {
		return errors.New("the check did not pass")
	}
	return nil
}
