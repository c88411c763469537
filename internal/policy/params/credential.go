package params

import "regexp"

var credentialName = regexp.MustCompile(`(?i)pass(word|wd|code|phrase)|pwd|secret|token|csrf|xsrf|nonce|api_?key|otp|cvv|cvc`)

// IsCredential reports whether a parameter is named like a password or a token.
func IsCredential(name string) bool { return credentialName.MatchString(name) }
