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
	if path, isFile := strings.CutPrefix(assembly.DatabaseAddress(settings), "sqlite:"); isFile {
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("%w; set STATELOCK_ARTIFACT_DIR or STATELOCK_DATABASE_URL as the server has it", err)
		}
	}
	state, err := assembly.OpenStore(settings)
	if err != nil {
		return err
	}
	return errors.Join(work(context.Background(), state), state.Close())
}

type controlsCommand struct {
	List    listControlsCommand    `cmd:"" help:"List what unique rules and limits with per have let through, the latest first."`
	Release releaseControlsCommand `cmd:"" help:"Let a used value through again, or take an amount off its limit."`
}

func (controlsCommand) Help() string {
	return `They use the database that STATELOCK_ARTIFACT_DIR or STATELOCK_DATABASE_URL names, also while a server runs.

Examples:

	statelock controls list --agent-id ap_agent --value DEP-1042
	statelock controls release k3v7q2m4xw5a`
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
