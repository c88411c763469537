package logins

import (
	"context"
	"slices"
	"time"

	"github.com/statelock/statelock/internal/store"
)

// A Database is a Storage that replicas share. An agent's next call may reach
// any of them, so each waits for the saves that the others have under way.
type Database struct{ Store *store.Store }

// Get implements Storage.
func (d Database) Get(ctx context.Context, owner Owner, name string) ([]byte, error) {
	return d.Store.Logins().Get(ctx, owner.Tenant, owner.Agent, name)
}

// Update implements Storage.
func (d Database) Update(ctx context.Context, owner Owner, name string, change func([]byte) ([]byte, error)) error {
	return d.Store.Logins().Change(ctx, owner.Tenant, owner.Agent, name, change)
}

// Delete implements Storage.
func (d Database) Delete(ctx context.Context, owner Owner, name string) (bool, error) {
	return d.Store.Logins().Delete(ctx, owner.Tenant, owner.Agent, name)
}

// List implements Storage.
func (d Database) List(ctx context.Context, owner Owner) ([]string, error) {
	return d.Store.Logins().Names(ctx, owner.Tenant, owner.Agent)
}

// announceSave leaves it to the save to report a database that is down.
func (d Database) announceSave(owner Owner) (done func()) {
	ctx := context.Background()
	id, _ := d.Store.Logins().BeginSave(ctx, owner.Tenant, owner.Agent, time.Now())
	return func() { _ = d.Store.Logins().EndSave(ctx, id, time.Now()) } // Otherwise it expires.
}

// awaitSaves does not wait for saves that begin later, which a busy agent may always have.
// It leaves it to the caller's own query to report a database that is down.
func (d Database) awaitSaves(ctx context.Context, owner Owner) {
	awaited, _ := d.Store.Logins().Saves(ctx, owner.Tenant, owner.Agent, time.Now())
	for len(awaited) > 0 {
		time.Sleep(50 * time.Millisecond)
		left, _ := d.Store.Logins().Saves(ctx, owner.Tenant, owner.Agent, time.Now())
		awaited = slices.DeleteFunc(awaited, func(id string) bool { return !slices.Contains(left, id) })
	}
}
