package cli

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestEveryExamplePolicyHasCasesForEachRule(t *testing.T) {
	t.Chdir("../..")
	isPolicy, found := regexp.MustCompile(`(?m)^policies:`), 0
	cookbook, err := os.ReadFile("policies/cookbook/README.md")
	for _, root := range []string{"policies", "examples"} {
		if err != nil {
			break
		}
		err = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == "node_modules" && entry.IsDir() {
				return fs.SkipDir
			} else if err != nil || filepath.Ext(name) != ".yaml" {
				return err
			}
			data, err := os.ReadFile(name)
			// That one needs Python, so the end-to-end tests run its cases.
			if !isPolicy.Match(data) || name == "examples/journal/editors.yaml" {
				return err
			}
			if found++; Run([]string{"policy", "test", "--strict", strings.TrimSuffix(name, ".yaml") + ".test.yaml"}) != exitOK {
				t.Errorf("%s needs passing cases beside it, with one that makes each rule fail", name)
			}
			if filepath.Base(filepath.Dir(name)) == "cookbook" && (!bytes.Contains(cookbook, []byte(entry.Name())) || Run([]string{"policy", "check", "--strict", name}) != exitOK) {
				t.Errorf("%s has warnings, or its README does not list it", name)
			}
			return nil
		})
	}
	if err != nil || found < 8 {
		t.Errorf("%d policies were found: %v", found, err)
	}
	if Run([]string{"policy", "test", "--strict", "--policy", "internal/agent/demo/policy.yaml", "policies/default.test.yaml"}) != exitOK {
		t.Error("the demo's policy fails the cases of policies/default.yaml")
	}
}
