package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/agent/demo"
	"github.com/statelock/statelock/internal/agent/load"
	"github.com/statelock/statelock/internal/browser/logins"
	"github.com/statelock/statelock/internal/browser/pool"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server"
	"github.com/statelock/statelock/internal/server/assembly"
	"github.com/statelock/statelock/internal/server/auth"
)

type doctorCommand struct{}

func (doctorCommand) Help() string {
	return "Run it as the server's user, with the server's settings. It writes no evidence, and exits 1 if a check fails."
}

// A warning is a finding that the server runs with.
type warning string

func (w warning) Error() string { return string(w) }

type doctor struct {
	*config.Settings
	// policies is nil if they or the keys have an error.
	policies *policy.Set
	keys     *auth.Keys
	failed   int
}

func (doctorCommand) Run(plugins assembly.Plugins) error {
	ctx, stop := interruptible()
	defer stop()
	settings, err := quietSettings()
	d := &doctor{Settings: settings}
	if d.report("settings", "valid", err) {
		d.checkNames()
		d.checkFiles()
		d.checkSigningKey()
		d.checkLogins()
		d.checkServices(ctx, plugins)
		d.checkTLS()
		d.checkDatabase(ctx)
		if d.checkBrowser(ctx) {
			d.checkSession(ctx)
		}
		d.checkMemory()
	}
	if d.failed > 0 {
		return fmt.Errorf("%d of the checks failed", d.failed)
	}
	return nil
}

func (d *doctor) report(check, found string, err error) (passed bool) {
	status := "ok"
	if _, mild := errors.AsType[warning](err); mild {
		status, found = "warn", err.Error()
	} else if err != nil {
		status, found = "FAIL", err.Error()
		d.failed++
	}
	fmt.Fprintf(auth.Redact(os.Stdout), "%-4s  %-9s %s\n", status, check, strings.ReplaceAll(found, "\n", "\n"+strings.Repeat(" ", 16)))
	return status != "FAIL"
}

func (d *doctor) checkNames() {
	for _, name := range config.Unknown(os.Environ()) {
		d.report("settings", "", warning(name+" is not a setting; see docs/settings.md"))
	}
}

func (d *doctor) checkFiles() {
	var err error
	d.policies, err = assembly.LoadPolicies(d.Settings)
	d.report("policy", d.PolicyFile, err)
	if d.keys, err = assembly.LoadKeys(d.Settings); err != nil {
		d.policies = nil
	} else if d.keys == nil {
		err = warning("authentication is off: whoever reaches the port can act as any agent")
	}
	d.report("keys", d.AuthKeysFile, err)
	if d.SecretsFile != "" {
		_, err = assembly.LoadSecrets(d.Settings, d.keys)
		d.report("secrets", d.SecretsFile, err)
	}
	d.report("evidence", d.ArtifactDir+" can be written", writableOnceMade(d.ArtifactDir))
}

// writableOnceMade allows for a missing folder, which the server makes if the one above takes it.
func writableOnceMade(dir string) error {
	dir, err := filepath.Abs(dir)
	for err == nil {
		if err = server.Writable(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
			break
		}
		dir, err = filepath.Dir(dir), nil
	}
	return err
}

func (d *doctor) checkSigningKey() {
	if file, err := assembly.SigningKeyFile(d.Settings); err != nil {
		d.report("signing", "", err)
	} else {
		d.checkKeyFile("signing", file, func() error { _, err := signed.ReadKey(file); return err })
	}
}

func (d *doctor) checkLogins() {
	file := d.SavedSessionsKeyFile
	if file == "" {
		return
	}
	err := assembly.CheckLoginPlaces(d.Settings)
	if err == nil && d.SavedSessionsDir != "" {
		err = writableOnceMade(d.SavedSessionsDir)
	}
	if err != nil {
		d.report("logins", "", err)
	} else {
		d.checkKeyFile("logins", file, func() error { _, err := logins.ReadKey(file); return err })
	}
}

