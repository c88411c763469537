package egress

import (
	"net"
	"net/netip"
	"slices"
	"testing"
)

func tcp(s string) net.Addr { return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(s)) }

func addrs(all ...string) (out []netip.Addr) {
	for _, s := range all {
		out = append(out, netip.MustParseAddr(s))
	}
	return out
}

// No URL here has a name to look up on the server's port, so nothing is sent anywhere.
func TestInternal(t *testing.T) {
	for want, urls := range map[string][]string{
		reasonMetadata: {
			"http://169.254.169.254/latest", "https://169.254.0.1:444", "ws://169.254.170.2/", "HTTP://169.254.1.1?x",
			"http://a:b@c@169.254.169.254/", "http://169.254.169.254/%zz", "http://169.254.169.254:8010/demo/",
			"http://[::ffff:169.254.169.254]/", "http://[::ffff:a9fe:a9fe]/", "http://[::a9fe:a9fe]/", "http://[::ffff:0:a9fe:a9fe]/",
			"http://[64:ff9b::a9fe:a9fe]/", "http://[64:ff9b:1::a9fe:a9fe]/", "http://[64:ff9b:1:a9fe:a9:fe00::]/",
			"http://[64:ff9b:1:a9:fe:a9fe::]/", "http://[64:ff9b:1:0:a9:fea9:fe00:0]/", "http://[2002:a9fe:a9fe::]/",
			"http://[fe80::1]/", "http://[FEBF::1%25eth0]/", "http://[fd00:ec2::254]/", "http://[fd00:ec2::254%25eth0]/",
			"http://[fd00:ec2::23]/", "http://[fd20:ce::254]/", "http://100.100.100.200/", "http://168.63.129.16/",
			"http://[64:ff9b::6464:64c8]/", "http://224.0.0.251/",
		},
		reasonServer: {
			"http://127.0.0.1:8010", "http://127.0.0.1:8010/reviews", "http://[::1]:8010/", "http://0.0.0.0:8010/", "http://[::]:8010/",
			"http://[::ffff:127.0.0.1]:8010/", "http://[::ffff:0.0.0.0]:8010/", "http://[::1%25lo]:8010/", "http://LOCALHOST:8010/",
			"http://a.b.localhost.:8010/", "http://localhost:08010/", "ws://localhost:8010/demo/", "http://localhost:8010?/demo/",
			"http://localhost:8010/demo", "http://localhost:8010/demox/", "http://localhost:8010/Demo/", "http://localhost:8010//demo/",
			"http://localhost:8010/demo/../reviews", "http://localhost:8010/demo/%2e%2e/reviews", "http://localhost:8010/demo/..%2freviews",
			"http://localhost:8010/demo/..%5creviews", "http://localhost:8010/demo/..;/reviews", "http://localhost:8010/demo//x",
			"http://localhost:8010/demo%2fx", "http://localhost:8010/demo/%zz",
		},
		"": {
			"http://localhost:8010/demo/", "http://127.0.0.1:8010/demo/bank?next=/../x#/../y", "http://[::1]:8010/demo/a%20b.pdf",
			"http://localhost:8011/", "http://0.0.0.0:3000/", "http://localhost/", "http://10.0.0.1:8010/", "http://169.253.255.255/",
			"http://169.255.0.0/", "http://100.100.100.201/", "http://[fd00::1]/", "http://[64:ff9b::c000:201]/", "https://example.com/",
			"http://169.254.169.254@example.com/", "http://example.com/@169.254.169.254", "http://169.254.169.254.example.com/",
			"about:blank", "data:text/html,http://169.254.169.254/", "blob:http://localhost:8010/1", "", "http://", "http://[", "http://a:99999/",
		},
	} {
		for _, url := range urls {
			rules := Rules{Server: tcp("127.0.0.1:8010")}
			if got := rules.Internal(t.Context(), url); got != want {
				t.Errorf("%s: got %q, want %q", url, got, want)
			}
			rules.AllowInternal = true
			if got := rules.Internal(t.Context(), url); got != "" {
				t.Errorf("%s with AllowInternal: %q", url, got)
			}
		}
	}
	for url, want := range map[string]string{"http://localhost/": reasonServer, "https://localhost/": ""} {
		if got := (Rules{Server: &net.TCPAddr{Port: 80}}).Internal(t.Context(), url); got != want {
			t.Errorf("%s with the server on port 80: got %q, want %q", url, got, want)
		}
	}
}

