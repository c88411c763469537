package server

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/server/replica"
	"github.com/statelock/statelock/internal/store"
)

// A member is this server as one of the database's replicas.
type member struct {
	*Server
	// name is unique among live servers, since no two listen at one address of one host.
	name string
}

// Join makes this server one of the database's replicas, until leave is called. It first cancels what
// its last run, or any other replica that is gone, left waiting. addr is where it listens.
func (s *Server) Join(ctx context.Context, addr net.Addr) (leave func(), err error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	s.addr = addr
	m, db := member{s, host + " " + addr.String()}, s.opts.Store
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	if err = db.Join(ctx, m.describe(), time.Now()); err == nil {
		err = errors.Join(s.opts.Cluster.Start(ctx), s.opts.Reviews.Sweep(ctx), s.noteTenants(ctx, s.Files()))
	}
	var work sync.WaitGroup
	leave = func() {
		stop()
		work.Wait()
		s.peers.Close()
		_ = db.Leave(context.WithoutCancel(ctx)) // Otherwise the lease runs out.
	}
	if err != nil {
		leave()
		return nil, err
	}
	work.Go(func() { s.opts.Cluster.Run(ctx) })
	work.Go(func() { m.stay(ctx) })
	return leave, nil
}

func (m member) describe() store.Replica {
	self, scheme := store.Replica{Name: m.name, Log: m.opts.Evidence.LogName()}, "http"
	if m.opts.TLS != nil {
		certificate, _ := m.opts.TLS.GetCertificate(nil) // It keeps the last that it could read.
		self.Certificate, scheme = replica.Fingerprint(certificate.Certificate[0]), "https"
	}
	self.URL = cmp.Or(m.opts.Settings.AdvertiseURL, replica.Address(scheme, m.addr, m.opts.Store.LocalIP()))
	return self
}

// stay makes two queries every five seconds while there is nothing to do.
func (m member) stay(ctx context.Context) {
	beats, looks := time.Tick(store.Lease/6), time.Tick(time.Second)
	for ctx.Err() == nil {
		var err error
		select {
		case <-ctx.Done():
		case <-looks:
			err = m.obeyEndOrders(ctx)
		case <-beats:
			err = m.beat(ctx)
		}
		if err != nil && ctx.Err() == nil {
			m.log.Error("cannot use the database", "error", err)
		}
	}
}

func (m member) beat(ctx context.Context) error {
	if err := m.opts.Store.Beat(ctx, m.describe(), time.Now()); err != nil {
		return err
	}
	chores, err := m.opts.Store.HasChores(ctx, time.Now())
	if chores {
		err = m.opts.Reviews.Sweep(ctx)
		m.opts.Cluster.Wake()
	}
	if chores || m.opts.Custody.Unacknowledged() > 0 {
		err = errors.Join(err, m.opts.Custody.Check(ctx))
	}
	return err
}

// run runs a session that has begun, and stores its summary.
func (s *Server) run(serving context.Context, conn *websocket.Conn, session Session) {
	ctx, end := context.WithCancelCause(serving)
	defer end(nil)
	s.running.Store(session.ID, end)
	defer s.running.Delete(session.ID)
	defer liveViews{s}.offer(&session)()
	s.opts.RunSession(ctx, conn, session)
	s.opts.Cluster.Ended(context.WithoutCancel(ctx), session.ID)
}

// obeyEndOrders ends the sessions on this replica that a reviewer has asked to end, on any.
func (s *Server) obeyEndOrders(ctx context.Context) error {
	idle := true
	for range s.running.Range {
		idle = false
		break
	}
	if idle {
		return nil
	}
	sessions, err := s.opts.Store.EndsRequested(ctx)
	for _, session := range sessions {
		if end, ok := s.running.Load(session.ID); ok {
			end.(context.CancelCauseFunc)(&review.EndOrder{ReviewerID: session.EndedBy, Comment: session.EndComment})
		}
	}
	return err
}
