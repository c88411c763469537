package evidence

// HideWith has every text that is recorded from now on pass through scrub first.
func (s *Session) HideWith(scrub func(string) string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.encoder.scrub, s.encoder.cleanText = scrub, nil
}
