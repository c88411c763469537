package policy

// Unsupported is the table of keys that Load refuses.
var Unsupported = unsupported

// LoadUnrestricted is Load without that table, for the keys that the engine can
// decide on whether or not the rest of the product enforces them.
func LoadUnrestricted(files ...File) (*Set, error) { return load(nil, files) }

// Unregister takes back Register.
func Unregister(name string) { delete(rules, name) }
