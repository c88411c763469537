package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/backtest"
)

type policyExplainCommand struct {
	Path   string         `arg:"" help:"An action's folder or context.json. For a session's folder, its last action that was not allowed, or else its last."`
	Policy []string       `placeholder:"FILE" sep:"none" help:"Judge by this policy file, not by the one that was in force. May be repeated."`
	Stored storedPolicies `embed:""`
	JSON   bool           `name:"json" help:"Print the result as JSON."`
}

func (policyExplainCommand) Help() string {
	return "Example:\n\n\tstatelock policy explain artifacts/sessions/SESSION/action-0002"
}

func (c policyExplainCommand) Run() error {
	dir, record, err := findAction(c.Path)
	if err != nil {
		return err
	}
	files, err := c.Stored.files(evidence.PolicyDir(dir, record.Context.Sequence))
	if err != nil {
		return err
	}
	id := record.Context.AgentID
	s := &backtest.Session{Dir: dir, KeepShadow: c.Policy == nil}
	if s.Was, err = (policyCache{}).agent(files, id); err != nil {
		return err
	}
	now, err := policy.LoadAsEnforced(files...)
	if c.Policy != nil {
		now, err = loadAsEnforced(c.Policy)
	}
	if err != nil {
		return err
	}
	var covered bool
	if s.Now, covered = now.Agent(id); !covered {
		return fmt.Errorf("%s has no policy for the agent %s", strings.Join(c.Policy, ", "), id)
	}
	// The whole session is judged, since a limit counts what came before.
	judged := []backtest.Judgment{}
	err = s.Judge(func(j backtest.Judgment) {
		if j.Sequence == record.Context.Sequence {
			judged = append(judged, j)
		}
	})
	switch {
	case err != nil:
		return err
	case c.JSON:
		return printJSON(judged)
	case len(judged) == 0:
		v := record.Verdict
		show("Action %d: %s", record.Context.Sequence, record.Context.Method)
		show("  No policy's rule judged it. Recorded: %s", outcomeText(backtest.Outcome{Verdict: v.Decision, Rule: string(v.Rule), Reason: v.Reason}))
	}
	for _, j := range judged {
		printJudgment(j)
	}
	return nil
}

func printJudgment(j backtest.Judgment) {
	show("Action %d: %s at %s", j.Sequence, j.What, j.URL)
	show("  Recorded: %s", outcomeText(j.Was))
	if j.Now.Verdict != j.Was.Verdict {
		show("  Now:      %s", outcomeText(j.Now))
	}
	for _, rule := range j.Rules {
		mode := ""
		if rule.Shadow {
			mode = ", in shadow"
		}
		show("  %-7s  %s (%s, %s%s)", rule.Result, rule.Name, rule.PolicyID, filepath.Base(rule.At), mode)
		for _, input := range rule.Inputs {
			switch {
			case input.Value != nil:
				show("             %s: %s", input.Name, strings.ReplaceAll(*input.Value, "\n", "; "))
			case input.Note != "":
				show("             %s is unknown", input.Name)
			default:
				show("             %s is missing", input.Name)
			}
		}
		if rule.Reason != "" {
			show("             → %s", rule.Reason)
		}
	}
}

func outcomeText(o backtest.Outcome) string {
	if o.Rule == "" {
		return o.Verdict
	}
	return o.Verdict + " (" + o.Rule + "): " + o.Reason
}

func findAction(path string) (sessionDir string, record *evidence.Record, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return "", nil, err
	}
	for _, file := range []string{path, filepath.Join(path, evidence.RecordFile)} {
		if info, err := os.Stat(file); err == nil && !info.IsDir() {
			record, err = evidence.ReadRecord(file)
			return filepath.Dir(filepath.Dir(file)), record, err
		}
	}
	blocked := func(r *evidence.Record) bool { return r.Verdict.Blocks() || r.PostVerdict.Blocks() }
	for next, err := range evidence.Records(path) {
		if err != nil {
			return "", nil, err
		} else if record == nil || blocked(next) || !blocked(record) {
			record = next
		}
	}
	if record == nil {
		return "", nil, fmt.Errorf("%s holds no action; name a folder such as artifacts/sessions/SESSION/action-0002", path)
	}
	return path, record, nil
}
