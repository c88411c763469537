package review

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/store"
	"github.com/statelock/statelock/internal/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type replica struct {
	*Desk
	requested chan string
	decided   atomic.Int32
}

func start(t *testing.T, state *store.Store, name string, environ ...string) *replica {
	r := &replica{Desk: NewDesk(state, must(config.Load(environ)), slog.New(slog.DiscardHandler)), requested: make(chan string, 1)}
	r.Announce = func(event string, review *Review) {
		if event == EventRequested {
			r.requested <- review.ID
		} else {
			r.decided.Add(1)
		}
	}
	if err := errors.Join(state.Join(t.Context(), store.Replica{Name: name, Log: name}, time.Now()), r.Sweep(t.Context())); err != nil {
		t.Fatal(err)
	}
	return r
}

// hold returns the id of a review that waits, and a function that waits for its end.
func (r *replica) hold(ctx context.Context, approvals int) (string, func() *Review) {
	ended := make(chan *Review, 1)
	go func() {
		ended <- must(r.Hold(ctx, Review{SessionID: "s", TenantID: "acme", ApprovalsNeeded: approvals}, []byte("\xff\xd8\x00")))
	}()
	return <-r.requested, func() *Review { return <-ended }
}

func TestTwoDifferentReviewersOnAnotherReplica(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		ctx, a, b := t.Context(), start(t, open(), "a"), start(t, open(), "b")
		id, end := a.hold(ctx, 2)
		if _, err := b.Decide(ctx, "other", id, policy.Vote{ReviewerID: "eve", Decision: Approve}); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("another tenant: %v", err)
		}
		if r := must(b.Decide(ctx, "acme", id, policy.Vote{ReviewerID: "first", Decision: Approve, Comment: "nul \x00"})); r.Status != policy.Pending {
			t.Errorf("after one approval: %s", r.Status)
		}
		if _, err := a.Decide(ctx, "acme", id, policy.Vote{ReviewerID: "first", Decision: Approve}); !errors.Is(err, ErrConflict) {
			t.Errorf("the same reviewer again: %v", err)
		}
		must(b.Decide(ctx, "acme", id, policy.Vote{ReviewerID: "second", Decision: Approve, Comment: "fine"}))
		if r := end(); r.Status != policy.Approved || *r.ReviewerID != "second" || *r.Comment != "fine" || r.Votes[0].Comment != "nul \x00" {
			t.Errorf("%+v", r)
		}
		if jpeg := must(b.store.Screenshot(ctx, "acme", id)); string(jpeg) != "\xff\xd8\x00" {
			t.Errorf("the screenshot is %q", jpeg)
		}

		id, end = a.hold(ctx, 2)
		must(a.Decide(ctx, "acme", id, policy.Vote{ReviewerID: "first", Decision: Approve}))
		must(a.Decide(ctx, "acme", id, policy.Vote{ReviewerID: "first", Decision: Deny}))
		if r := end(); r.Status != policy.Denied {
			t.Errorf("after a change of mind: %s", r.Status)
		}
	})
}

func TestNoApprovalFollowsAnOrderToEnd(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		a, b := start(t, open(), "a"), start(t, open(), "b")
		ctx, obey := context.WithCancel(t.Context())
		must(0, a.store.BeginSession(ctx, store.Session{ID: "s", TenantID: "acme", AgentID: "payer", StartedAt: now()}))
		id, end := a.hold(ctx, 1)
		must(0, b.store.RequestEnd(ctx, "acme", "s", "first", ""))
		if _, err := b.Decide(ctx, "acme", id, policy.Vote{ReviewerID: "second", Decision: Approve}); !errors.Is(err, ErrConflict) {
			t.Errorf("the approval: %v", err)
		}
		obey()
		if r := end(); r.Status != policy.Cancelled {
			t.Errorf("the review is %s", r.Status)
		}
	})
}

func TestOfDecisionsAtOnceOneStands(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		replicas := []*replica{start(t, open(), "a"), start(t, open(), "b")}
		id, end := replicas[0].hold(t.Context(), 1)
		stood := make(chan string, 20)
		var all sync.WaitGroup
		for i := range 20 {
			all.Go(func() {
				if r, err := replicas[i%2].Decide(t.Context(), "acme", id, policy.Vote{ReviewerID: "r", Decision: []string{Approve, Deny}[i/2%2]}); err == nil {
					stood <- r.Status
				}
			})
		}
		all.Wait()
		if len(stood) != 1 || <-stood != end().Status || replicas[0].decided.Load()+replicas[1].decided.Load() != 1 {
			t.Error("there was not exactly one decision")
		}
	})
}

