package policy

// requirePageText holds when the page shows every one of its texts.
type requirePageText struct {
	Values []string `yaml:"values,required"`

	phrases []Phrase
}

func (r *requirePageText) Prepare(s *Setup) {
	s.ReadsText()
	r.phrases = s.Phrases("values", r.Values)
}

func (r *requirePageText) Check(in *Input) *Failure {
	for _, p := range r.phrases {
		if in.Shows(p) {
			continue
		}
		failure := blocked("required page text was missing: %s", p.Written)
		if t := in.Text(); t == nil || t.Truncated || t.Unread {
			failure.Reason += " (not all of the page could be read)"
		}
		return failure
	}
	return nil
}
