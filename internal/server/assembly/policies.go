package assembly

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/statelock/statelock/internal/callout/custom"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/policy"
)

// PolicyFiles returns the full paths of the policy files in force.
func (s *Server) PolicyFiles() (paths []string) {
	for _, file := range s.front.Files().Policies.Files() {
		path, _ := filepath.Abs(file.Name) // Without a working directory, there is only the name.
		paths = append(paths, cmp.Or(path, file.Name))
	}
	return paths
}

// LoadPolicies reads the policy files that the settings name.
func LoadPolicies(settings *config.Settings) (*policy.Set, error) {
	var files []policy.File
	setting := "STATELOCK_POLICY_FILE"
	for _, name := range append([]string{settings.PolicyFile}, settings.ExtraPolicyFiles...) {
		data, err := os.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("the policy file %s does not exist; write it, or name another in %s", name, setting)
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", setting, err)
		}
		files = append(files, policy.File{Name: name, Data: data})
		setting = "STATELOCK_EXTRA_POLICY_FILES"
	}
	if err := FindRules(files...); err != nil {
		return nil, err
	}
	set, err := policy.Load(files...)
	if err != nil {
		return nil, err
	}
	return set, custom.CheckTokens(set)
}
