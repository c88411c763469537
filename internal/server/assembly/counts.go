package assembly

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/store"
)

// counts sees to it that what limit and unique have counted is lost only by an operator's signed decision.
type counts struct {
	settings *config.Settings
	state    *store.Store
	log      *evidence.Store
	receipts *receipts
}

// patience bounds how long a database that is down holds up a reload, which may revoke a key, or a stop.
const patience = 5 * time.Second

// keepCounts fails if counts are missing, or if the policies or the keys would leave some behind.
func (s *Server) keepCounts() (err error) {
	c := &counts{settings: s.opts.Settings, state: s.opts.Store, log: s.opts.Evidence}
	if c.receipts, err = findReceipts(c.settings); err != nil {
		return err
	}
	if err := c.adopt(s.opts.Policies); err != nil {
		return err
	}
	if err := c.checkTenants(context.Background(), s.opts.Keys); err != nil {
		return err
	}
	// No action gains by a release before that is signed.
	c.state.Counted = func(ctx context.Context, r store.Receipt) error {
		return errors.Join(c.signChanges(ctx), c.receipts.counted(r))
	}
	s.counts, s.closers = c, append(s.closers, c.close)
	return nil
}

// CheckCounts finds what keepCounts would, and changes no counts.
func CheckCounts(ctx context.Context, settings *config.Settings, policies *policy.Set, keys *auth.Keys) (err error) {
	c := &counts{settings: settings}
	if c.receipts, err = findReceipts(settings); err != nil {
		return err
	}
	if file, isFile := DatabaseFile(settings); isFile {
		if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
			return errors.Join(c.checkPlaces(policies), c.receipts.check(ctx, nil, time.Now()))
		}
	}
	if c.state, err = OpenStore(settings); err != nil {
		return err
	}
	defer c.state.Close()
	return errors.Join(c.try(ctx, policies, true), c.checkTenants(ctx, keys))
}

// adopt has the database count under these policies' controls from now on.
func (c *counts) adopt(policies *policy.Set) error {
	ctx := context.Background()
	// What was dropped to let these policies in is signed before they are.
	if err := c.signChanges(ctx); err != nil {
		return err
	}
	if err := c.try(ctx, policies, false); err != nil {
		return err
	}
	return c.receipts.renew(ctx, c.state, time.Now())
}

// reload is adopt, except that a database that is down holds up no policies that count as the old ones do.
func (c *counts) reload(old, next *policy.Set) error {
	same := slices.EqualFunc(old.Controls(), next.Controls(), func(a, b policy.Control) bool {
		return a.AgentID == b.AgentID && a.Rule == b.Rule && a.Name == b.Name && a.Per == b.Per && len(a.Rules) == len(b.Rules)
	})
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if same && c.state.Ping(ctx) != nil {
		return nil //nolint:nilerr // Whatever needs the database reports it.
	}
	return c.adopt(next)
}

func (c *counts) try(ctx context.Context, policies *policy.Set, dryRun bool) error {
	if err := errors.Join(c.checkPlaces(policies), c.receipts.check(ctx, c.state, time.Now())); err != nil {
		return err
	}
	orphans, err := c.state.Adopt(ctx, policies.Controls(), time.Now(), dryRun)
	errs := []error{err}
	for _, o := range orphans {
		_, hasPolicy := policies.Agent(o.AgentID)
		errs = append(errs, orphaned(o, hasPolicy))
	}
	return errors.Join(errs...)
}

func (c *counts) checkPlaces(policies *policy.Set) error {
	file, isFile := DatabaseFile(c.settings)
	if isFile && isWithin(c.settings.ArtifactDir, file) && !c.receipts.outliveEvidence() && policies.Controls() != nil {
		return errors.New("what limit and unique count would go unnoticed with the evidence folder, since the signing key's folder cannot be written; " +
			"make it writable, or name a database outside the evidence folder in STATELOCK_DATABASE_URL")
	}
	return nil
}

func orphaned(o store.Orphan, hasPolicy bool) error {
	name := "'" + strings.ReplaceAll(o.Control, "'", "''") + "'"
	rule := "the rule that takes its place"
	if len(o.Heirs) == 1 {
		rule = "the " + o.Rule + " at " + o.Heirs[0].Rules[0].String()
	}
	carry := fmt.Sprintf("To carry them over, add this option to %s: name: %s", rule, name)
	if !hasPolicy {
		carry = "If the agent has a new id, carry them over: " + shellquote.Join("statelock", "controls", "move", "--agent-id", o.AgentID, "--to-agent-id", "NEW_ID")
	}
	drop := "To drop them on purpose: " + shellquote.Join("statelock", "controls", "drop", "--agent-id", o.AgentID, "--rule", o.Rule, "--control", o.Control)
	if o.Shared {
		drop = "To start that rule afresh, load the policy once without it"
	}
	return fmt.Errorf("the policy would lose counts: the agent %s has %d under the %s %s, which a rule would no longer read\n  %s\n  %s",
		o.AgentID, o.Counts, o.Rule, name, carry, drop)
}

func (c *counts) signChanges(ctx context.Context) error {
	return c.state.SignChanges(ctx, func(change store.Change) error {
		return c.log.CountsChanged(change.TenantID, change.AgentID, fmt.Sprintf("At %s an operator %s %s", change.At.Format(time.RFC3339), change.Kind, change.Detail))
	})
}

// close leaves an exact receipt. A database that is down, or has lost counts, leaves the last one standing.
func (c *counts) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if c.receipts.check(ctx, c.state, time.Now()) != nil || c.state.Ping(ctx) != nil {
		return nil //nolint:nilerr // The next start reports it.
	}
	return errors.Join(c.signChanges(ctx), c.receipts.renew(ctx, c.state, time.Now()))
}
