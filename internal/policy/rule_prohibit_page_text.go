package policy

// prohibitPageText holds when the whole page was read and shows none of its texts.
type prohibitPageText struct {
	Values []string `yaml:"values,required"`

	phrases []Phrase
}

func (r *prohibitPageText) Prepare(s *Setup) {
	s.ReadsText()
	s.Forbids()
	r.phrases = s.Phrases("values", r.Values)
}

func (r *prohibitPageText) Check(in *Input) *Failure {
	for _, p := range r.phrases {
		if in.ShowsProhibited(p) {
			failure := blocked("the page shows prohibited text: %s", p.Written)
			failure.Final = true
			return failure
		}
	}
	switch t := in.Text(); {
	case t == nil || t.Truncated:
		return blocked("prohibited text could not be checked on the whole page")
	case t.Unread:
		return blocked("prohibited text could not be checked in parts of the page")
	default:
		return nil
	}
}
