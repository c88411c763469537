package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// counting lists the tables that make up the counts. The tallies come last, so that no receipt is honored before its counts are there.
var counting = []struct{ table, columns, onConflict string }{
	{"reservations", reservationColumns + ", key_sha256, letters_sha256, parts_sha256", "DO NOTHING"},
	{"controls", "agent_id, rule, control, period, rules", "DO NOTHING"},
	{"tallies", "id, total", "(id) DO UPDATE SET total = excluded.total WHERE tallies.total < excluded.total"},
}

// importBatch keeps a statement within both databases' limits on parameters.
const importBatch = 500

// Import adds the counts of another database that this one lacks, and returns how many. If it fails, it can be run again.
func (s *Store) Import(ctx context.Context, from *Store) (added int64, err error) {
	if err := s.conn(ctx).note(Change{Kind: "imported", Detail: "the counts of " + from.place}); err != nil {
		return 0, err
	}
	// Read in reverse, so that no tally is ahead of the counts if a server still writes there.
	rows := make([][][]any, len(counting))
	for i, t := range slices.Backward(counting) {
		columns := func(row *[]any) (into []any) {
			*row = make([]any, strings.Count(t.columns, ",")+1)
			for j := range *row {
				into = append(into, &(*row)[j])
			}
			return into
		}
		if rows[i], err = all(from.conn(ctx), columns, `SELECT `+t.columns+` FROM `+t.table); err != nil {
			return 0, err
		}
	}
	for i, t := range counting {
		for batch := range slices.Chunk(rows[i], importBatch) {
			var n int64
			err := s.locked(ctx, countsLock, func(c conn) (err error) {
				n, err = c.exec(`INSERT INTO `+t.table+` (`+t.columns+`) VALUES `+placeholders(batch)+` ON CONFLICT `+t.onConflict, slices.Concat(batch...)...)
				return err
			})
			if err != nil {
				return added, err
			} else if i == 0 {
				added += n
			}
		}
	}
	return added, nil
}

// placeholders returns ($1, $2), ($3, $4) for two rows of two.
func placeholders(rows [][]any) string {
	tuples := make([]string, len(rows))
	for i, row := range rows {
		marks := make([]string, len(row))
		for j := range row {
			marks[j] = fmt.Sprintf("$%d", i*len(row)+j+1)
		}
		tuples[i] = "(" + strings.Join(marks, ", ") + ")"
	}
	return strings.Join(tuples, ", ")
}
