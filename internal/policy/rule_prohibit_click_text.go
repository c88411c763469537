package policy

// prohibitClickText holds when the activated element goes by none of its texts.
type prohibitClickText struct {
	Values []string `yaml:"values,required"`

	phrases []Phrase
}

func (r *prohibitClickText) Prepare(s *Setup) {
	s.PreOnly()
	s.OnActivations()
	r.phrases = s.Phrases("values", r.Values)
}

func (r *prohibitClickText) Check(in *Input) *Failure {
	label := in.Label()
	if label.Unknown != "" {
		return &Failure{Reason: "Blocked activation because " + label.Unknown}
	}
	if p := label.Find(r.phrases); p != nil {
		return &Failure{Reason: "Blocked click because target element text matched prohibited value: " + p.Written}
	}
	return nil
}
