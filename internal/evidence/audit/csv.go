package audit

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A spreadsheet runs a cell that starts with a formula's sign, and turns one that
// starts with a digit into a number or a date. Where it splits at semicolons, a
// cell can also start in the middle of ours.
var (
	cellStart  = regexp.MustCompile(`^[\s\p{Z}]*[-=+@＝＋－＠$(.\d]`)
	innerStart = regexp.MustCompile(`([;\t\r\n][ "]*)([-=+@＝＋－＠])`)
)

// A sessionID is written as it is, so that it can be looked up. It has only letters, digits, - and _.
type sessionID string

// writeRow quotes every text, which encoding/csv does only where a comma needs it.
func writeRow(w *bufio.Writer, cells ...any) {
	for i, cell := range cells {
		if i > 0 {
			_ = w.WriteByte(',') // Flush reports a failure.
		}
		switch value := cell.(type) {
		case string:
			if cellStart.MatchString(value) {
				value = "'" + value
			}
			value = innerStart.ReplaceAllString(value, "$1'$2")
			fmt.Fprintf(w, `"%s"`, strings.ReplaceAll(value, `"`, `""`))
		case time.Time:
			if !value.IsZero() {
				fmt.Fprint(w, value.UTC().Format(time.RFC3339))
			}
		default:
			fmt.Fprint(w, value)
		}
	}
	fmt.Fprint(w, "\r\n")
}

// newCSV starts with the byte order mark by which Excel knows UTF-8.
func newCSV(out io.Writer, columns string) *bufio.Writer {
	w := bufio.NewWriter(out)
	fmt.Fprint(w, "\ufeff", columns, "\r\n")
	return w
}

// WriteSessionsCSV writes a row for each session.
func WriteSessionsCSV(out io.Writer, sessions iter.Seq[Summary], check func(Header) Check) error {
	w := newCSV(out, "session_id,tenant_id,agent_id,started_at,ended_at,outcome,steps,blocked,unconfirmed,shadow,reviewed,rules,stopped_writes,evidence")
	for s := range sessions {
		count := func(n int) any {
			if s.Elsewhere {
				return "" // A zero would say that nothing happened.
			}
			return n
		}
		writeRow(w, sessionID(s.ID), s.TenantID, s.AgentID, s.StartedAt, s.EndedAt, s.Outcome,
			count(s.Steps), count(s.Blocks), count(s.Unconfirmed), count(s.Shadow), count(s.Reviewed), strings.Join(s.Rules, " "), count(s.StoppedWrites), check(s.Header).Status)
	}
	return w.Flush()
}

// Unavailable is the result in the one row of a session whose steps cannot be had.
const Unavailable = "unavailable"

// WriteStepsCSV writes a row for each step of each session, as read gives them. That may fail with ErrElsewhere.
func WriteStepsCSV(out io.Writer, sessions iter.Seq[Summary], read func(Header) (*Session, error), check func(Header) Check) error {
	w := newCSV(out, "session_id,agent_id,step,at,action,result,rules,reasons,would_block,reviewers,url,values,review,typed,person,evidence")
	for summary := range sessions {
		unavailable := func(reason, status string) {
			writeRow(w, sessionID(summary.ID), summary.AgentID, "", "", "", Unavailable, "", reason, "", "", "", "", "", "", "", status)
		}
		s, err := read(summary.Header)
		if errors.Is(err, ErrElsewhere) {
			unavailable(ErrElsewhere.Error(), Unchecked)
			continue
		} else if err != nil {
			return err
		}
		checked := check(summary.Header)
		if lack := s.lack(checked); lack != "" && len(s.Timeline) == 0 {
			unavailable(lack, checked.Status)
		}
		for i, step := range s.Timeline {
			var rules, reasons, values []string
			for _, v := range step.Verdicts() {
				if v.Rule != "" {
					rules, reasons = append(rules, v.Rule), append(reasons, v.Reason)
				}
			}
			named := step.Values()
			for _, name := range slices.Sorted(maps.Keys(named)) {
				values = append(values, name+": "+named[name])
			}
			writeRow(w, sessionID(s.ID), s.AgentID, i+1, step.At, step.Summary, step.Result, strings.Join(rules, " "), strings.Join(reasons, " | "),
				len(step.Shadow) > 0, strings.Join(step.Reviewers(), " "), step.URL, strings.Join(values, " | "),
				cmp.Or(step.Review, &Review{}).Status, step.Typed, step.Person, checked.ofStep(i+1))
		}
	}
	return w.Flush()
}
