package audit

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/store"
)

// ErrElsewhere reports a session of which this replica has only the entry in the index.
var ErrElsewhere = errors.New("this session's evidence is on a replica that does not answer, and is not yet in the S3 bucket")

// ErrIndex reports that the database, which lists the replicas' sessions, failed.
var ErrIndex = errors.New("cannot list the sessions")

// bucketWait is how long a list waits for the bucket before it does without.
const bucketWait = 5 * time.Second

// A Cluster is the evidence that one server can show: its own folder and, once it has
// joined others, their sessions too. The database says which there are, and the bucket
// has their evidence. It is safe for concurrent use.
type Cluster struct {
	own    *Folder
	index  *store.Store // Nil for a server that is alone.
	others *mirror      // Nil without a bucket.
	log    *slog.Logger
}

// Alone returns the cluster of one folder.
func Alone(dir string) *Cluster { return &Cluster{own: NewFolder(dir)} }

// NewCluster returns the cluster of the replicas that share an index. The bucket may be nil.
func NewCluster(own *evidence.Store, index *store.Store, bucket Bucket, log *slog.Logger) (*Cluster, error) {
	c := &Cluster{own: NewFolder(own.Dir()), index: index, log: log}
	if bucket == nil {
		return c, nil
	}
	dir, err := own.Scratch()
	c.others = &mirror{Folder: NewFolder(dir), bucket: bucket, copied: map[string]*logCopy{}}
	return c, err
}

// Sessions yields the sessions that a filter chooses, the latest first. It stops when ctx ends.
func (c *Cluster) Sessions(ctx context.Context, filter Filter) (iter.Seq[Summary], error) {
	if c.index == nil {
		return c.own.Sessions(ctx, filter)
	}
	entries, err := c.index.Sessions(ctx, store.SessionFilter{
		TenantID: filter.query.Tenant, AgentID: filter.query.Agent, Since: filter.since, Before: filter.until, Limit: math.MaxInt32,
	})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrIndex, err)
	}
	chosen, err := c.own.choose(filter)
	if err != nil {
		return nil, err
	}
	elsewhere := map[string]store.Session{}
	c.own.mu.Lock()
	for _, e := range entries {
		if c.own.sessions[e.ID] == nil {
			elsewhere[e.ID], chosen = e, append(chosen, listing{Header: headerOf(e)})
		}
	}
	c.own.mu.Unlock()
	slices.SortFunc(chosen, latestFirst)
	// After one failure the list asks no more of the bucket.
	reachable := len(elsewhere) > 0 && c.others != nil && c.worked(ctx, c.refresh(ctx))
	return func(yield func(Summary) bool) {
		for _, l := range chosen {
			var s Summary
			if e, ok := elsewhere[l.ID]; ok {
				s = c.summary(ctx, e, &reachable)
			} else {
				s = c.own.summary(l)
			}
			if ctx.Err() != nil || filter.matches(&s) && !yield(s) {
				return
			}
		}
	}, nil
}

func (c *Cluster) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, bucketWait)
	defer cancel()
	return c.others.share(ctx, evidence.ServersDir, c.others.copyLogs)
}

func (c *Cluster) worked(ctx context.Context, err error) bool {
	if err != nil && ctx.Err() == nil {
		c.log.Warn("cannot read other replicas' evidence from the bucket", "error", err)
	}
	return err == nil
}

func (c *Cluster) summary(ctx context.Context, e store.Session, reachable *bool) Summary {
	if c.others == nil {
		return indexed(e)
	}
	l, delivered := c.others.listed(headerOf(e))
	if s, ok := c.others.remembered(l.Header); ok && !l.removed {
		return s
	} else if delivered && *reachable {
		reading, cancel := context.WithTimeout(ctx, 6*bucketWait)
		defer cancel()
		s, err := c.others.timeline(reading, l)
		if *reachable = c.worked(ctx, err); *reachable {
			return s.Summary
		}
	}
	return indexed(e)
}

func headerOf(e store.Session) Header { return Header{e.ID, e.AgentID, e.TenantID, e.StartedAt} }

// indexed returns the little that the database knows of a session.
func indexed(e store.Session) Summary {
	s := Summary{Header: headerOf(e), Outcome: Interrupted, Elsewhere: true}
	switch e.Outcome {
	case store.Running:
		s.Outcome = Running
	case store.Closed:
		s.Outcome, s.EndedAt = Completed, e.EndedAt
	case store.Violated:
		if s.Outcome, s.EndedAt = Blocked, e.EndedAt; stoppers[e.Rule] != "" {
			s.Outcome = Stopped
		}
	}
	if e.Rule != "" {
		s.Rules = []string{e.Rule}
	}
	return s
}

// locate finds a session that is not in this replica's folder. With ErrElsewhere it still returns the entry.
func (c *Cluster) locate(ctx context.Context, tenant, id string) (e store.Session, l listing, err error) {
	var entries []store.Session
	if c.index != nil && evidence.ValidID(id) {
		if entries, err = c.index.Sessions(ctx, store.SessionFilter{TenantID: tenant, ID: id, Limit: 1}); err != nil {
			return e, l, fmt.Errorf("%w: %w", ErrIndex, err)
		}
	}
	if len(entries) == 0 {
		return e, l, fmt.Errorf("%w: %.140q", ErrNotFound, id)
	} else if e = entries[0]; c.others == nil || e.Outcome == store.Running {
		return e, l, ErrElsewhere
	}
	l, delivered := c.others.listed(headerOf(e))
	if !delivered && c.worked(ctx, c.refresh(ctx)) {
		l, delivered = c.others.listed(headerOf(e))
	}
	if !delivered {
		return e, l, ErrElsewhere
	}
	return e, l, nil
}

// Holding returns a folder with all of one of a tenant's sessions.
func (c *Cluster) Holding(ctx context.Context, tenant, id string) (*Folder, error) {
	folder, _, err := c.holding(ctx, tenant, id)
	return folder, err
}

func (c *Cluster) holding(ctx context.Context, tenant, id string) (*Folder, store.Session, error) {
	if _, err := c.own.find(tenant, id); err == nil {
		return c.own, store.Session{}, nil
	}
	e, l, err := c.locate(ctx, tenant, id)
	if err != nil {
		return nil, e, err
	}
	return c.others.Folder, e, c.others.keep(ctx, l)
}

// Session reads one of a tenant's sessions. One that is still elsewhere has no steps.
func (c *Cluster) Session(ctx context.Context, tenant, id string) (*Session, error) {
	folder, e, err := c.holding(ctx, tenant, id)
	if errors.Is(err, ErrElsewhere) {
		return &Session{Summary: indexed(e)}, nil
	} else if err != nil {
		return nil, err
	}
	return folder.Session(tenant, id)
}

// timeline is Session without the screenshots, for a session that Sessions has yielded.
func (c *Cluster) timeline(ctx context.Context, h Header) (*Session, error) {
	if s, err := c.own.Session(h.TenantID, h.ID); err == nil || c.index == nil {
		return s, err
	} else if c.others != nil {
		if l, delivered := c.others.listed(h); delivered {
			return c.others.timeline(ctx, l)
		}
	}
	return &Session{}, nil
}
