package session

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/store"
)

// A clearance is what one click, key press or request has been granted. All of a
// click's events share it, so that the click is reviewed once and counted once.
type clearance struct {
	// first is the action that began it, and nil for a request.
	first *action
	// typed is set once a key has had its character, and over once it or the button is let go.
	typed, over bool
	// edited is set when agent code has changed a form control since the approval.
	edited bool

	claims   []string
	approval *approval
}

// An approval is what reviewers agreed to.
type approval struct {
	review     policy.Review
	objections []policy.Objection
	subject    subject
}

// A subject is what an action was about, beyond the values that its rules objected to.
type subject struct {
	page.Subject
	urls   []string
	target *policy.Target
	fields map[string]string
}

// judge decides on an action in full: by the page, by the store, and by reviewers, for whom it waits.
func (s *session) judge(f *page.Frame, a *action) policy.Verdict {
	verdict := s.examine(f, a)
	if a.passive {
		return verdict
	}
	c := s.clearanceOf(a)
	if c.approval != nil && judgeable(verdict) {
		if s.changeSince(a, c) == "" {
			verdict = c.approval.cover(verdict)
		} else {
			s.withdraw(c)
		}
	}
	if a.optional && len(c.unreserved(verdict)) > 0 {
		// The page has moved on, perhaps to the next value, which this key did not ask for.
		return policy.Verdict{}
	}
	switch verdict = s.reserve(verdict, c); {
	case verdict.Objections == nil, a.optional:
		return verdict
	case a.aim.Asked:
		verdict.Reason += "; this cannot wait for a reviewer, since the page changed during the input or code made the change"
		return verdict
	}
	return s.reviewAction(f, a, verdict, c)
}

// approve gives a clearance its approval.
func (s *session) approve(c *clearance, p *approval) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.approval, c.edited = p, false
}

// withdraw drops an approval, and the claims that were granted only because of it.
func (s *session) withdraw(c *clearance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.claims = slices.DeleteFunc(c.claims, func(id string) bool {
		return slices.ContainsFunc(c.approval.objections, func(o policy.Objection) bool { return o.ClaimID() == id })
	})
	c.approval = nil
}

// judgeable reports whether a verdict allows, or a reviewer could make it allow.
func judgeable(v policy.Verdict) bool { return v.Allowed || v.Objections != nil }

// clearanceOf returns the clearance of the click or key press that a goes on with, or else a new one.
func (s *session) clearanceOf(a *action) *clearance {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.clearance
	same := c != nil && !c.over && a.kind == c.first.kind && a.Key == c.first.Key
	switch {
	case a.aim.Asked && a.method != methodJudgeAgain:
		if c != nil {
			c.edited = true
		}
		return &clearance{}
	case a.aim.Asked && (c == nil || s.acting == nil):
		// What an earlier click was granted does not pass to input that comes after it.
		return &clearance{}
	case a.aim.Asked:
		// It is judged beside the queue of actions, so it gets a copy.
		return &clearance{claims: slices.Clone(c.claims), approval: c.approval, edited: c.edited}
	case same && (a.releases || a.KeyUp):
		c.over = true
	case same && a.char && !c.typed:
		c.typed = true
	default:
		c = &clearance{first: a, typed: a.text != "", over: a.Commit && a.kind != evidence.KindKeyboard || a.KeyUp}
		s.clearance = c
	}
	return c
}

func (c *clearance) unreserved(v policy.Verdict) []policy.Claim {
	return slices.DeleteFunc(slices.Clone(v.Claims), func(claim policy.Claim) bool { return slices.Contains(c.claims, claim.ID()) })
}

// reserve puts a verdict's claims to the store. While the verdict waits for a reviewer, they are only tried.
func (s *session) reserve(v policy.Verdict, c *clearance) policy.Verdict {
	claims := c.unreserved(v)
	if len(claims) == 0 || !judgeable(v) {
		return v
	}
	asking := store.Reserving{TenantID: s.TenantID, AgentID: s.AgentID, SessionID: s.ID, Claims: claims, DryRun: !v.Allowed}
	if c.approval != nil {
		asking.Approved = c.approval.objections
	}
	for i := range claims {
		claims[i].Text = s.Evidence.Redact(claims[i].Text)
	}
	refusals, err := s.Store.Reserve(s.ctx, asking, time.Now())
	if err != nil {
		return s.storeFailed(err)
	}
	for _, refusal := range refusals {
		v = v.Refusing(refusal.Claim, refusal.Total)
	}
	for _, claim := range claims {
		if v.Allowed {
			c.claims = append(c.claims, claim.ID())
		}
	}
	return v
}

func (s *session) storeFailed(err error) policy.Verdict {
	s.Logger.Error("cannot use the database", "error", err)
	return policy.Block("database", "Blocked action because Statelock's database failed; the server's log has the cause")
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

func (s *session) subjectOf(a *action) (subject, error) {
	about := subject{target: a.sight.Target, fields: s.state(a.sight).Fields}
	for _, doc := range a.sight.Documents {
		about.urls = append(about.urls, doc.URL)
	}
	f := a.sight.Frame()
	ctx, cancel := f.Tab.Within(s.ctx, s.Settings.CaptureTimeout)
	defer cancel()
	var err error
	about.Subject, err = f.Subject(ctx)
	return about, err
}

// acceptBlur keeps a press's approval for its release, although the press has taken
// the focus from a field, which many sites then format. What agent code has changed is not accepted.
func (s *session) acceptBlur(a *action) {
	s.mu.Lock()
	c, f := s.clearance, a.sight.Frame()
	s.mu.Unlock()
	if c == nil || c.first != a || c.approval == nil || c.over || a.kind == evidence.KindKeyboard || f.Tab.Busy() {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.Settings.CaptureTimeout)
	defer cancel()
	if now, err := f.Subject(ctx); err == nil {
		kept := *c.approval
		kept.subject.Entered = now.Entered
		s.mu.Lock()
		defer s.mu.Unlock()
		if !c.edited {
			c.approval = &kept
		}
	}
}

// changeSince says how an action differs from the one that a reviewer saw, or returns "".
func (s *session) changeSince(a *action, c *clearance) string {
	was := c.approval.subject
	now, err := s.subjectOf(a)
	if err != nil {
		return "the page could not be read again"
	}
	if a.aim.Asked && !c.edited {
		// The site's own handlers have begun to run, and may already show that they are at work.
		now.Entered, now.Row, now.target = was.Entered, was.Row, was.target
	}
	return now.differsFrom(was)
}

func (now subject) differsFrom(was subject) string {
	switch {
	case !slices.Equal(now.urls, was.urls):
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
