package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/policy/policytest"
	"github.com/statelock/statelock/internal/yamlfile"
)

type policyTestCommand struct {
	Paths   []string `arg:"" name:"path" default:"." help:"Files of cases, or folders to search for *.test.yaml."`
	Policy  []string `placeholder:"FILE" sep:"none" help:"Test this policy file, not those that the cases name. May be repeated."`
	JUnit   string   `name:"junit" placeholder:"FILE" help:"Write the results as JUnit XML."`
	Strict  bool     `help:"Fail if there is a rule that no case makes fail."`
	Verbose bool     `short:"v" help:"List the cases that pass too."`
}

func (policyTestCommand) Help() string {
	return "The cases in NAME.test.yaml test NAME.yaml. docs/policy-tools.md describes them."
}

var casesSuffix = regexp.MustCompile(`(?i)\.test(\.ya?ml)$`)

func (c policyTestCommand) Run() error {
	ctx, stop := interruptible()
	defer stop()
	settings, err := config.Load(os.Environ())
	if err != nil {
		return err
	}
	files, err := findCases(c.Paths)
	if err != nil {
		return err
	}
	runner := &policytest.Runner{Pages: policytest.Pages{Settings: settings}}
	defer runner.Pages.Close()
	var suites []policytest.Suite
	cases, failures := 0, 0
	for _, name := range files {
		suite := c.runFile(ctx, runner, name)
		suites, cases, failures = append(suites, suite), cases+len(suite.Results), failures+suite.Failures()
		c.print(suite)
	}
	gaps, rules := runner.Unexercised()
	unexercised := policytest.Suite{Name: "unexercised rules"}
	for _, gap := range gaps {
		show("%s: %s", gap.Pos, gap.Message)
		unexercised.Results = append(unexercised.Results, policytest.Result{Name: gap.Pos.String(), At: gap.Pos, Failure: gap.Message})
	}
	show("%d passed, %d failed; %d of %s exercised", cases-failures, failures, rules-len(gaps), count(rules, "rule"))

	var verdict error
	if c.Strict && len(gaps) > 0 {
		suites, verdict = append(suites, unexercised), errors.New(count(len(gaps), "rule")+" not exercised")
	}
	if failures > 0 {
		verdict = errors.New(count(failures, "case") + " failed")
	}
	if c.JUnit != "" {
		report, err := policytest.JUnit(suites)
		return errors.Join(verdict, err, os.WriteFile(c.JUnit, report, 0o644))
	}
	return verdict
}

// runFile reports a file that cannot be run as one failed case, so that CI shows it.
func (c policyTestCommand) runFile(ctx context.Context, runner *policytest.Runner, name string) policytest.Suite {
	broken := func(err error) policytest.Suite {
		return policytest.Suite{Name: name, Results: []policytest.Result{{Name: "loading", At: yamlfile.Pos{File: name}, Failure: err.Error()}}}
	}
	data, err := readYAML(name)
	if err != nil {
		return broken(err)
	}
	file, err := policytest.Parse(name, data)
	if err != nil {
		return broken(err)
	}
	policyFiles := c.Policy
	if policyFiles == nil {
		for _, named := range file.Policies {
			if !filepath.IsAbs(named) {
				named = filepath.Join(filepath.Dir(name), named)
			}
			policyFiles = append(policyFiles, named)
		}
	}
	if policyFiles == nil && !casesSuffix.MatchString(name) {
		return broken(errors.New(`name the policy with "policy_files" or --policy, or call this file NAME.test.yaml to test NAME.yaml`))
	} else if policyFiles == nil {
		policyFiles = []string{filepath.Clean(casesSuffix.ReplaceAllString(name, "$1"))}
	}
	policies, err := loadAsEnforced(policyFiles)
	if err != nil {
		return broken(err)
	}
	return policytest.Suite{Name: name, Results: runner.Run(ctx, file, policies)}
}

func (c policyTestCommand) print(suite policytest.Suite) {
	for _, r := range suite.Results {
		if r.Failure != "" {
			show("FAIL %s: %s", r.At, r.Name)
			for line := range strings.SplitSeq(r.Failure, "\n") {
				show("     %s", line)
			}
		} else if c.Verbose {
			show("ok   %s: %s", r.At, r.Name)
		}
	}
}

func findCases(paths []string) (files []string, err error) {
	for _, root := range paths {
		if info, err := os.Stat(root); err != nil || !info.IsDir() {
			files = append(files, root)
			continue
		}
		before := len(files)
		err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
				return fs.SkipDir
			case !entry.IsDir() && casesSuffix.MatchString(name):
				files = append(files, filepath.Join(root, name))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		if len(files) == before {
			return nil, fmt.Errorf("there is no *.test.yaml under %s", root)
		}
	}
	return files, nil
}
