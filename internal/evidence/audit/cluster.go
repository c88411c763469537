package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/store"
)

// ErrElsewhere reports a session whose evidence this replica does not have.
var ErrElsewhere = errors.New("this session's evidence is on a replica that is stopped or cannot be reached, and is not in the S3 bucket")

// ErrIndex reports that the database, which lists the sessions, failed.
var ErrIndex = errors.New("cannot list the sessions")

func indexError(err error) error { return fmt.Errorf("%w: %w", ErrIndex, err) }

// bucketWait is how long a request waits for a copy of a log.
const bucketWait = 20 * time.Second

// A Cluster is the evidence that one server can show. It lists the sessions of all replicas from their
// summaries in the database, and opens those in its own folder or in the bucket. It is safe for concurrent use.
type Cluster struct {
	indexer
	others *mirror // Nil without a bucket.
	losses losses

	// wake asks Run for a pass.
	wake chan struct{}
	mu   sync.Mutex // guards the fields below
	// next is closed when the next pass to begin has ended. began is when the one under way did, if there is one.
	next  chan struct{}
	began time.Time
}

// NewCluster returns the cluster of the servers that share a database. The bucket may be nil. Call Start, and then Run.
func NewCluster(own *evidence.Store, db *store.Store, bucket Bucket, log *slog.Logger) (*Cluster, error) {
	host, err := os.Hostname()
	c := &Cluster{wake: make(chan struct{}, 1), next: make(chan struct{}), indexer: indexer{
		evidence: own, own: NewFolder(own.Dir()), db: db, log: log, place: host + ":" + own.Dir(), sizes: map[string]int64{},
	}}
	if c.own.provers = own.Provers(); bucket == nil || err != nil {
		return c, err
	}
	dir, err := own.Scratch()
	c.others = &mirror{Folder: NewFolder(dir), bucket: bucket}
	return c, err
}

// Place names this host and folder, as [store.Log.Place] does.
func (c *Cluster) Place() string { return c.place }

// ReadsBucket reports whether the sessions of a log that no replica serves can still be opened.
func (c *Cluster) ReadsBucket() bool { return c.others != nil }

// Sessions yields the sessions that a filter chooses, the latest first. After an error it stops.
func (c *Cluster) Sessions(ctx context.Context, filter Filter, unreachable func(log string) bool) iter.Seq2[Summary, error] {
	return func(yield func(Summary, error) bool) {
		narrow := filter.narrowing()
		// Each page of a search sorts all of its hits, so the pages grow.
		for narrow.Limit = 51; ; narrow.Limit = min(4*narrow.Limit, 4096) {
			rows, err := c.db.Summaries(ctx, narrow)
			if err != nil {
				yield(Summary{}, indexError(err))
				return
			}
			for _, row := range rows {
				s := summaryOf(row)
				s.Elsewhere = s.Elsewhere || s.Outcome == Running && unreachable(row.Log)
				if narrow.After = &row.Session; filter.matches(&s) && !yield(s, nil) {
					return
				}
			}
			if len(rows) < narrow.Limit {
				return
			}
		}
	}
}

// Holding returns a folder with all of one of a tenant's sessions, and no other. It
// fails with ErrElsewhere if neither this replica's folder nor the bucket has it.
func (c *Cluster) Holding(ctx context.Context, tenant, id string) (*Folder, error) {
	notFound := fmt.Errorf("%w: %.140q", ErrNotFound, id)
	row, err := c.db.Summary(ctx, id)
	known := err == nil
	if !known && !errors.Is(err, store.ErrNotFound) {
		return nil, indexError(err)
	} else if !evidence.ValidID(id) || known && row.TenantID != tenant {
		return nil, notFound
	}
	// The database's word on the tenant is not enough.
	if dir := c.own.sessionDir(id); !c.own.belongsTo(tenant, id) {
		return nil, notFound
	} else if !known && exists(dir) {
		row = store.Summary{Entry: -1, Session: store.Session{ID: id}}
	} else if !known {
		return nil, notFound
	}
	if exists(c.own.sessionDir(id)) || row.Log != "" && exists(c.own.serverDir(row.Log)) {
		if known {
			if err := c.checkPresence(ctx, row); err != nil {
				return nil, indexError(err)
			}
		}
		return c.fromFolder(ctx, row), nil
	} else if row.Outcome == Missing || row.Outcome == Removed {
		row.Entry = -1
		if c.others == nil {
			return c.own.only(row), nil
		}
	}
	return c.fromBucket(ctx, row)
}

// belongsTo reports whether the evidence gives a session to a tenant. One whose folder says
// otherwise may have been altered, and must open to show that, so the servers' logs decide.
func (f *Folder) belongsTo(tenant, id string) bool {
	if !exists(f.sessionDir(id)) || readHeader(f.sessionDir(id), id).TenantID == tenant {
		return true
	}
	whole := NewFolder(f.dir)
	defer whole.Close()
	_, err := whole.find(tenant, id)
	return err == nil
}

