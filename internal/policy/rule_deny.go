package policy

// deny never holds: its trigger says what is forbidden.
type deny struct{}

func (*deny) Prepare(s *Setup) { s.PreOnly() }

func (*deny) Check(in *Input) *Failure {
	if in.request != nil {
		return blocked("the policy denies this request: %s", in.request)
	}
	return blocked("the policy denies it")
}
