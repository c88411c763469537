package assembly

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/statelock/statelock/internal/callout/custom"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/auth"
)

// python runs the Python rules, once a policy or a setting has called for them. Rules are
// registered for the whole process, so it lasts as long, and ends when its pipe closes.
var python *custom.Python

// FindRules loads the Python rules, if STATELOCK_RULE_MODULES or STATELOCK_PYTHON is set,
// or if the files name an unknown rule, which an installed package may provide.
func FindRules(files ...policy.File) error {
	if python != nil {
		return nil
	}
	settings, err := config.Load(os.Environ())
	if err != nil {
		return err
	}
	asked := len(settings.RuleModules) > 0 || settings.Python != ""
	if !asked && !policy.NamesUnknownRule(files...) {
		return nil
	}
	output := &childOutput{to: auth.Redact(os.Stderr)}
	output.on.Store(asked)
	python, err = custom.StartPython(cmp.Or(settings.Python, "python3"), settings.RuleModules, output)
	switch {
	case err == nil:
		output.on.Store(true)
		return python.Register()
	case !asked && errors.Is(err, custom.ErrNoHost):
		return nil // The loader will report the rule, which is most likely misspelt.
	default:
		return fmt.Errorf("Python rules: %w", err) //nolint:staticcheck // It starts with a name.
	}
}

// childOutput drops what an interpreter says that was only tried.
type childOutput struct {
	to io.Writer
	on atomic.Bool
}

func (o *childOutput) Write(p []byte) (int, error) {
	if o.on.Load() {
		return o.to.Write(p)
	}
	return len(p), nil
}
