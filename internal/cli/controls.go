package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/server/assembly"
	"github.com/statelock/statelock/internal/store"
)

// withServersStore runs work on the database of the server that has these settings.
func withServersStore(work func(context.Context, *store.Store) error) error {
	settings, err := config.Load(os.Environ())
	if err != nil {
		return err
	}
	// A new, empty file would say that nothing is reserved.
	if path, isFile := assembly.DatabaseFile(settings); isFile {
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("%w; set STATELOCK_ARTIFACT_DIR or STATELOCK_DATABASE_URL as the server has it", err)
		}
	}
	return withStore(settings, work)
}

func withStore(settings *config.Settings, work func(context.Context, *store.Store) error) error {
	state, err := assembly.OpenStore(settings)
	if err != nil {
		return err
	}
	return errors.Join(work(context.Background(), state), state.Close())
}

type controlsCommand struct {
	List    listControlsCommand    `cmd:"" help:"List what unique rules and limits over a time have let through, the latest first."`
	Release releaseControlsCommand `cmd:"" help:"Let a used value through again, or take an amount off its limit."`
	Drop    dropControlsCommand    `cmd:"" help:"Give up counts on purpose, so that the server starts or reloads without them."`
	Move    moveControlsCommand    `cmd:"" help:"Carry an agent's counts over to its new id or tenant."`
	Import  importControlsCommand  `cmd:"" help:"Carry the counts of another database over to this one."`
}

func (controlsCommand) Help() string {
	return `They use the database that STATELOCK_ARTIFACT_DIR or STATELOCK_DATABASE_URL names, also while a server runs.
The server signs each change into its log.

Examples:

	statelock controls list --agent-id ap_agent --value DEP-1042
	statelock controls release k3v7q2m4xw5a
	statelock controls import sqlite:archive/state/statelock.db`
}

type listControlsCommand struct {
	Tenant  string `help:"Only this tenant's."`
	AgentID string `name:"agent-id" help:"Only this agent's."`
	Session string `help:"Only this session's."`
	Rule    string `enum:",limit,unique" default:"" help:"Only those of limit, or of unique."`
	Value   string `help:"Only this value or amount, as it is listed."`
	Limit   uint32 `default:"100" help:"The most to list."`
	JSON    bool   `name:"json" help:"Print JSON."`
}

func (c listControlsCommand) Run() error {
	return withServersStore(func(ctx context.Context, state *store.Store) error {
		like := store.Reservation{TenantID: c.Tenant, AgentID: c.AgentID, SessionID: c.Session, Rule: c.Rule, Value: c.Value}
		found, err := state.Reservations(ctx, like, int(c.Limit)+1)
		if err != nil {
			return err
		}
		if len(found) > int(c.Limit) {
			found = found[:c.Limit]
			say("there are more than these %d; raise --limit, or filter", c.Limit)
		}
		if c.JSON {
			return json.NewEncoder(os.Stdout).Encode(map[string]any{"reservations": found})
		}
		return printReservations(found)
	})
}

type releaseControlsCommand struct {
	IDs []string `arg:"" name:"id" help:"Ids from the list."`
}

func (c releaseControlsCommand) Run() error {
	return withServersStore(func(ctx context.Context, state *store.Store) error {
		released, err := state.Release(ctx, slices.Compact(slices.Sorted(slices.Values(c.IDs))))
		if err != nil {
			return fmt.Errorf("%w; nothing was released", err)
		}
		say("released %d", len(released))
		return printReservations(released)
	})
}

type dropControlsCommand struct {
	AgentID string `name:"agent-id" help:"The agent, in every tenant."`
	Rule    string `enum:",limit,unique" default:"" help:"limit or unique."`
	Control string `help:"The control, as it is listed."`
	Missing bool   `help:"Give up the counts that a start finds missing from the database."`
}

func (c dropControlsCommand) Validate() error {
	if named := []string{c.AgentID, c.Rule, c.Control}; c.Missing && strings.Join(named, "") != "" || !c.Missing && slices.Contains(named, "") {
		return errors.New("give either --agent-id, --rule and --control, or --missing")
	}
	return nil
}

func (c dropControlsCommand) Run() error {
	if c.Missing {
		return withNewStore(func(ctx context.Context, state *store.Store) error {
			err := state.GiveUp(ctx)
			if err == nil {
				say("gave up the counts that are missing from %s", state)
			}
			return err
		})
	}
	return withServersStore(func(ctx context.Context, state *store.Store) error {
		n, err := state.Drop(ctx, c.AgentID, c.Rule, c.Control)
		return sayChanged("dropped", n, err)
	})
}

type moveControlsCommand struct {
	AgentID   string `name:"agent-id" required:"" help:"The agent that has the counts."`
	Tenant    string `help:"Only those in this tenant."`
	ToAgentID string `name:"to-agent-id" help:"Its new id."`
	ToTenant  string `help:"Its new tenant. It needs --tenant."`
}

func (c moveControlsCommand) Validate() error {
	if c.ToAgentID+c.ToTenant == "" || c.ToTenant != "" && c.Tenant == "" {
		return errors.New("give --to-agent-id, or --tenant with --to-tenant")
	}
	return nil
}

func (c moveControlsCommand) Run() error {
	return withServersStore(func(ctx context.Context, state *store.Store) error {
		n, err := state.Move(ctx, store.Owner{TenantID: c.Tenant, AgentID: c.AgentID}, store.Owner{TenantID: c.ToTenant, AgentID: c.ToAgentID})
		return sayChanged("moved", n, err)
	})
}

type importControlsCommand struct {
	From string `arg:"" name:"database" help:"sqlite:PATH or postgres://USER:PASSWORD@HOST/DATABASE. Its tables are brought up to date."`
}

func (c importControlsCommand) Run() error {
	if path, isFile := strings.CutPrefix(c.From, "sqlite:"); isFile {
		if _, err := os.Stat(path); err != nil {
			return err
		}
	}
	return withNewStore(func(ctx context.Context, state *store.Store) error {
		from, err := store.Open(ctx, c.From)
		if err != nil {
			return fmt.Errorf("cannot open the database to import: %w", err)
		}
		defer from.Close()
		if from.String() == state.String() && strings.HasPrefix(c.From, "sqlite:") {
			return fmt.Errorf("%s is the server's own database; name the old one, where it is now", from)
		}
		n, err := state.Import(ctx, from)
		return sayChanged("imported", n, err)
	})
}

// withNewStore is withServersStore for a database that may have yet to be made.
func withNewStore(work func(context.Context, *store.Store) error) error {
	settings, err := config.Load(os.Environ())
	if err != nil {
		return err
	}
	return withStore(settings, work)
}

func sayChanged(verb string, n int64, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return errors.New("there are no such counts; see `statelock controls list`")
	} else if err == nil {
		say("%s %s", verb, count(int(n), "count"))
	}
	return err
}

func printReservations(reservations []store.Reservation) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tTIME\tTENANT\tAGENT\tRULE\tCONTROL\tVALUE\tSESSION")
	for _, r := range reservations {
		// The value is a page's text, which must not steer the terminal.
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			r.ID, r.ReservedAt.Format(time.RFC3339), r.TenantID, r.AgentID, r.Rule, r.Control, strconv.QuoteToGraphic(r.Value), r.SessionID)
	}
	return table.Flush()
}
