package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/audit"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/server/assembly"
	"github.com/statelock/statelock/internal/store"
)

type sessionsCommand struct {
	List    sessionsListCommand    `cmd:"" help:"List and search the sessions in the evidence."`
	Show    sessionsShowCommand    `cmd:"" help:"Print one session step by step, and verify it."`
	Reindex sessionsReindexCommand `cmd:"" help:"Have the running servers make the database's summaries again, from the evidence."`
}

type evidenceFolder struct {
	Dir string `env:"STATELOCK_ARTIFACT_DIR" default:"artifacts" placeholder:"DIR" help:"The artifact folder, or an unpacked bundle."`
}

func (e evidenceFolder) open() (*audit.Folder, error) {
	dir := cmp.Or(strings.TrimSpace(e.Dir), "artifacts")
	if _, err := os.Stat(filepath.Join(dir, evidence.SessionsDir)); err != nil {
		return nil, fmt.Errorf("%s holds no evidence; name the artifact folder with --dir", dir)
	}
	return audit.NewFolder(dir), nil
}

func chosenSessions(folder *audit.Folder, q audit.Query) (iter.Seq[audit.Summary], error) {
	filter, err := q.Filter()
	if err != nil {
		return nil, err
	}
	return folder.Sessions(context.Background(), filter)
}

type sessionsListCommand struct {
	evidenceFolder
	Query audit.Query `embed:""`
	Limit uint        `placeholder:"N" help:"List only the latest N."`
	JSON  bool        `xor:"format" help:"Print JSON."`
	CSV   bool        `xor:"format" help:"Print CSV, with a row for each session."`
	Steps bool        `xor:"format" name:"steps-csv" help:"Print CSV, with a row for each step."`
}

func (sessionsListCommand) Help() string {
	return `Examples:

	statelock sessions list --search INV-1042
	statelock sessions list --outcome unconfirmed --since 24h`
}

func (c sessionsListCommand) Validate() error {
	_, err := c.Query.Filter()
	return err
}

func (c sessionsListCommand) writeCSV(folder *audit.Folder, sessions []audit.Summary) error {
	ids := []string{}
	for _, s := range sessions {
		ids = append(ids, s.ID)
	}
	report, err := folder.Verify("", ids...)
	if err != nil {
		return err
	}
	check := func(h audit.Header) audit.Check { return folder.Check(report, h.ID) }
	if c.CSV {
		return audit.WriteSessionsCSV(os.Stdout, slices.Values(sessions), check)
	}
	return audit.WriteStepsCSV(os.Stdout, slices.Values(sessions), func(h audit.Header) (*audit.Session, error) { return folder.Session("", h.ID) }, check)
}

func (c sessionsListCommand) Run() error {
	folder, err := c.open()
	if err != nil {
		return err
	}
	all, err := chosenSessions(folder, c.Query)
	if err != nil {
		return err
	}
	var sessions []audit.Summary
	for s := range all {
		if sessions = append(sessions, s); uint(len(sessions)) == c.Limit {
			break
		}
	}
	switch {
	case c.JSON:
		return printJSON(sessions)
	case c.CSV, c.Steps:
		return c.writeCSV(folder, sessions)
	case len(sessions) == 0:
		say("no session matches")
		return nil
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SESSION\tSTARTED (UTC)\tTENANT\tAGENT\tOUTCOME\tSTEPS\tNOTES")
	for _, s := range sessions {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d\t%s\n", s.ID, s.StartedAt.UTC().Format(time.DateTime),
			printable(s.TenantID), printable(s.AgentID), s.Outcome, s.Steps, printable(sessionNotes(s)))
	}
	return table.Flush()
}

func sessionNotes(s audit.Summary) string {
	var notes []string
	for i, count := range []int{s.Unconfirmed, s.Shadow, s.Reviewed, s.StoppedWrites} {
		if count > 0 {
			notes = append(notes, fmt.Sprintf("%d %s", count, []string{"unconfirmed", "would be blocked", "reviewed", "writes stopped"}[i]))
		}
	}
	return strings.TrimSpace(strings.Join(slices.Concat(notes, s.Rules, s.Matches), ", ") + " " + s.Problem)
}

type sessionsShowCommand struct {
	evidenceFolder
	ID   string `arg:"" help:"The session's id."`
	JSON bool   `help:"Print JSON."`
}

func (c sessionsShowCommand) Run() error {
	folder, err := c.open()
	if err != nil {
		return err
	}
	s, err := folder.Session("", strings.TrimSpace(c.ID))
	if err != nil {
		return err
	}
	if s.Page(0, s.Steps); c.JSON {
		return printJSON(s)
	}
	line := func(format string, args ...any) { fmt.Println(printable(fmt.Sprintf(format, args...))) }
	line("Session %s of %s (%s): %s", s.ID, s.AgentID, s.TenantID, s.Outcome)
	line("Started %s", s.StartedAt.UTC().Format(time.RFC3339))
	for _, p := range s.Policies {
		line("Policy  %s, SHA-256 %s", p.Name, p.SHA256)
	}
	for i, step := range s.Timeline {
		line("")
		line("%d. %s  %s: %s", i+1, step.At.UTC().Format(time.TimeOnly), step.Summary, strings.ToUpper(step.Result))
		printStep(step, func(label, format string, args ...any) { line("   %-9s %s", label, fmt.Sprintf(format, args...)) })
	}
	report, err := folder.Verify("", s.ID)
	if err != nil {
		return err
	}
	line("")
	if printReport(os.Stdout, report); !report.OK {
		return errors.New("the session failed verification")
	}
	return nil
}