func TestReaches(t *testing.T) {
	local := func(addr netip.Addr) bool { return slices.Contains(addrs("192.0.2.7", "2001:db8::7"), addr) }
	for _, c := range []struct {
		listener, to string
		want         bool
	}{
		{"0.0.0.0:1", "127.9.9.9:1", true},
		{"0.0.0.0:1", "192.0.2.7:1", true},
		{"0.0.0.0:1", "[64:ff9b::192.0.2.7]:1", true},
		{"[::]:1", "[2001:db8::7%eth0]:1", true},
		{"[::]:1", "192.0.2.8:1", false},
		{"[::]:1", "192.0.2.7:2", false},
		{"[::1]:1", "127.0.0.1:1", true},
		{"127.0.0.1:1", "192.0.2.7:1", false},
		{"[::ffff:192.0.2.7]:1", "192.0.2.7:1", true},
		{"192.0.2.7:1", "127.0.0.1:1", false},
	} {
		if got := reaches(netip.MustParseAddrPort(c.to), netip.MustParseAddrPort(c.listener), local); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	if !isLocal(loopback4) || isLocal(netip.MustParseAddr("203.0.113.77")) {
		t.Error("isLocal misreads the host's addresses")
	}
}

func TestANameKeepsOnlyItsAllowedAddresses(t *testing.T) {
	rules := Rules{Server: tcp("127.0.0.1:80")}
	got := rules.route("a.test", addrs("fe80::1", "192.0.2.1", "169.254.169.254"), 80)
	if len(got.addrs) != 1 || got.addrs[0].String() != "192.0.2.1:80" || got.refusal != "" || got.demoOnly {
		t.Errorf("got %+v", got)
	}
	if got := rules.route("a.test", addrs("192.0.2.1", "127.0.0.1", "192.0.2.2"), 80); !got.demoOnly {
		t.Errorf("a name that may lead to the server: %+v", got)
	}
}

func TestAlternate(t *testing.T) {
	got := alternate(addrs("::2", "::3", "::4", "::5", "127.0.0.1", "127.0.0.2"))
	if !slices.Equal(got, addrs("::2", "127.0.0.1", "::3", "127.0.0.2", "::4", "::5")) {
		t.Error(got)
	}
}

func TestBeyondLoopbackAPrivateAddressMustBeNamed(t *testing.T) {
	named := func(host string, _ int) bool { return host == "erp.test" }
	exposed, local := Rules{Server: &net.TCPAddr{Port: 8010}, Named: named}, Rules{Server: &net.TCPAddr{IP: net.IPv6loopback, Port: 8010}, Named: named}
	for _, addr := range addrs("127.0.0.1", "::1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.0.1", "100.64.0.1", "fd12::1", "::ffff:10.0.0.1", "64:ff9b::10.0.0.1") {
		one := []netip.Addr{addr}
		if got := exposed.route("other.test", one, 80); got.refusal != reasonPrivate || got.addrs != nil {
			t.Errorf("%s, not named: %+v", addr, got)
		}
		if exposed.route("erp.test", one, 80).addrs == nil || local.route("other.test", one, 80).addrs == nil {
			t.Errorf("%s is refused though it is named, or the server is on loopback", addr)
		}
	}
	if exposed.route("other.test", addrs("192.0.2.1"), 80).addrs == nil || !exposed.route("localhost", addrs("127.0.0.1"), 8010).demoOnly {
		t.Error("a public address or the demo is refused")
	}
}
