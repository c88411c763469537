package scope

import "strings"

// Origin returns the origin of an absolute scope, or "".
func (s Scope) Origin() string {
	if s.base == nil {
		return ""
	}
	return s.base.Origin()
}

// String returns the scope as a browser would spell it.
func (s Scope) String() string { return s.Origin() + s.exact }

// Includes reports whether every page of another scope is sure to be in s.
func (s Scope) Includes(other Scope) bool {
	switch {
	case s.Everywhere() || other.Everywhere():
		return s.Everywhere()
	case s.Absolute():
		return other.Absolute() && s.Covers(*other.base)
	default:
		return strings.Contains(other.String(), s.exact)
	}
}
