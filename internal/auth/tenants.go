package auth

// HasOtherTenants reports whether some key belongs to a tenant other than the given one.
func (k *Keys) HasOtherTenants(tenant string) bool {
	for _, h := range k.byHash {
		if h.Tenant != tenant {
			return true
		}
	}
	return false
}