func TestAReviewEndsWithoutADecision(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		ctx, hasty := t.Context(), start(t, open(), "hasty", "STATELOCK_REVIEW_TIMEOUT=0.02")
		id, end := hasty.hold(ctx, 1)
		if r := end(); r.Status != policy.Expired || r.DecidedAt == nil {
			t.Errorf("after the timeout: %+v", r)
		}
		if _, err := hasty.Decide(ctx, "acme", id, policy.Vote{ReviewerID: "late", Decision: Approve}); err == nil || err.Error() != "Review is already expired" {
			t.Errorf("a late approval: %v", err)
		}

		agent, leave := context.WithCancel(ctx)
		_, endOnA := start(t, open(), "a").hold(ctx, 1)
		onB, endOnB := start(t, open(), "b").hold(agent, 1)
		restarted := start(t, open(), "a")
		if endOnA().Status != policy.Cancelled || must(restarted.Get(ctx, "acme", onB)).Status != policy.Pending || restarted.decided.Load() != 1 {
			t.Error("a restart must cancel its own review, and no other")
		}
		if leave(); endOnB().Status != policy.Cancelled {
			t.Error("a review outlived its agent")
		}
	})
}

func TestASweepCancelsAReviewWhoseEndWasNotNoted(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		ctx, a := t.Context(), start(t, open(), "a")
		waiting, end := a.hold(ctx, 1)
		left := Review{TenantID: "acme"}
		left.ID, left.Status = "left", policy.Pending
		must(0, errors.Join(a.store.AddReview(ctx, must(left.row()), nil, 9), a.Sweep(ctx)))
		if status := must(a.Get(ctx, "acme", "left")).Status; status != policy.Cancelled {
			t.Errorf("a review that nothing waits for is %s", status)
		}
		if must(a.Decide(ctx, "acme", waiting, policy.Vote{ReviewerID: "r", Decision: Approve})); end().Status != policy.Approved {
			t.Error("a review that waits was swept")
		}
	})
}

func TestAnApprovalThatNoSessionActsOnIsCancelled(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		t.Parallel()
		ctx, killed, b := t.Context(), start(t, open(), "a"), start(t, open(), "b")
		// Its replica still has its lease.
		left := Review{TenantID: "acme", ApprovalsNeeded: 1}
		left.ID, left.Status, left.ExpiresAt = "left", policy.Pending, time.Now().Add(time.Hour)
		must(0, killed.store.AddReview(ctx, must(left.row()), nil, 9))
		if _, err := b.Decide(ctx, "acme", "left", policy.Vote{ReviewerID: "r", Decision: Approve}); !errors.Is(err, ErrConflict) || b.decided.Load() != 1 {
			t.Errorf("the reviewer is told %v, and subscribers %d times", err, b.decided.Load())
		}

		// This one is killed after it has taken two approvals, and acted on one.
		var ids []string
		for range 2 {
			id, end := killed.hold(ctx, 1)
			must(killed.Decide(ctx, "acme", id, policy.Vote{ReviewerID: "r", Decision: Approve}))
			ids = append(ids, end().ID)
		}
		must(0, errors.Join(killed.Report(ctx, "acme", ids[0], 1, Result{Released: true}), killed.Sweep(ctx), b.Sweep(ctx)))
		if status := must(b.Get(ctx, "acme", ids[1])).Status; status != policy.Approved {
			t.Errorf("while its replica lives, it is %s", status)
		}
		start(t, open(), "a")
		for id, want := range map[string]string{"left": policy.Cancelled, ids[0]: policy.Approved, ids[1]: policy.Cancelled} {
			if r := must(b.Get(ctx, "acme", id)); r.Status != want || r.Result == nil {
				t.Errorf("got %+v, want %s with a result", r, want)
			}
		}
	})
}

func TestHistoryIsBoundedAndSparesWhatWaits(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		ctx, a := t.Context(), start(t, open(), "a", "STATELOCK_REVIEW_HISTORY_SIZE=2")
		oldest, endOldest := a.hold(ctx, 1)
		var ids []string
		for range 5 {
			id, end := a.hold(ctx, 1)
			must(a.Decide(ctx, "acme", id, policy.Vote{ReviewerID: "r", Decision: Deny}))
			ids = append(ids, end().ID)
		}
		if all := must(a.List(ctx, "acme", "", time.Time{}, 9)); len(all) != 4 || all[0].ID != ids[4] || all[3].ID != oldest {
			t.Errorf("%d reviews are left", len(all))
		}
		if _, err := a.store.Screenshot(ctx, "acme", ids[0]); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("a dropped review's screenshot: %v", err)
		}
		must(a.Decide(ctx, "acme", oldest, policy.Vote{ReviewerID: "r", Decision: Approve}))
		endOldest()
	})
}

func TestAStoredReviewStillReads(t *testing.T) {
	stored := jsontext.Value(must(os.ReadFile("testdata/review.json")))
	again := jsontext.Value(must(must(fromRow(store.Review{JSON: stored})).row()).JSON)
	if err := errors.Join(stored.Canonicalize(), again.Canonicalize()); err != nil || string(stored) != string(again) {
		t.Errorf("%v\n got %s\nwant %s", err, again, stored)
	}
}
