package logins

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/store"
	"github.com/statelock/statelock/internal/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func TestReplicasThatSaveAtOnceLoseNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		ctx, replicas := t.Context(), []*Vault{NewVault(Database{open()}, Key{}), NewVault(Database{open()}, Key{})}
		var want []string
		var sessions []*Login
		for i := range 8 {
			want, sessions = append(want, fmt.Sprint(i), "v"), append(sessions, begin(t, replicas[i%2]))
		}
		var all sync.WaitGroup
		for i, l := range sessions {
			all.Go(func() { save(t, l, state(fmt.Sprint(i), "v")) })
		}
		all.Wait()
		if err := NewVault(Database{open()}, Key{1}).Login(owner, "bank", true).Save(ctx); !errors.Is(err, ErrSealed) {
			t.Errorf("saving with another key: %v", err)
		}
		expect(t, replicas[0], state(want...))

		save(t, replicas[0].Login(owner, "Zoo", true), state())
		if names := must(replicas[1].List(ctx, owner)); !slices.Equal(names, []string{"Zoo", "bank"}) {
			t.Error(names)
		}
		for _, other := range []Owner{{"other", "payer"}, {"acme", "other"}} {
			if len(must(replicas[1].List(ctx, other))) > 0 || must(replicas[1].Delete(ctx, other, "bank")) ||
				must(replicas[1].Login(other, "bank", false).Load(ctx)).Cookies != nil {
				t.Errorf("%v reached another's login", other)
			}
		}

		revoked := begin(t, replicas[0])
		if !must(replicas[1].Delete(ctx, owner, "bank")) {
			t.Error("nothing was deleted")
		}
		if err := revoked.Save(ctx); !errors.Is(err, errDeleted) {
			t.Errorf("a deleted login came back: %v", err)
		}
	})
}

func TestAReplicaWaitsForAnothersSave(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		first, second := open(), open()
		// What a replica left when it died is not waited for.
		must(first.Logins().BeginSave(t.Context(), owner.Tenant, owner.Agent, time.Now().Add(-store.Lease)))
		if saves := must(second.Logins().Saves(t.Context(), owner.Tenant, owner.Agent, time.Now())); len(saves) > 0 {
			t.Fatal("a save outlived its lease")
		}
		l := begin(t, NewVault(Database{first}, Key{}))
		done := l.Ending()
		var saving sync.WaitGroup
		defer saving.Wait()
		saving.Go(func() {
			defer done()
			time.Sleep(100 * time.Millisecond) // Reading the browser's storage takes a while.
			save(t, l, state("sid", "1"))
		})
		expect(t, NewVault(Database{second}, Key{}), state("sid", "1"))
	})
}
