package egress

import (
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"slices"
	"strings"
)

// The part of SOCKS5 (RFC 1928) that Chromium speaks: CONNECT, without authentication.
const (
	socksVersion = 5

	methodNone     = 0
	methodRejected = 0xff

	commandConnect = 1

	addressIPv4 = 1
	addressName = 3
	addressIPv6 = 4

	replyConnected   = 0
	replyNotAllowed  = 2
	replyUnreachable = 4
	replyBadCommand  = 7
	replyBadAddress  = 8
)

var errSOCKS = errors.New("not a SOCKS5 CONNECT request")

// readConnect greets a client and returns where it wants to go.
func readConnect(conn io.ReadWriter) (host string, port uint16, err error) {
	var buffer [255 + 2]byte
	read := func(n int) []byte {
		if err == nil {
			_, err = io.ReadFull(conn, buffer[:n])
		}
		return buffer[:n]
	}

	greeting := read(2)
	if err != nil || greeting[0] != socksVersion {
		return "", 0, errSOCKS
	}
	if methods := read(int(greeting[1])); err != nil || !slices.Contains(methods, methodNone) {
		_, _ = conn.Write([]byte{socksVersion, methodRejected})
		return "", 0, errSOCKS
	}
	_, err = conn.Write([]byte{socksVersion, methodNone})

	head := read(4)
	if err != nil || head[0] != socksVersion {
		return "", 0, errSOCKS
	}
	command, kind := head[1], head[3]
	var size int
	switch kind {
	case addressIPv4:
		size = 4
	case addressIPv6:
		size = 16
	case addressName:
		size = int(read(1)[0])
	default:
		reply(conn, replyBadAddress)
		return "", 0, errSOCKS
	}
	address := read(size + 2)
	if err != nil || command != commandConnect {
		reply(conn, replyBadCommand)
		return "", 0, errSOCKS
	}
	if kind == addressName {
		host = strings.ToLower(strings.Trim(string(address[:size]), "[]"))
	} else {
		addr, _ := netip.AddrFromSlice(address[:size])
		host = addr.String()
	}
	return host, binary.BigEndian.Uint16(address[size:]), nil
}

// reply ignores a failed write, which the next read reports.
func reply(conn io.Writer, code byte) {
	_, _ = conn.Write([]byte{socksVersion, code, 0, addressIPv4, 0, 0, 0, 0, 0, 0})
}
