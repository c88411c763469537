package credentials

// Header returns what the agent may see of a header's value.
func Header(name, value string) string {
	if isSecret([]byte(name)) {
		return Redacted
	}
	return value
}
