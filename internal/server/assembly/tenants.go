package assembly

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/store"
)

// openers are the roles whose keys open sessions. Either may move while the other stays.
var openers = []auth.Role{auth.Agent, auth.Dispatcher}

// tenantsOf takes nil keys for authentication that is off.
func tenantsOf(keys *auth.Keys, agentID string, roles ...auth.Role) []string {
	if keys == nil {
		return []string{auth.DefaultTenant}
	}
	return keys.TenantsOf(agentID, roles...)
}

// sideBySide reports whether two tenants have keys of one role for an agent's id, and so an agent each.
func sideBySide(keys *auth.Keys, agentID, one, other string) bool {
	return slices.ContainsFunc(openers, func(role auth.Role) bool {
		tenants := tenantsOf(keys, agentID, role)
		return slices.Contains(tenants, one) && slices.Contains(tenants, other)
	})
}

// checkTenants fails if an agent seems to have moved: it has counts in one tenant, and a key in another
// in which it has none, unless those are side by side.
func (c *counts) checkTenants(ctx context.Context, keys *auth.Keys) error {
	owners, err := c.state.Owners(ctx, time.Now())
	errs := []error{err}
	for _, left := range owners {
		tenants := tenantsOf(keys, left.AgentID, openers...)
		fresh := slices.IndexFunc(tenants, func(tenant string) bool {
			return !slices.Contains(owners, store.Owner{TenantID: tenant, AgentID: left.AgentID}) && !sideBySide(keys, left.AgentID, left.TenantID, tenant)
		})
		if fresh >= 0 {
			errs = append(errs, fmt.Errorf("the keys would lose counts: the agent %s has them in the tenant %s, and would start afresh in %s\n"+
				"  To carry them over: %s\n  If these are two agents, give the first the same kind of key in the keys file; it may have disabled: true",
				left.AgentID, left.TenantID, tenants[fresh],
				shellquote.Join("statelock", "controls", "move", "--agent-id", left.AgentID, "--tenant", left.TenantID, "--to-tenant", tenants[fresh])))
		}
	}
	return errors.Join(errs...)
}

// reloadTenants is checkTenants, if an agent that counts has changed its tenants.
func (c *counts) reloadTenants(policies *policy.Set, old, next *auth.Keys) error {
	moved := func(c policy.Control) bool {
		return slices.ContainsFunc(openers, func(role auth.Role) bool {
			return !slices.Equal(tenantsOf(old, c.AgentID, role), tenantsOf(next, c.AgentID, role))
		})
	}
	if !slices.ContainsFunc(policies.Controls(), moved) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return c.checkTenants(ctx, next)
}
