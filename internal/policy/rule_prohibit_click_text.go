package policy

// prohibitClickText holds when the activated element goes by none of its texts.
type prohibitClickText struct {
	Values []string `yaml:"values,required"`
	// AllowUnlabelled has the selectors of buttons that need no label.
	AllowUnlabelled []string `yaml:"allow_unlabelled"`

	phrases []Phrase
}

func (r *prohibitClickText) Prepare(s *Setup) {
	s.PreOnly()
	s.OnActivations()
	r.phrases = s.Phrases("values", r.Values)
	s.Selectors("allow_unlabelled", r.AllowUnlabelled)
}

func (r *prohibitClickText) Check(in *Input) *Failure {
	switch label := in.Label(); {
	case label.Unknown == unlabelled && in.TargetIs(r.AllowUnlabelled):
	case label.Unknown == unlabelled:
		return &Failure{Reason: "Blocked activation because " + unlabelled + "; if it is harmless, add its selector to allow_unlabelled"}
	case label.Unknown != "":
		return &Failure{Reason: "Blocked activation because " + label.Unknown}
	default:
		if p := label.Find(r.phrases); p != nil {
			return &Failure{Reason: "Blocked click because target element text matched prohibited value: " + p.Written}
		}
	}
	return nil
}