func printStep(step *audit.Step, line func(label, format string, args ...any)) {
	if step.URL != "" {
		line("Page", "%s", step.URL)
	}
	if step.Person != "" {
		line("Person", "%s", step.Person)
	}
	if step.Typed != "" {
		line("Typed", "%s", step.Typed)
	}
	values := step.Values()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		line("Value", "%s: %s", name, values[name])
	}
	for _, v := range []*audit.Verdict{step.Verdict, step.PostVerdict} {
		if v != nil && v.Rule != "" {
			line("Rule", "%s: %s", v.Rule, v.Reason)
		}
	}
	for _, v := range step.Shadow {
		line("Shadow", "%s: %s", v.PolicyID, v.Reason)
	}
	if step.Review != nil {
		line("Review", "%s %s %s", step.Review.Status, strings.Join(step.Reviewers(), ", "), step.Review.Comment)
	}
	if step.Unconfirmed() {
		line("Check", "%s", strings.TrimSpace("This was sent and never confirmed. "+step.Unknown))
	}
	for _, r := range step.Requests {
		line("Request", "%s", strings.TrimSpace(strings.Join(slices.Concat(r.Operations, []string{r.Method, r.URL, r.Note()}), " ")))
	}
	for _, when := range []string{"before", "review", "after"} {
		if file := step.Screenshots[when]; file != "" {
			line("Picture", "%s", file)
		}
	}
}

type sessionsReindexCommand struct{}

func (sessionsReindexCommand) Run() error {
	return withServersStore(func(ctx context.Context, state *store.Store) error {
		n, err := state.Reindex(ctx)
		if err == nil && n == 0 {
			return errors.New("no server runs on this database; start one, and run this again")
		} else if err == nil {
			say("the servers will summarize %s again, in the background", count(n, "log"))
		}
		return err
	})
}

type exportCommand struct {
	evidenceFolder
	IDs             []string    `arg:"" optional:"" name:"session" help:"The sessions to export. Without any, all that the filters choose."`
	Out             string      `short:"o" required:"" placeholder:"FILE" help:"A new file: NAME.zip for a bundle, or NAME.html for its report alone."`
	Query           audit.Query `embed:""`
	WithoutPolicies bool        `help:"Leave out the copies of the policy files, keeping their hashes."`
}

func (exportCommand) Help() string {
	return `A bundle holds the sessions' evidence and report.html. It is signed, so it needs the signing key.

Example:

	statelock export --tenant acme --since 2026-03-01 --until 2026-03-31 --out march.zip`
}

func (c exportCommand) isReport() bool { return strings.EqualFold(filepath.Ext(c.Out), ".html") }

func (c exportCommand) Validate() error {
	if c.Out != "" && !c.isReport() && !strings.EqualFold(filepath.Ext(c.Out), ".zip") {
		return errors.New("--out must end in .zip or .html")
	} else if len(c.IDs) > 0 && c.Query != (audit.Query{}) {
		return errors.New("name sessions or give filters, not both")
	}
	_, err := c.Query.Filter()
	return err
}

func (c exportCommand) Run() error {
	folder, err := c.open()
	if err != nil {
		return err
	}
	ids, err := c.sessions(folder)
	if err != nil {
		return err
	}
	write, whole, err := c.prepare(folder, ids)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(c.Out, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(c.Out))
	}
	say("wrote %s; sessions: %d", c.Out, len(ids))
	if !whole {
		return errors.New("the exported evidence failed verification; the report names the faults")
	}
	return nil
}

func (c exportCommand) sessions(folder *audit.Folder) (ids []string, err error) {
	if len(c.IDs) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(c.IDs))), nil
	}
	all, err := chosenSessions(folder, c.Query)
	if err != nil {
		return nil, err
	}
	for s := range all {
		if c.isReport() || folder.Exportable(s.ID) {
			ids = append(ids, s.ID)
		} else if s.Outcome == audit.Missing {
			return nil, fmt.Errorf("session %s is missing; run `statelock verify`, and name the sessions to export without it", s.ID)
		} else {
			say("left out session %s, which is %s", s.ID, s.Outcome)
		}
	}
	if slices.Reverse(ids); len(ids) == 0 {
		return nil, errors.New("no session matches")
	}
	return ids, nil
}

func (c exportCommand) prepare(folder *audit.Folder, ids []string) (write func(io.Writer) error, whole bool, err error) {
	if c.isReport() {
		checked, err := folder.Verify("", ids...)
		return func(w io.Writer) error { return folder.WriteReport(w, ids, checked) }, err == nil && checked.OK, err
	}
	settings, err := config.Load(os.Environ())
	if err != nil {
		return nil, false, err
	}
	file, err := assembly.SigningKeyFile(settings)
	if err != nil {
		return nil, false, err
	}
	bundle, checked, err := folder.Bundle("", ids...)
	if err != nil {
		return nil, false, err
	}
	if bundle.Key, err = signed.ReadKey(file); err == nil && len(checked.Keys) > 0 && !slices.Contains(checked.Keys, bundle.Key.Public) {
		err = fmt.Errorf("%s did not sign this evidence", file)
	}
	if err != nil {
		return nil, false, fmt.Errorf("a bundle needs the signing key: %w; name it in STATELOCK_SIGNING_KEY_FILE, or export only the report, as NAME.html", err)
	}
	bundle.WithoutPolicies = c.WithoutPolicies
	return bundle.Write, checked.OK, nil
}
