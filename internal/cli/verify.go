package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/evidence/verify"
	"github.com/statelock/statelock/internal/evidence/witness"
)

type verifyCommand struct {
	Path        string   `arg:"" help:"An artifact folder, one session's folder, or an exported bundle."`
	Key         []string `placeholder:"KEY" help:"The public key to trust, or a file of such keys. May be repeated."`
	Checkpoint  []string `placeholder:"FILE" sep:"none" help:"A checkpoint that was kept elsewhere. The log must have grown from it. May be repeated."`
	Witness     []string `placeholder:"KEY[@URL]" help:"Require this witness's countersignature. With a URL, also ask it for the last checkpoint that it saw. May be repeated."`
	Strict      bool     `help:"Also fail for a session that is interrupted, running or unsigned, and for an acknowledged loss."`
	AllReplicas bool     `help:"Require the logs of all replicas, as a download of their bucket has them."`
	JSON        bool     `help:"Print the report as JSON."`
}

func (verifyCommand) Help() string {
	return `It exits 0 if all is whole, and 1 if not. It uses no network unless a witness has a URL.

Examples:

	statelock verify artifacts --key "$(statelock signing-key)"
	statelock verify bundle.zip --key acme.pub --strict --json`
}

func (c verifyCommand) Run() error {
	found, err := verify.Open(c.Path)
	if err != nil {
		return err
	}
	defer found.Close()
	opts, refusals, err := c.options(found)
	if err != nil {
		return err
	}
	stop := showProgress(opts.Progress)
	report, err := found.Verify(opts)
	stop()
	if err != nil {
		return err
	}
	report.Faults, report.OK = append(report.Faults, refusals...), report.OK && refusals == nil
	if c.JSON {
		err = printJSON(report)
	} else {
		printReport(os.Stdout, report)
	}
	if err == nil && !report.OK {
		return fmt.Errorf("%s failed verification", c.Path)
	}
	return err
}

// options also returns the faults that a witness has found itself.
func (c verifyCommand) options(found *verify.Evidence) (opts verify.Options, refusals []verify.Fault, err error) {
	opts = verify.Options{Strict: c.Strict, AllReplicas: c.AllReplicas, Checkpoints: map[string][]byte{}, Progress: &verify.Progress{}}
	if opts.Keys, err = keysOrFiles(c.Key); err != nil {
		return opts, nil, err
	}
	for _, name := range c.Checkpoint {
		text, err := readText(name)
		if err != nil {
			return opts, nil, err
		}
		opts.Checkpoints[name] = []byte(strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")) + "\n")
	}
	witnesses, err := keysOrFiles(c.Witness)
	if err != nil {
		return opts, nil, err
	}
	for _, text := range witnesses {
		client, err := witness.Parse(text)
		if err != nil {
			return opts, nil, fmt.Errorf("--witness: %w", err)
		}
		opts.Witnesses = append(opts.Witnesses, client.Key)
		// A bundle has no server's log that could have been rolled back.
		if client.URL == nil || found.Kind() == verify.KindBundle {
			continue
		}
		keys := opts.Keys
		if len(keys) == 0 {
			keys = found.Keys()
		}
		asked, root := len(opts.Checkpoints), c.folder(found)
		logs, _ := evidence.ServerNames(signed.Dir(root)) // Verification reports a bad folder.
		var refused []verify.Fault
		if err = askWitness(client, keys, logs, opts.Checkpoints); err == nil && len(opts.Checkpoints) == asked {
			refused, err = showWitness(client, root, logs, opts.Checkpoints)
		}
		if err == nil && len(opts.Checkpoints) == asked && refused == nil {
			err = fmt.Errorf("%s has no checkpoint of these logs", client.URL.Redacted())
		}
		if refusals = append(refusals, refused...); err != nil {
			return opts, nil, fmt.Errorf("cannot ask the witness %s: %w", client.Key.Name(), err)
		}
	}
	return opts, refusals, nil
}

// folder returns the one whose servers' logs are in the evidence, or beside a session.
func (c verifyCommand) folder(found *verify.Evidence) string {
	root, _ := filepath.Abs(c.Path) // verify.Open has done the same.
	if found.Kind() == verify.KindSession {
		return filepath.Dir(filepath.Dir(root))
	}
	return root
}

// showWitness is for a witness that tells no checkpoints. It shows it each log, and returns those that it refuses.
func showWitness(client *witness.Client, root string, logs []string, checkpoints map[string][]byte) (refused []verify.Fault, _ error) {
	for _, log := range logs {
		note, err := client.Confirm(context.Background(), filepath.Join(root, evidence.ServersDir, log))
		if _, rolledBack := errors.AsType[*evidence.RollbackError](err); rolledBack {
			refused = append(refused, verify.Fault{Path: path.Join(evidence.ServersDir, log), Problem: err.Error()})
		} else if err != nil {
			return nil, err
		} else if note != nil {
			checkpoints[fmt.Sprintf("the witness %s (log %s)", client.Key.Name(), log)] = note
		}
	}
	return refused, nil
}

// askWitness adds the witness's last checkpoint of each log that the keys sign. It asks for
// those numbered from 1, whether or not the folder has them, and for the folder's own, since
// a replica's log has a random number.
func askWitness(client *witness.Client, keys, logs []string, checkpoints map[string][]byte) error {
	for _, key := range keys {
		name, rest, _ := strings.Cut(key, "+")
		id, _, _ := strings.Cut(rest, "+")
		ask := func(n int) (known bool, err error) {
			origin := evidence.ServerOrigin(name, n)
			note, err := client.Latest(context.Background(), origin)
			if note != nil {
				checkpoints[fmt.Sprintf("the witness %s (log %s)", client.Key.Name(), origin)] = note
			}
			return note != nil, err
		}
		next := 1
		for known := true; known; next++ {
			var err error
			if known, err = ask(next); err != nil {
				return err
			}
		}
		for _, log := range logs {
			if n, err := strconv.Atoi(strings.TrimPrefix(log, id+"-")); err != nil || n < next {
				continue
			} else if _, err := ask(n); err != nil {
				return err
			}
		}
	}
	return nil
}

var keyShape = regexp.MustCompile(`\+[0-9a-f]{8}\+`)

// keysOrFiles takes each argument as a key, or as a file with a key on each line.
func keysOrFiles(args []string) (keys []string, err error) {
	for _, arg := range args {
		text := arg
		if !keyShape.MatchString(arg) {
			if text, err = readText(arg); err != nil {
				return nil, fmt.Errorf("%q is not a key, nor a file that can be read: %w", arg, err)
			}
		}
		if len(strings.Fields(text)) == 0 {
			return nil, fmt.Errorf("%s holds no key", arg)
		}
		keys = append(keys, strings.Fields(text)...)
	}
	return keys, nil
}

func readText(name string) (string, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return "", err
	}
	text, _, err := transform.String(textunicode.BOMOverride(transform.Nop), string(data))
	return text, err
}

