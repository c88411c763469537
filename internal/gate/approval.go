package gate

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
)

// An approval is what reviewers agreed to. It never changes.
type approval struct {
	review     policy.Review
	objections []policy.Objection
	subject    subject
	// changes is how many agent code had made to form controls by then.
	changes int
}

// A subject is what an action was about, beyond the values that its rules objected to.
type subject struct {
	Subject
	request string
	urls    []string
	target  *policy.Target
	fields  map[string]string
}

func (rs *reviews) subjectOf(a *Action) (about subject, err error) {
	if r := a.Request; r != nil {
		return subject{request: fmt.Sprintf("%s %s %x", r.Method, r.URL, sha256.Sum256(r.Body))}, nil
	}
	about = subject{target: a.Seen.Target, fields: rs.gate.state(a.Seen).Fields}
	for _, doc := range a.Seen.Documents {
		about.urls = append(about.urls, doc.URL)
	}
	ctx, cancel := a.Seen.Page.Within(rs.gate.ctx, rs.gate.Settings.CaptureTimeout)
	defer cancel()
	about.Subject, err = a.Seen.Page.Subject(ctx)
	return about, err
}

// judgeApproved judges an action again after its approval, which holds only for what the reviewers saw.
func (rs *reviews) judgeApproved(a *Action, held policy.Verdict, about subject) policy.Verdict {
	rs.gate.mu.Lock()
	p := &approval{*held.Review, held.Objections, about, rs.gate.lock.changes}
	rs.gate.mu.Unlock()
	verdict := rs.gate.examine(a)
	if verdict.Allowable() {
		now, err := rs.subjectOf(a)
		if verdict.Allowed && len(verdict.Claims) == 0 {
			// No rule objects to the values as they are now.
			now.fields = about.fields
		}
		covered := p.cover(verdict)
		switch change := now.differsFrom(about); {
		case err != nil:
			verdict = withReason(held, "Blocked action because the page could not be read again")
		case covered.Allowed && change != "":
			verdict = withReason(held, "Blocked action because "+change)
		default:
			p.subject = now
			rs.setApproval(a.clearance, p)
			verdict = rs.gate.reserve(a, covered)
		}
	}
	if verdict.Review = &p.review; !verdict.Allowed {
		verdict.Reason = "Checked again after the approval by " + approvers(p.review) + ": " + verdict.Reason
	}
	return verdict
}

func withReason(v policy.Verdict, reason string) policy.Verdict {
	v.Reason = reason
	return v
}

// withApproval lifts the objections that were approved for an earlier event of the gesture, if this one is about the same.
func (rs *reviews) withApproval(a *Action, v policy.Verdict) policy.Verdict {
	p, changed := rs.approvalOf(a.clearance)
	if p == nil || !v.Allowable() {
		return v
	}
	now, err := rs.subjectOf(a)
	if was := p.subject; a.Aim.Asked && !changed {
		// The site's own handlers have begun to run, and may already show that they are at work.
		now.Entered, now.Row, now.target = was.Entered, was.Row, was.target
	}
	if err == nil && now.differsFrom(p.subject) == "" {
		return p.cover(v)
	}
	rs.setApproval(a.clearance, nil)
	return v
}

// acceptBlur keeps a press's approval for its release, although the press has taken
// the focus from a field, which many sites then format. What agent code has changed is not accepted.
func (rs *reviews) acceptBlur(a *Action) {
	if p, _ := rs.approvalOf(a.clearance); p == nil || a.Part != input.Down || a.Kind == evidence.KindKeyboard || a.place().Busy {
		return
	}
	now, err := rs.subjectOf(a)
	rs.gate.mu.Lock()
	defer rs.gate.mu.Unlock()
	if p := a.clearance.approval; err == nil && p != nil && p.changes == rs.gate.lock.changes {
		kept := *p
		kept.subject.Entered = now.Entered
		a.clearance.approval = &kept
	}
}

// approvalOf also reports whether agent code has changed a form control since the approval.
func (rs *reviews) approvalOf(c *clearance) (p *approval, changed bool) {
	rs.gate.mu.Lock()
	defer rs.gate.mu.Unlock()
	return c.approval, c.approval != nil && c.approval.changes != rs.gate.lock.changes
}

// setApproval replaces an approval. The claims that were granted only because of the last one go with it.
func (rs *reviews) setApproval(c *clearance, p *approval) {
	rs.gate.mu.Lock()
	defer rs.gate.mu.Unlock()
	if old := c.approval; old != nil {
		c.claims = slices.DeleteFunc(c.claims, func(id string) bool {
			return slices.ContainsFunc(old.objections, func(o policy.Objection) bool { return o.ClaimID() == id })
		})
	}
	c.approval = p
}

// cover lifts the objections that were approved.
func (p *approval) cover(v policy.Verdict) policy.Verdict {
	if v.Allowed && v.Claims == nil {
		v.Review, v.Reason = &p.review, "No rule objected any more after the approval by "+approvers(p.review)
	} else if v = v.Waiving(p.objections); v.Allowed {
		v.Review, v.Reason = &p.review, fmt.Sprintf("Approved by %s: %s", approvers(p.review), p.objections[0].Reason)
	}
	return v
}

func approvers(r policy.Review) string {
	var names []string
	for _, vote := range r.Votes {
		names = append(names, vote.ReviewerID)
	}
	if len(names) == 1 {
		return "reviewer " + names[0]
	}
	return "reviewers " + strings.Join(names, " and ")
}

func (now subject) differsFrom(was subject) string {
	switch {
	case now.request != was.request, !slices.Equal(now.urls, was.urls):
		return "the page's address changed"
	case now.Element != was.Element && now.Path != was.Path, !sameLabel(now.target, was.target):
		return "another element took the target's place"
	case now.Row != was.Row:
		return "the target's row changed"
	case now.Entered != was.Entered:
		return "a value that was entered on the page changed"
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(was.fields)), slices.Sorted(maps.Keys(now.fields))) {
		if now.fields[name] != was.fields[name] {
			return "the field " + name + " changed"
		}
	}
	return ""
}