// fromFolder returns this replica's copy of a session, unless a rollback has cost it its end and the bucket has that.
func (c *Cluster) fromFolder(ctx context.Context, row store.Summary) *Folder {
	own := c.own.only(row)
	if row.Outcome == Removed || !c.own.lacksEnd(row.ID) || !c.losses.has(c.own, cmp.Or(row.Log, c.own.logOf(row.ID))) {
		return own
	} else if copied, err := c.fromBucket(ctx, row); err == nil && !copied.lacksEnd(row.ID) {
		return copied
	}
	own.proof = nil // Only the whole logs tell of the rollback.
	return own
}

// lacksEnd reports whether a session is gone, or was cut off.
func (f *Folder) lacksEnd(id string) bool {
	outcome, _ := ending(f.sessionDir(id))
	return outcome == Interrupted || !exists(f.sessionDir(id))
}

func (c *Cluster) fromBucket(ctx context.Context, row store.Summary) (*Folder, error) {
	if c.others == nil || row.Log == "" {
		return nil, ErrElsewhere
	}
	waiting, cancel := context.WithTimeout(ctx, bucketWait)
	defer cancel()
	err := c.others.update(waiting, row.Log)
	folder := c.others.only(row)
	l := folder.sessions[row.ID]
	if err == nil && l.end == "" && !l.removed {
		return nil, ErrElsewhere
	} else if err == nil {
		err = c.others.keep(ctx, *l)
	}
	if err != nil {
		c.log.Warn("cannot read another replica's evidence from the bucket", "error", err)
		return nil, ErrElsewhere
	} else if !folder.belongsTo(row.TenantID, row.ID) {
		return nil, ErrNotFound
	}
	return folder, nil
}

// only returns the folder as if it had one session. Where the index points to that session's last entry, no more of the log is read.
func (f *Folder) only(row store.Summary) *Folder {
	l := listingOf(row)
	part := &Folder{dir: f.dir, provers: f.provers, sessions: map[string]*listing{row.ID: &l}}
	if e, proof := f.prove(row.Log, row.Entry); e.SessionID == row.ID && (e.Type != signed.TypeStart || signed.InUse(f.sessionDir(row.ID))) {
		l.note(row.Log, row.Entry, e, []byte(proof.Entry))
		part.proof = proof
		return part
	}
	whole := NewFolder(f.dir)
	defer whole.Close()
	if found, err := whole.find("", row.ID); err == nil && (row.TenantID == "" || found.TenantID == row.TenantID) {
		l = found
	}
	return part
}

// prove returns an entry of a server's log with the proof that the log has it, or nothing.
func (f *Folder) prove(log string, index int64) (e signed.Entry, _ *signed.Proof) {
	dir := f.serverDir(log)
	head, _, err := signed.OwnCheckpoint(dir)
	if err != nil || index < 0 || index >= head.Size {
		return e, nil
	}
	prover := f.provers.Of(string(dir))
	line, err := prover.Entry(index)
	paths, unproven := prover.Inclusion([]int64{index}, head.Size)
	if err != nil || unproven != nil || json.Unmarshal(line, &e) != nil {
		return signed.Entry{}, nil
	}
	return e, &signed.Proof{Entry: string(line), Index: index, Path: paths[0], Checkpoint: string(head.Note)}
}

// A Notice is something that a reader of the list should know of the evidence as a whole.
type Notice struct {
	// Kind is loss, acknowledged, unavailable or summarizing.
	Kind string `json:"kind"`
	Text string `json:"text"`
}

// Notices returns them, given the logs that the database knows.
func (c *Cluster) Notices(ctx context.Context, logs []store.Log) (notices []Notice, err error) {
	losses, err := c.db.Losses(ctx)
	if err != nil {
		return nil, indexError(err)
	}
	for _, l := range losses {
		found := "On " + l.FoundAt.Format(time.DateOnly) + " it was found that " + l.String() + ". "
		if l.Signed {
			notices = append(notices, Notice{"acknowledged", found + l.Acknowledgement})
		} else {
			notices = append(notices, Notice{"loss", found + "No operator has acknowledged this."})
		}
	}
	for _, l := range logs {
		if _, stuck := c.stuck.Load(c.own.serverDir(l.Name)); slices.ContainsFunc(losses, func(loss store.Loss) bool { return loss.Log == l.Name }) {
			continue
		} else if stuck {
			notices = append(notices, Notice{"loss", "The evidence log " + l.Name + " is damaged, so the list may lack its sessions."})
		} else if l.Holder.ID == "" && c.others == nil {
			notices = append(notices, Notice{"unavailable", "No replica serves the evidence log " + l.Name + ", so its sessions cannot be opened."})
		} else if l.Holder.ID != "" && l.Summarized == 0 {
			notices = append(notices, Notice{"summarizing", "The sessions of the evidence log " + l.Name + " are still being summarized, so a list or a search may lack some."})
		}
	}
	return notices, nil
}
