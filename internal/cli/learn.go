package cli

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/learn"
)

type policyLearnCommand struct {
	Sources []string `arg:"" name:"source" help:"HAR files, sessions' folders, or artifact folders."`
	AgentID string   `name:"agent-id" placeholder:"ID" help:"The agent. With --update it is needed only if the file has several."`
	Out     string   `placeholder:"FILE" xor:"file" help:"Write a new policy here, and its cases beside it."`
	Update  string   `placeholder:"FILE" xor:"file" help:"Add to this policy, and print the difference."`
	Force   bool     `help:"Let --out replace files."`
}

func (policyLearnCommand) Help() string {
	return `Do the job once with the browser's Network panel open, and export a HAR:

	statelock policy learn job.har --agent-id ap_agent --out policy.yaml`
}

func (c policyLearnCommand) Validate() error {
	if c.Update == "" && (c.Out == "" || strings.TrimSpace(c.AgentID) == "") {
		return errors.New("give --agent-id and --out for a new policy, or --update to add to one")
	}
	return nil
}

func (c policyLearnCommand) Run() error {
	if c.Update != "" {
		return c.update()
	}
	suffix := filepath.Ext(c.Out)
	if !casesSuffix.MatchString(".test"+suffix) || casesSuffix.MatchString(c.Out) {
		return errors.New("--out needs a name such as policy.yaml, so that its cases can be policy.test.yaml")
	}
	casesFile := strings.TrimSuffix(c.Out, suffix) + ".test" + suffix
	for _, name := range []string{c.Out, casesFile} {
		if _, err := os.Lstat(name); err == nil && !c.Force {
			return fmt.Errorf("%s exists; add to the policy with --update, or replace it with --force", name)
		}
	}
	run := learn.NewRun(nil)
	if err := c.read(run, c.AgentID); err != nil {
		return err
	}
	draft, err := run.Draft()
	if err != nil {
		return err
	}
	text := []byte(draft.Policy(c.AgentID))
	if _, err := policy.Load(policy.File{Name: c.Out, Data: text}); err != nil {
		return err
	}
	cases, err := draft.Cases()
	if err != nil {
		return err
	}
	for name, data := range map[string][]byte{c.Out: text, casesFile: []byte(cases)} {
		if err := replaceFile(name, data); err != nil {
			return err
		}
	}
	sayRemarks(draft)
	say("wrote %s (%s from %s) and %s", c.Out, count(len(draft.Operations), "operation"), count(run.Requests(), "request"), casesFile)
	return nil
}

func sayRemarks(draft *learn.Draft) {
	for _, remark := range draft.Remarks() {
		say("%s", printable(remark))
	}
}

func replaceFile(name string, data []byte) error {
	if target, err := filepath.EvalSymlinks(name); err == nil {
		name = target
	}
	if err := renameio.WriteFile(name, data, 0o644, renameio.WithTempDir(filepath.Dir(name))); err != nil {
		return fmt.Errorf("cannot write %s: %w", name, cause(err))
	}
	return nil
}

// cause leaves out the path, which the caller names.
func cause(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

func (c policyLearnCommand) update() error {
	set, err := loadAsEnforced([]string{c.Update})
	if err != nil {
		return err
	}
	id, ids := c.AgentID, set.AgentIDs()
	if id == "" && len(ids) == 1 {
		id = ids[0]
	}
	agent, found := set.Agent(id)
	if !found {
		return fmt.Errorf("name one of the agents of %s with --agent-id: %s", c.Update, strings.Join(ids, ", "))
	}
	old, err := readYAML(c.Update)
	if err != nil {
		return err
	}
	run := learn.NewRun(agent)
	if err := c.read(run, id); err != nil {
		return err
	}
	updated, draft, err := run.Update(policy.File{Name: c.Update, Data: old}, id)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Update, err)
	} else if bytes.Equal(old, updated) {
		say("%s needs nothing more for these %s", c.Update, count(run.Requests(), "request"))
		return nil
	}
	if err := replaceFile(c.Update, updated); err != nil {
		return err
	}
	for line := range strings.Lines(string(diff.Diff(c.Update, old, c.Update, updated))) {
		show("%s", strings.TrimRight(line, "\r\n"))
	}
	sayRemarks(draft)
	say("updated %s", c.Update)
	return nil
}

// read adds each source to the run. Of a folder with many sessions it takes those of the agent.
func (c policyLearnCommand) read(run *learn.Run, agentID string) error {
	for _, name := range c.Sources {
		info, err := os.Stat(name)
		if err == nil && info.IsDir() {
			err = learnEvidence(run, name, agentID)
		} else if err == nil {
			err = learnHAR(run, name, info.Size())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, cause(err))
		}
	}
	if run.Requests() == 0 {
		return errors.New("the sources hold no request to a site")
	}
	return nil
}

func learnEvidence(run *learn.Run, folder, agentID string) error {
	dirs, err := sessionDirs(folder)
	if err != nil {
		return errors.New("it holds no session; name a HAR file, a session's folder or an artifact folder")
	}
	if dirs[0] != filepath.Clean(folder) {
		dirs = slices.DeleteFunc(dirs, func(dir string) bool {
			header, _ := evidence.ReadHeader(dir) // A session that never began its records has no agent.
			return header.AgentID != agentID
		})
	}
	if len(dirs) == 0 {
		return fmt.Errorf("it holds no session of the agent %s; to learn from another's, name that session's folder", agentID)
	}
	for _, dir := range dirs {
		if err := run.ReadEvidence(dir); err != nil {
			return err
		}
	}
	return nil
}

// learnHAR also reads the archive that Playwright makes of a HAR and its bodies.
func learnHAR(run *learn.Run, name string, size int64) error {
	beside := os.DirFS(filepath.Dir(name))
	open := func() (io.ReadCloser, error) { return os.Open(name) }
	if strings.EqualFold(filepath.Ext(name), ".zip") {
		archive, err := zip.OpenReader(name)
		if err != nil {
			return errors.New("it is cut short, or is no zip archive")
		}
		defer archive.Close()
		i := slices.IndexFunc(archive.File, func(f *zip.File) bool { return strings.HasSuffix(f.Name, ".har") })
		if i < 0 {
			return errors.New("the archive holds no HAR file")
		}
		beside, open, size = archive, archive.File[i].Open, int64(archive.File[i].UncompressedSize64)
	}
	file, err := open()
	if err != nil {
		return err
	}
	defer file.Close()
	return run.ReadHAR(&progress{Reader: file, name: name, size: size, told: time.Now()}, beside)
}

// progress tells how far a long read has come.
type progress struct {
	io.Reader
	name       string
	size, done int64
	told       time.Time
}

func (p *progress) Read(into []byte) (int, error) {
	const step, longest = 100 << 20, 3 * time.Second
	n, err := p.Reader.Read(into)
	before := p.done
	if p.done += int64(n); p.done/step > before/step || time.Since(p.told) > longest {
		say("%s: read %d of %d MB", p.name, p.done/1e6, max(p.size, p.done)/1e6)
		p.told = time.Now()
	}
	return n, err
}
