package secrets

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// A totp makes the one-time codes of RFC 6238.
type totp struct {
	key            []byte
	hash           func() hash.Hash
	digits, period int
}

var hashes = map[string]func() hash.Hash{"SHA1": sha1.New, "SHA256": sha256.New, "SHA512": sha512.New}

// parseTOTP reads a seed as sites show it, or the otpauth:// address in their QR code.
func parseTOTP(text string) (*totp, error) {
	options := url.Values{"secret": {text}}
	if u, err := url.Parse(strings.TrimSpace(text)); err == nil && u.Scheme == "otpauth" {
		if !strings.EqualFold(u.Host, "totp") {
			return nil, errors.New("holds an otpauth:// address that is not for time-based codes")
		}
		options = u.Query()
	}
	seed := strings.ToUpper(strings.NewReplacer(" ", "", "-", "", "=", "").Replace(options.Get("secret")))
	key, err := base32.StdEncoding.WithPadding(base32.NoPadding).DecodeString(seed)
	if err != nil || len(key) == 0 {
		return nil, errors.New("holds neither a base32 seed nor an otpauth://totp/ address")
	}
	t := &totp{key: key, hash: hashes[strings.ToUpper(cmp.Or(options.Get("algorithm"), "SHA1"))]}
	t.digits, _ = strconv.Atoi(cmp.Or(options.Get("digits"), "6"))
	t.period, _ = strconv.Atoi(cmp.Or(options.Get("period"), "30"))
	if t.hash == nil || t.digits < 6 || t.digits > 8 || t.period < 1 {
		return nil, errors.New("must ask for SHA1, SHA256 or SHA512, 6 to 8 digits, and a period of whole seconds")
	}
	return t, nil
}

func (t *totp) code(now time.Time) string {
	mac := hmac.New(t.hash, t.key)
	mac.Write(binary.BigEndian.AppendUint64(nil, uint64(now.Unix()/int64(t.period))))
	sum := mac.Sum(nil)
	all := fmt.Sprintf("%010d", binary.BigEndian.Uint32(sum[sum[len(sum)-1]&0xf:])&0x7fffffff)
	return all[len(all)-t.digits:]
}
