package server

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/store"
)

// join makes this server one of the database's replicas, until leave is called. It
// first cancels what its last run, or any other replica that is gone, left waiting.
func (s *Server) join(ctx context.Context) (leave func(), err error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	// No two live servers listen at one address of one host.
	name := host + " " + s.addr.String()
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	if err := errors.Join(s.opts.Store.Join(ctx, name, time.Now()), s.opts.Reviews.Sweep(ctx)); err != nil {
		stop()
		return nil, err
	}
	var work sync.WaitGroup
	if s.opts.Cluster != nil {
		work.Go(func() { s.answerReplicas(ctx) })
	}
	work.Go(func() {
		beats, looks := time.Tick(store.Lease/6), time.Tick(time.Second)
		for ctx.Err() == nil {
			var err error
			select {
			case <-ctx.Done():
			case <-looks:
				err = s.obeyEndOrders(ctx)
			case <-beats:
				if err = s.opts.Store.Beat(ctx, name, time.Now()); err == nil {
					err = errors.Join(s.opts.Store.Reconcile(ctx, s.runningIDs(), time.Now()), s.opts.Reviews.Sweep(ctx))
				}
			}
			if err != nil && ctx.Err() == nil {
				s.log.Error("cannot use the database", "error", err)
			}
		}
	})
	return func() {
		stop()
		work.Wait()
		_ = s.opts.Store.Leave(context.WithoutCancel(ctx)) // Otherwise the lease runs out.
	}, nil
}

func (s *Server) runningIDs() (ids []string) {
	for id := range s.running.Range {
		ids = append(ids, id.(string))
	}
	return ids
}

// run runs a session that has begun, and notes its end in the index.
func (s *Server) run(serving context.Context, conn *websocket.Conn, session Session) {
	ctx, end := context.WithCancelCause(serving)
	defer end(nil)
	s.running.Store(session.ID, end)
	defer s.running.Delete(session.ID)
	s.opts.RunSession(ctx, conn, session)
	outcome := store.Closed
	if serving.Err() != nil && !errors.Is(context.Cause(serving), auth.ErrRevoked) {
		outcome = store.Interrupted
	}
	if err := s.opts.Store.EndSession(context.WithoutCancel(ctx), session.ID, outcome, s.now()); err != nil {
		s.log.Error("cannot note a session's end", "session", session.ID, "error", err)
	}
}

// obeyEndOrders ends the sessions on this replica that a reviewer has asked to end, on any.
func (s *Server) obeyEndOrders(ctx context.Context) error {
	sessions, err := s.opts.Store.EndsRequested(ctx)
	for _, session := range sessions {
		if end, ok := s.running.Load(session.ID); ok {
			end.(context.CancelCauseFunc)(&review.EndOrder{ReviewerID: session.EndedBy, Comment: session.EndComment})
		}
	}
	return err
}
