package store

import (
	"context"
	"fmt"
	"time"
)

// A Review is a review's document, with what it is looked up by. Package review knows its contents.
type Review struct {
	ID, TenantID, Status string
	RequestedAt          time.Time
	JSON                 []byte
	// Awaited is set while its replica has yet to act on it, and Taken once that replica has read the decision.
	Awaited, Taken bool
	// ReplicaID is that replica's.
	ReplicaID string
}

const selectReviews = `SELECT id, tenant_id, status, requested_at, review_json, awaited, taken, replica_id FROM reviews`

func (r *Review) columns() []any {
	return []any{&r.ID, &r.TenantID, &r.Status, micros{&r.RequestedAt}, &r.JSON, &r.Awaited, &r.Taken, &r.ReplicaID}
}

// AddReview adds a review that this replica waits for, and drops all but the tenant's latest keep decided ones.
func (s *Store) AddReview(ctx context.Context, r Review, jpeg []byte, keep int) error {
	return s.locked(ctx, "reviews "+r.TenantID, func(c conn) error {
		const decided = ` FROM reviews WHERE tenant_id = $1 AND status <> 'pending'`
		_, err := c.exec(`DELETE`+decided+` AND requested_at < (SELECT requested_at`+decided+` ORDER BY requested_at DESC LIMIT 1 OFFSET $2)`, r.TenantID, keep-1)
		if err != nil {
			return err
		}
		_, err = c.exec(`INSERT INTO reviews (id, tenant_id, replica_id, status, requested_at, review_json, awaited) VALUES ($1, $2, $3, $4, $5, $6, TRUE)`,
			r.ID, r.TenantID, s.replica, r.Status, r.RequestedAt, string(r.JSON))
		if err == nil && len(jpeg) > 0 {
			_, err = c.exec(`INSERT INTO review_screenshots (review_id, jpeg) VALUES ($1, $2)`, r.ID, jpeg)
		}
		return err
	})
}

// Review returns one of a tenant's reviews.
func (s *Store) Review(ctx context.Context, tenant, id string) (Review, error) {
	return s.conn(ctx).review(tenant, id)
}

func (c conn) review(tenant, id string) (Review, error) {
	return one(c, (*Review).columns, selectReviews+` WHERE tenant_id = $1 AND id = $2`, tenant, id)
}

// ChangeReview stores the Status, JSON, Awaited and Taken that change sets, unless it fails.
// Nothing else changes the review between the reading and the writing.
func (s *Store) ChangeReview(ctx context.Context, tenant, id string, change func(*Review) error) error {
	return s.locked(ctx, "reviews "+tenant, func(c conn) error {
		r, err := c.review(tenant, id)
		if err == nil {
			err = change(&r)
		}
		if err == nil {
			_, err = c.exec(`UPDATE reviews SET status = $1, review_json = $2, awaited = $3, taken = $4 WHERE id = $5`,
				r.Status, string(r.JSON), r.Awaited, r.Taken, id)
		}
		return err
	})
}

// Reviews lists a tenant's reviews of one status, or of all, that were requested before a time, if one is given. The latest come first.
func (s *Store) Reviews(ctx context.Context, tenant, status string, before time.Time, limit int) ([]Review, error) {
	w := where{" AND tenant_id = $1", []any{tenant}}
	w.and("status =", status)
	w.and("requested_at <", before)
	return all(s.conn(ctx), (*Review).columns, selectReviews+w.String()+fmt.Sprintf(" ORDER BY requested_at DESC LIMIT %d", limit), w.args...)
}

// Screenshot returns the picture of one of a tenant's reviews.
func (s *Store) Screenshot(ctx context.Context, tenant, id string) ([]byte, error) {
	return one(s.conn(ctx), column[[]byte], `SELECT jpeg FROM review_screenshots JOIN reviews ON id = review_id WHERE tenant_id = $1 AND id = $2`, tenant, id)
}
