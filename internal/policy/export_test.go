package policy

// Unregister takes back Register.
func Unregister(name string) { delete(rules, name) }
