package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/assembly"
	"github.com/statelock/statelock/internal/yamlfile"
)

type policyCommand struct {
	Learn    policyLearnCommand    `cmd:"" help:"Write a policy from a run that did the job, or add to one."`
	Describe policyDescribeCommand `cmd:"" help:"Say in plain sentences what an agent can and cannot do."`
	Check    policyCheckCommand    `cmd:"" help:"List the faults and weak points of policy files."`
	Schema   policySchemaCommand   `cmd:"" help:"Print the JSON Schema of a policy file, for editors."`
	Test     policyTestCommand     `cmd:"" help:"Run a policy against cases."`
	Explain  policyExplainCommand  `cmd:"" help:"Show what each rule read and decided for a stored action."`
	Backtest policyBacktestCommand `cmd:"" help:"List the stored verdicts that a new policy would change."`
}

type policyCheckCommand struct {
	Files  []string `arg:"" name:"file" help:"Policy files. They are read as one set, as the server reads them."`
	Strict bool     `help:"Fail on a warning too."`
	JSON   bool     `name:"json" help:"Print a JSON list."`
}

type diagnostic struct {
	File     string `json:"file"`
	Line     int    `json:"line"`
	Column   int    `json:"column"`
	Severity string `json:"severity"`
	Message  string `json:"message"`
}

func (c policyCheckCommand) Run() error {
	set, err := loadAsEnforced(c.Files)
	found, severity := yamlfile.Errors(nil), "error"
	if err == nil {
		found, severity = set.Warnings(), "warning"
	} else if !errors.As(err, &found) {
		return err
	}
	list := []diagnostic{}
	for _, f := range found.Shown() {
		list = append(list, diagnostic{f.Pos.File, f.Pos.Line, f.Pos.Column, severity, f.Message})
		if !c.JSON {
			show("%s: %s: %s", f.Pos, severity, f.Message)
		}
	}
	if c.JSON {
		if err := printJSON(list); err != nil {
			return err
		}
	}
	if len(found) > 0 && (err != nil || c.Strict) {
		return errors.New(count(len(found), severity))
	}
	for _, note := range set.Notes() {
		say("%s", printable(note))
	}
	say("no errors, %s", count(len(found), "warning"))
	return nil
}

type policySchemaCommand struct{}

func (policySchemaCommand) Help() string {
	return `Save it, and name it on a policy's first line:

	statelock policy schema > policy.schema.json
	# yaml-language-server: $schema=policy.schema.json`
}

func (policySchemaCommand) Run() error {
	if err := assembly.FindRules(); err != nil {
		return err
	}
	return printJSON(policy.Schema())
}

// loadAsEnforced reads policy files for the commands that ask what they would do.
func loadAsEnforced(names []string) (*policy.Set, error) {
	var files []policy.File
	var faults []error
	for _, name := range names {
		data, err := readYAML(name)
		if faults = append(faults, err); err == nil {
			files = append(files, policy.File{Name: name, Data: data})
		}
	}
	if err := assembly.FindRules(files...); err != nil {
		return nil, err
	}
	set, err := policy.LoadAsEnforced(files...)
	return set, yamlfile.Join(append(faults, err)...)
}

// readYAML stops just past the size that the parser refuses.
func readYAML(name string) ([]byte, error) {
	file, err := os.Open(name)
	var data []byte
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, yamlfile.MaxBytes+1))
	}
	if err != nil {
		return nil, yamlfile.Pos{File: name}.Errorf("cannot read the file: %v", errors.Unwrap(err))
	}
	return data, nil
}

// show prints a line of a report.
func show(format string, args ...any) { fmt.Println(printable(fmt.Sprintf(format, args...))) }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
