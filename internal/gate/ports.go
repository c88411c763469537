package gate

import (
	"context"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
)

// What the gate works with. Every method may be called from several goroutines, and none
// under a lock of the gate's but where it says so. One that takes a context returns when that ends.

// A Session is the connection that a gate serves.
type Session interface {
	// Freeze lets nothing more reach the browser or leave it, and reports whether anything still could.
	Freeze() (first bool)
	Frozen() bool
	// Violated ends a frozen session.
	Violated(v policy.Verdict, sequence int)
	// Fault ends the session for a cause that is not the agent's. The agent is told what, and the log the cause.
	Fault(what string, cause error)
	// Refused is told of each block after which the session goes on.
	Refused(*Action)
	// Decided is told of each verdict as it is recorded.
	Decided(phase string, v policy.Verdict, sequence int)
}

// A Recorder keeps the evidence, as an [evidence.Session] does. Record is called under a lock, in the order of the numbers.
type Recorder interface {
	Record(i evidence.Intent, durable bool) error
	Finish(evidence.Outcome) error
	Request(evidence.Request)
	Send(r evidence.Request, durable bool) (number int, err error)
	Answer(a evidence.Answer, durable bool) error
	Screenshot(sequence int, which evidence.Shot, jpeg []byte)
	KeepPolicies(sequence int, files []policy.File) error
	Hide(password string)
	Redact(text string) string
}

// A Ledger holds what limit and unique have counted over all of an agent's sessions.
type Ledger interface {
	Reserve(context.Context, policy.Reservation) ([]policy.Refusal, error)
	// GiveBack undoes a reservation that Reserve has made.
	GiveBack(context.Context, policy.Reservation) error
}

// Reviewers are the people who may overrule a rule with on_fail: review.
type Reviewers interface {
	// Hold returns a review of the action once it is no longer pending. When ctx ends, it is cancelled.
	Hold(ctx context.Context, a *Action, shown evidence.Intent, jpeg []byte) (policy.Review, error)
	// Report tells them what became of the action.
	Report(v policy.Verdict, sequence int)
	// Amend tells them why an action that was let through then failed.
	Amend(reviewID string, why policy.Verdict)
}

// Callouts answers the rules that ask a service, a custom rule or, with a screenshot, a model.
type Callouts interface {
	Ask(ctx context.Context, c policy.Call, by policy.Actor, jpeg []byte) policy.Answer
}

// Memory holds a session's remembered fields.
type Memory interface {
	Remember(seen *Observation, source string)
	Recall() policy.Memory
}

// A Page is a tab's top page or one of its frames.
type Page interface {
	Place() Place
	// Within returns a context that ends after limit, on a clock that stops while the page waits for a person.
	Within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc)
	// Pause stops that clock until resume is called. Its context also ends when the page is replaced.
	Pause(ctx context.Context) (_ context.Context, resume func())
	Observe(context.Context, Plan) (*Observation, error)
	// Subject describes the target of the last observation with a lock.
	Subject(context.Context) (Subject, error)
	// Picture starts a screenshot, or returns the last if the page still has that look.
	Picture(look string) Picture
	// Newest returns the last screenshot and its age, or nil if it is too old or the page has had input since.
	Newest() (Picture, time.Duration)
	Effects(since Mark) Effects
}

// Effects is what an action has led to.
type Effects interface {
	// Settle returns once the page loads and requests that it started are done.
	Settle(context.Context)
	// Pending reports whether the page is still getting the answer to such work that it started, and Await waits for that.
	Pending(Work) bool
	Await(context.Context, Work)
	// Observe reads the page that shows the outcome, and AwaitChange returns once that may have changed.
	Observe(context.Context, Plan) (*Observation, error)
	AwaitChange(context.Context)
}

// Work is a kind of request that an action may start.
type Work int

// Loading is all that [Effects.Settle] waits for.
const (
	Writing Work = iota
	Loading
)

// A Picture is a screenshot that is being taken, or has been.
type Picture interface {
	// Taken returns once the page may change, and reports whether that came before the context ended. Masking may go on.
	Taken(context.Context) bool
	// Wait returns it as a JPEG, or nil.
	Wait(context.Context) []byte
}

// A Place is how a page stands at one moment, as far as that is known without asking it.
type Place struct {
	Mark
	Tab, URL string
	// Addresses lists the URLs by which a policy may claim it: its own and those of the frames around it.
	Addresses []string
	// Busy is set while it cannot answer: it shows a dialog, or is about to be replaced.
	Top, Busy, Gone bool
}

// A Mark is a moment in a tab's life.
type Mark struct {
	// Work counts the requests and loads that have begun, and Awaited is the number of the last that is not the page's polling.
	Work, Awaited int
	// Loads counts the top page's documents.
	Loads int
	At    time.Time
}

// A Plan says what to observe.
type Plan struct {
	// Reads says what to read from a document, by its URL.
	Reads func(url string) policy.Reads
	// Aim is nil when no target is wanted.
	Aim *input.Aim
	// Lock has the guard hold the next real input to what is observed now.
	Lock bool
	// Press asks whether the newest screenshot can stand for the page.
	Press bool
}

// An Observation is what was read from a tab, with what the guard knows of how it came about.
type Observation struct {
	policy.Observation
	// Page is the frame that holds the target, and Place how it stood.
	Page  Page
	Place Place

	// Unguarded is set when the agent could have changed anything unnoticed.
	Unguarded bool
	// WithoutAgentEdits is nil when the agent has made none.
	WithoutAgentEdits *policy.Observation
	// Restyled says of each document whether the agent changed its styles beyond taking back.
	Restyled []bool
	// Forged says what the agent did that makes the whole observation worthless, if anything.
	Forged string
	// Rewired is set when the agent's edits changed what operating the target does.
	Rewired bool

	// Activates is set when the input would operate the target, Password when it would type
	// into a field for a password, a card or a code, and Scripted when the target is what agent code last clicked.
	Activates, Password, Scripted bool
	// Entered holds the values of card and code fields, which rules may judge and no record may keep.
	Entered []string
	// Look identifies the page's appearance, and Width and Height are those of the top page's viewport.
	Look          string
	Width, Height float64
	// Pictured is set if the newest screenshot shows the same elements, controls and judged values.
	Pictured bool

	// picture is the screenshot that was taken for its gesture, if any.
	picture Picture
	// pictureAge is set if that was taken earlier.
	pictureAge time.Duration
}

// A Subject tells whether a target is still the one that a reviewer saw.
type Subject struct {
	// Element is the same for as long as the element lives, and Path while another stands in its place.
	Element string `json:"element"`
	Path    string `json:"path"`
	// Row is the text of the table row or list item around it.
	Row string `json:"row"`
	// Entered holds the values of the document's form controls.
	Entered string `json:"entered"`
}
