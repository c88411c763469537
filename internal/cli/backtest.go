package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/backtest"
	"github.com/statelock/statelock/internal/server/assembly"
)

// storedPolicies finds the policies that were in force in stored sessions.
type storedPolicies struct {
	RecordedUnder []string `placeholder:"FILE" sep:"none" help:"The policy files that were in force, for evidence that holds no copy. May be repeated."`
}

func (p storedPolicies) files(dir string) ([]policy.File, error) {
	files, err := evidence.PolicyCopies(dir)
	if files != nil || err != nil {
		return files, err
	}
	for _, name := range p.RecordedUnder {
		data, err := readYAML(name)
		if err != nil {
			return nil, err
		}
		files = append(files, policy.File{Name: name, Data: data, Recorded: true})
	}
	if files == nil {
		return nil, fmt.Errorf("%s holds no copy of its policy, without which its fields cannot be understood; name the policy with --recorded-under", dir)
	}
	return files, nil
}

// policyCache loads each set of files once, since most sessions share one.
type policyCache map[string]*policy.Set

func (c policyCache) agent(files []policy.File, id string) (*policy.Agent, error) {
	var key strings.Builder
	for _, f := range files {
		key.Write(f.Data)
		key.WriteByte(0)
	}
	if c[key.String()] == nil {
		if err := assembly.FindRules(files...); err != nil {
			return nil, err
		}
		set, err := policy.Load(files...)
		if err != nil {
			return nil, err
		}
		c[key.String()] = set
	}
	if agent, ok := c[key.String()].Agent(id); ok {
		return agent, nil
	}
	return nil, fmt.Errorf("%s has no policy for the agent %s", files[0].Name, id)
}

type policyBacktestCommand struct {
	Files    []string       `arg:"" name:"file" help:"The new policy files."`
	Evidence string         `placeholder:"DIR" env:"STATELOCK_ARTIFACT_DIR" default:"artifacts" help:"An artifact folder, or one session's folder."`
	Stored   storedPolicies `embed:""`
	Strict   bool           `help:"Fail if a verdict would change or is unknown."`
	JSON     bool           `name:"json" help:"Print the result as JSON."`
}

type backtestReport struct {
	Sessions int `json:"sessions"`
	// Skipped counts the sessions of agents that the new files have no policy for.
	Skipped int              `json:"skipped_sessions"`
	Same    int              `json:"same"`
	Changed int              `json:"changed"`
	Unknown int              `json:"unknown"`
	Changes []backtestChange `json:"changes"`
}

type backtestChange struct {
	SessionID string `json:"session_id"`
	backtest.Judgment
}

func (c policyBacktestCommand) Run() error {
	now, err := loadAsEnforced(c.Files)
	if err != nil {
		return err
	}
	dirs, err := sessionDirs(c.Evidence)
	if err != nil {
		return err
	}
	report, cache := &backtestReport{}, policyCache{}
	var faults []error
	for _, dir := range dirs {
		faults = append(faults, c.session(dir, now, cache, report))
	}
	if c.JSON {
		faults = append(faults, printJSON(report))
	} else {
		show("%s: %d the same, %d changed, %d unknown", count(report.Sessions, "session"), report.Same, report.Changed, report.Unknown)
	}
	if report.Skipped > 0 {
		say("skipped %s of agents that these files have no policy for", count(report.Skipped, "session"))
	}
	if c.Strict && report.Changed+report.Unknown > 0 {
		faults = append(faults, errors.New("not every verdict stays the same"))
	}
	return errors.Join(faults...)
}

func (c policyBacktestCommand) session(dir string, now *policy.Set, cache policyCache, report *backtestReport) error {
	// A session that never began its records has no agent, and is skipped.
	header, err := evidence.ReadHeader(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", dir, err)
	}
	s := &backtest.Session{Dir: dir, Reloaded: evidence.PolicyDir(dir, math.MaxInt) != dir}
	var covered bool
	if s.Now, covered = now.Agent(header.AgentID); !covered {
		report.Skipped++
		return nil
	}
	files, err := c.Stored.files(dir)
	if err != nil {
		return err
	}
	if s.Was, err = cache.agent(files, header.AgentID); err != nil {
		return err
	}
	report.Sessions++
	var last backtest.Judgment
	return s.Judge(func(j backtest.Judgment) {
		switch j.Now.Verdict {
		case j.Was.Verdict:
			report.Same++
			return
		case backtest.Unknown:
			report.Unknown++
		default:
			report.Changed++
		}
		if c.JSON {
			report.Changes = append(report.Changes, backtestChange{filepath.Base(dir), j})
			return
		}
		if last.Now.Verdict == "" {
			show("%s", dir)
		}
		show("  %s → %s  action %d: %s at %s", j.Was.Verdict, j.Now.Verdict, j.Sequence, j.What, j.URL)
		// A click is several actions, which mostly change for one reason.
		if j.Now != last.Now || j.Was != last.Was {
			show("      %s", changeReason(j))
		}
		last = j
	})
}

func changeReason(j backtest.Judgment) string {
	if j.Now.Verdict == backtest.Allow {
		return "no longer " + j.Was.Rule + ": " + j.Was.Reason
	}
	return j.Now.Rule + ": " + j.Now.Reason
}

// sessionDirs returns the sessions of an artifact folder, or the one session that dir is.
func sessionDirs(dir string) (dirs []string, err error) {
	for _, mark := range []string{evidence.JournalFile, evidence.ActionDir(1)} {
		if _, err := os.Stat(filepath.Join(dir, mark)); err == nil {
			return []string{filepath.Clean(dir)}, nil
		}
	}
	ids, err := evidence.SessionIDs(os.DirFS(dir))
	for _, id := range ids {
		dirs = append(dirs, filepath.Join(dir, evidence.SessionsDir, id))
	}
	if err == nil && dirs == nil {
		err = fmt.Errorf("%s holds no session; name an artifact folder or a session's folder", dir)
	}
	return dirs, err
}