// checkKeyFile reads a key only if there is one, since making it is the server's job.
func (d *doctor) checkKeyFile(check, file string, read func() error) {
	if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
		d.report(check, file, read())
	} else if err := writableOnceMade(filepath.Dir(file)); err != nil {
		d.report(check, "", fmt.Errorf("the key %s does not exist, and cannot be made: %w", file, err))
	} else if assembly.IsReplica(d.Settings) {
		d.report(check, "", warning(file+" does not exist; replicas must share one key, so only the first to start may make it"))
	} else {
		d.report(check, "the server will make the key "+file, nil)
	}
}

func (d *doctor) checkServices(ctx context.Context, plugins assembly.Plugins) {
	err := assembly.CheckServices(ctx, d.Settings, plugins)
	d.report("services", "the settings for witnesses, S3, webhooks, plugins and the vision model are valid", err)
}

func (d *doctor) checkTLS() {
	config, err := server.TLS(d.Settings, slog.New(slog.DiscardHandler))
	if config == nil {
		d.report("TLS", "not set: the server speaks plain HTTP", err)
		return
	}
	certificate, _ := config.GetCertificate(nil) // It keeps the one that has just been read.
	expires := certificate.Leaf.NotAfter
	if left := time.Until(expires); left < 0 {
		err = errors.New("the certificate expired on " + expires.Format(time.DateOnly))
	} else if left < 14*24*time.Hour {
		err = warning("the certificate expires on " + expires.Format(time.DateOnly))
	}
	d.report("TLS", "valid until "+expires.Format(time.DateOnly), err)
}

func (d *doctor) checkDatabase(ctx context.Context) {
	if d.DatabaseURL == "" {
		d.report("database", "SQLite, in the evidence folder", nil)
	} else {
		state, err := assembly.OpenStore(d.Settings)
		if err == nil {
			err = state.Close()
		}
		if !d.report("database", "it answers, and its schema is up to date", err) {
			return
		}
	}
	d.checkCluster(ctx)
	if _, err := assembly.SigningKeyFile(d.Settings); err == nil && d.policies != nil {
		d.report("counts", "none is missing, and the policy leaves none behind", assembly.CheckCounts(ctx, d.Settings, d.policies, d.keys))
	}
}

func (d *doctor) checkBrowser(ctx context.Context) (starts bool) {
	launcher, err := pool.NewLauncher(ctx, d.Settings, slog.New(slog.DiscardHandler))
	if err != nil {
		return d.report("browser", "", err)
	}
	if upstream := launcher.Upstream(); upstream != nil {
		conn, err := upstream.Dial(ctx)
		if d.report("proxy", "it takes connections", err) {
			_ = conn.Close()
		}
	}
	browser, err := launcher.Launch(ctx)
	if err != nil {
		return d.report("browser", "", err)
	}
	starts = d.report("browser", browser.Product(), browser.Close())
	if _, whyOff := launcher.Sandbox(); whyOff != "" {
		err = warning("off: " + whyOff)
	}
	d.report("sandbox", "on", err)
	return starts
}

func (d *doctor) checkSession(ctx context.Context) {
	dir, err := os.MkdirTemp("", "statelock-doctor-")
	if err == nil {
		defer os.RemoveAll(dir)
		trial := d.ForTrial(dir)
		err = withDemoServer(ctx, trial, demo.Check)
		err = cmp.Or(err, wantWholeEvidence(trial, 2))
	}
	d.report("sessions", "a wrong payment was blocked, a right one was made, and their evidence verifies", err)
}

func (d *doctor) checkMemory() {
	room, err := load.Room()
	if err != nil {
		return // Only Linux says.
	}
	found := fmt.Sprintf("room for about %d sessions with small pages; STATELOCK_MAX_SESSIONS is %d", room, d.MaxSessions)
	if room < d.MaxSessions {
		err = warning(found)
	}
	d.report("memory", found, err)
}
