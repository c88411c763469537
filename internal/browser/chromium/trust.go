package chromium

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Trust holds certificate authorities that a browser trusts beside its built-in ones.
// It is the files of an NSS database, by name: on Linux, Chromium takes them no other way.
type Trust map[string][]byte

// NewTrust reads certificates in PEM form. It needs NSS's certutil.
func NewTrust(ctx context.Context, certificates []byte) (Trust, error) {
	if runtime.GOOS == "darwin" {
		return nil, errors.New("on macOS, Chromium trusts what the system's keychain does; add the certificate there")
	}
	certificates, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), certificates)
	if err != nil {
		return nil, err
	}
	var authorities [][]byte
	for block, rest := pem.Decode(certificates); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return nil, fmt.Errorf("entry %d (%s) is not a certificate: %w", len(authorities)+1, block.Type, err)
		}
		authorities = append(authorities, block.Bytes)
	}
	if len(authorities) == 0 {
		return nil, errors.New("it holds no certificate; each must start with -----BEGIN CERTIFICATE-----")
	}
	dir, err := os.MkdirTemp("", "statelock-trust-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	err = certutil(ctx, dir, nil, "-N", "--empty-password")
	for i := 0; err == nil && i < len(authorities); i++ {
		err = certutil(ctx, dir, authorities[i], "-A", "-t", "C,,", "-n", fmt.Sprint("authority-", i))
	}
	trust := Trust{}
	for _, name := range []string{"cert9.db", "key4.db"} {
		if err == nil {
			trust[name], err = fs.ReadFile(os.DirFS(dir), name)
		}
	}
	return trust, err
}

func certutil(ctx context.Context, dir string, input []byte, args ...string) error {
	cmd := exec.CommandContext(ctx, "certutil", append(args, "-d", "sql:"+dir)...)
	cmd.Stdin = bytes.NewReader(input)
	output, err := cmd.CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		return errors.New("certutil is needed to give Chromium a certificate; install libnss3-tools (Debian, Ubuntu) or nss-tools (Fedora)")
	} else if err != nil {
		return fmt.Errorf("certutil: %w: %s", err, bytes.TrimSpace(output))
	}
	return nil
}

// install gives a browser a copy of its own, since it may write to it.
func (t Trust) install(home string) error {
	for name, data := range t {
		dir := filepath.Join(home, ".pki", "nssdb")
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, name), data, 0o600)); err != nil {
			return err
		}
	}
	return nil
}
