package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/statelock/statelock/internal/policy/expr"
	"github.com/statelock/statelock/internal/policy/jsontree"
	"github.com/statelock/statelock/internal/policy/params"
)

// RuleRejected names the verdict on a step whose operation the site turned down.
const RuleRejected = "rejected_when"

var responseNameForm = regexp.MustCompile(`^response\.(status$|json$|json\..)`)

func (l *loader) rejectedWhen(op *operation, source string) {
	at := op.entry.Pos.Key(RuleRejected)
	var err error
	if op.rejected, err = expr.Compile(source, new(Agent).shapeOf); err != nil {
		l.fail(at, "invalid expression: %v", err)
		return
	}
	fields := op.rejected.Fields()
	if op.drop {
		l.fail(at, "a request that is dropped gets no answer")
	} else if len(fields) == 0 || slices.ContainsFunc(fields, func(name string) bool { return !responseNameForm.MatchString(name) }) {
		l.fail(at, `"rejected_when" reads only the answer, as in response.status == 422 or response.json.error.code`)
	}
}

// An Expectation is what a policy asks of the answer to a request that it has allowed.
type Expectation struct {
	agent *Agent
	// calls holds each of the request's calls with each operation that it is.
	calls []*judgedRequest
	// sent holds each of its calls once, whether or not it is an operation.
	sent []*judgedRequest
}

func (l *listing) expectation() *Expectation {
	cares := func(call *judgedRequest) bool { return call.operation.rejected != nil || l.post[call.operation] != nil }
	if !slices.ContainsFunc(l.matches, cares) {
		return nil
	}
	return &Expectation{l.scene.agent, l.matches, l.calls}
}

// ReadsBody reports whether more than the answer's status may be read.
func (e *Expectation) ReadsBody() bool {
	var fields []string
	for _, call := range e.calls {
		if op := call.operation; op.rejected != nil {
			fields = append(fields, op.rejected.Fields()...)
		}
		for _, c := range e.agent.operations.post[call.operation] {
			fields = append(fields, c.fields...)
		}
	}
	return slices.ContainsFunc(fields, func(name string) bool { return strings.HasPrefix(name, "response.json") })
}

// A Finish is what a policy made of an answer.
type Finish struct {
	// Verdict is that of the post-conditions, or nil if none applied.
	Verdict *Verdict
	// Rejected is set if rejected_when held for the whole request, and RejectedCalls numbers, from 1, those of a batch for which it did.
	Rejected      bool
	RejectedCalls []int
	// GivesBack is set if what the request reserved counts no more.
	GivesBack bool
	// Fields holds what was read of the answer.
	Fields   map[string]any
	Findings []Finding
}

// Judge judges an answer. Without one, every post-condition fails.
func (e *Expectation) Judge(r Response, answers Answers, mem Memory) Finish {
	h := hearing{Expectation: e, agent: e.agent.With(answers), memory: mem, status: r.Status, body: newBody(r), read: map[string]any{}}
	f, rejected := Finish{Rejected: true, Fields: h.read}, h.rejections()
	for _, call := range e.calls {
		if rejected[call.call] {
			f.RejectedCalls = append(f.RejectedCalls, call.call+1)
			continue
		}
		f.Rejected = false
		for _, c := range h.agent.operations.post[call.operation] {
			finding, v := h.check(call, c)
			if f.Findings = append(f.Findings, finding); f.Verdict == nil || f.Verdict.Allowed {
				f.Verdict = &v
			}
		}
	}
	if f.Verdict != nil && f.Verdict.Allowed && SendsAgain(e.calls[0].method, r.Status) {
		f.Verdict = nil
	}
	if f.RejectedCalls = slices.Compact(f.RejectedCalls); len(e.sent) == 1 {
		f.RejectedCalls, f.GivesBack = nil, f.Rejected
	}
	return f
}

// SendsAgain reports whether an answer has the browser send the same request on, under what it has reserved.
// It says nothing of how the request went.
func SendsAgain(method string, status int) bool {
	return status == 307 || status == 308 || (status == 301 || status == 302) && isWrite(method) && method != "POST"
}

// A hearing is the judging of one answer.
type hearing struct {
	*Expectation
	agent  *Agent
	memory Memory
	status int
	body   *body
	// read holds what has been read of the answer.
	read map[string]any
}

func (h hearing) input(call *judgedRequest, c *condition) *Input {
	request := *call
	request.read = map[string]any{}
	answer := &answered{status: h.status, body: h.body, call: call, parts: h.sent[len(h.sent)-1].inBatch}
	return &Input{scene: newScene(h.agent, Observation{}, h.memory), condition: c, request: &request, response: answer}
}

func (h hearing) note(in *Input) {
	for _, v := range in.fields {
		if strings.HasPrefix(v.Name, "response.") && v.Found {
			h.read[in.request.numbered(v.Name)] = v.Text
		}
	}
}

// rejections says, by their numbers, which calls the site has turned down. One that is several operations needs the word of all that can say so.
func (h hearing) rejections() map[int]bool {
	rejected := map[int]bool{}
	for _, call := range h.calls {
		if call.operation.rejected == nil || SendsAgain(call.method, h.status) {
			continue
		}
		in := h.input(call, &condition{trigger: trigger{request: new(requestTrigger)}})
		if slices.ContainsFunc(h.sent, func(other *judgedRequest) bool { return other.inBatch == call.inBatch && other.call != call.call }) {
			in.response.body = &body{problem: "the site's answer is for several GraphQL fields, and one may fail while another takes effect"}
		}
		holds, _, _ := in.evaluate(call.operation.rejected, false) // What cannot be read may have happened.
		h.note(in)
		others, seen := rejected[call.call]
		rejected[call.call] = holds && (others || !seen)
	}
	return rejected
}

func (h hearing) check(call *judgedRequest, c *condition) (Finding, Verdict) {
	in := h.input(call, c)
	finding := c.find(in)
	if h.note(in); h.status == 0 {
		finding.Failure = blocked("the site gave no answer to %s. It may have happened", call)
	}
	if finding.Failure != nil {
		return finding, c.block(finding.Failure.Reason, in.evidence())
	}
	return finding, Verdict{Allowed: true, Reason: "No post-condition failed."}
}

// answered is the answer to one call.
type answered struct {
	status int
	body   *body
	call   *judgedRequest
	// parts is the length of the call's batch, if it is in one.
	parts int
}

func (a *answered) statusValue() Value {
	if a.status == 0 {
		return Value{Problem: "no answer came"}
	}
	return Value{Text: strconv.Itoa(a.status), Found: true}
}

// json returns the call's own part of the answer to a batch: the one with its id or, where calls have none, in its place.
func (a *answered) json() (root *jsontree.Node, problem string) {
	if root, problem = a.body.json(); a.call.inBatch == 0 || root == nil || !root.IsList {
		return root, problem
	}
	var own []*jsontree.Node
	if id, _ := a.call.params.Get(params.JSON, "id"); id != nil {
		own = slices.DeleteFunc(slices.Clone(root.Items), func(item *jsontree.Node) bool {
			return cmp.Or(item.Entry("id"), new(jsontree.Node)).Text != id.Value
		})
	} else if len(root.Items) == a.parts {
		// With fewer, as when JSON-RPC leaves a notification unanswered, its place has another call's part.
		own = root.Items[a.call.inBatch-1 : a.call.inBatch]
	}
	if len(own) != 1 || own[0] == nil {
		return nil, "the site's answer does not have one part for this call"
	}
	return own[0], ""
}
