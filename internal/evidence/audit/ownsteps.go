package audit

// A numbering orders a session's steps as its requests are read, since a write that no input caused is a step too.
type numbering struct {
	// steps are numbered, and rest come after them.
	steps, rest []*Step
	numbers     map[*Step]int
}

func (t *numbering) add(step *Step) {
	t.steps = append(t.steps, step)
	t.numbers[step] = len(t.steps)
}

// advance numbers steps for as long as more reports that the next is wanted.
func (t *numbering) advance(more func(next *Step) bool) {
	for ; len(t.rest) > 0 && more(t.rest[0]); t.rest = t.rest[1:] {
		t.add(t.rest[0])
	}
}

// stepOf returns the step of a request, given the one that caused it, if any. It returns nil for one that is no step's.
func (t *numbering) stepOf(r Request, cause *Step) *Step {
	if cause != nil {
		t.advance(func(*Step) bool { return t.numbers[cause] == 0 })
		return cause
	} else if !r.governed() || r.PostVerdict.blocks() {
		// A block, and an answer that failed, have records of their own.
		return nil
	}
	t.advance(func(next *Step) bool { return !next.At.After(r.At) })
	step := &Step{At: r.At, Method: "Statelock.request", Summary: requestSummary(r.Method, r.URL)}
	if len(t.steps) > 0 {
		// That is the record of its review.
		if last := t.steps[len(t.steps)-1]; last.Method == step.Method && last.Summary == step.Summary && !last.Verdict.blocks() && last.Requests == nil {
			return last
		}
	}
	t.add(step)
	return step
}

// governed reports whether a request left that is an operation, or whose values a rule read.
func (r Request) governed() bool { return r.Outcome != "" && len(r.Operations)+len(r.Fields) > 0 }