func showProgress(p *verify.Progress) (stop func()) {
	done := make(chan struct{})
	go func() {
		for ticks := time.Tick(2 * time.Second); ; {
			select {
			case <-done:
				return
			case <-ticks:
				say("checked %d of %d sessions, %d files, %d MB", p.Sessions.Load(), p.Total.Load(), p.Files.Load(), p.Bytes.Load()/1e6)
			}
		}
	}()
	return func() { done <- struct{}{} }
}

func printJSON(v any) error {
	data, err := json.Marshal(v, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err == nil {
		_, err = fmt.Printf("%s\n", data)
	}
	return err
}

// printable keeps a page's or a file's text from steering the terminal or faking a line.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}

func printReport(w io.Writer, r *verify.Report) {
	line := func(format string, args ...any) { fmt.Fprintln(w, printable(fmt.Sprintf(format, args...))) }
	counts, records := map[verify.Status]int{}, 0
	for _, s := range r.Sessions {
		counts[s.Status]++
		records += s.Records
		if note := s.Note(); note != "" && s.Status != verify.Removed {
			line("%s: %s", s.ID, note)
		}
	}
	for _, fault := range r.Faults {
		line("FAULT %s", fault)
	}
	for _, loss := range r.Losses {
		line("LOSS %s", loss.Reason)
	}
	for _, name := range r.Elsewhere {
		line("Log %s is another replica's, and is not here.", name)
	}
	for _, s := range r.Servers {
		line("Log %s has %d entries.", s.Origin, s.Size)
		for _, c := range s.Witnesses {
			line("  %s had countersigned %d of them at %s.", c.Name, c.Size, c.At.Format(time.RFC3339))
		}
	}
	for _, key := range r.Keys {
		line("Trusted key: %s", key)
	}
	if !r.Pinned && len(r.Keys) > 0 {
		line("The evidence itself named the key, which proves less: whoever altered it could have signed it with a new one. Pass --key.")
	}
	if r.Kind == verify.KindSession && len(r.Servers) == 0 {
		line("No server's log is beside this session, so a copy from before its end would not show as such.")
	}
	var parts []string
	for _, status := range []verify.Status{verify.Whole, verify.Running, verify.Interrupted, verify.RolledBack, verify.Unsigned, verify.Removed, verify.Unwitnessed, verify.Altered} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[status], strings.NewReplacer("unwitnessed", "not yet witnessed", "_", " ").Replace(string(status))))
		}
	}
	if len(parts) == 0 {
		parts = []string{"none"}
	}
	verdict := map[bool]string{true: "OK", false: "FAILED"}[r.OK]
	line("%s. Sessions: %s. Signed records: %d.", verdict, strings.Join(parts, ", "), records)
}
