package sandbox_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"everyline/executor/sandbox"
)

// This test dials nothing.
func TestOnlyPublicAddressesAreAllowed(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("93.184.216.1")}
	for want, addresses := range map[bool]string{
		true: "93.184.216.34 172.32.0.1 100.128.0.1 2606:2800::1 ::ffff:93.184.216.34",
		false: "127.0.0.1 127.8.8.8 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 168.63.129.16 " +
			"192.0.0.192 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 93.184.216.1 ::ffff:93.184.216.1 :: ::1 ::ffff:127.0.0.1 " +
			"::127.0.0.1 fe80::1 fe80::1%eth0 2606:2800::1%eth0 fec0::1 fdaa::3 ff02::1 64:ff9b::a00:1 2002:a00:1:: 2001::1 2001:db8::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if sandbox.Public(netip.MustParseAddr(address), own) != want {
				t.Errorf("%s: want %t", address, want)
			}
		}
	}
}

var loopback = netip.MustParseAddr("127.0.0.1")

func toLoopback(string) []netip.Addr { return []netip.Addr{loopback} }

// registry is a server on our loopback. It returns its name, with a port, and a count of connections.
func registry(t *testing.T) (string, *atomic.Int32) {
	t.Helper()
	connections := &atomic.Int32{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintln(w, "package", r.URL.RequestURI())
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	return strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "registry.test", 1), connections
}

// The scripts send the proxy their request in one write, and succeed if the package arrives.
const toProxy = `exec 3<>/dev/tcp/127.0.0.1/${HTTPS_PROXY##*:}; env printf '%s' >&3; tee /dev/stderr <&3 | grep '^package /a?b;c'`

func plainly(target string) string {
	return fmt.Sprintf(toProxy, `GET http://`+target+`/a?b;c HTTP/1.0\r\n\r\n`)
}

func tunnelled(target string) string {
	return fmt.Sprintf(toProxy, `CONNECT `+target+` HTTP/1.0\r\n\r\nGET /a?b;c HTTP/1.0\r\n\r\n`)
}

func TestSetupReachesTheAddressThatWasJudged(t *testing.T) {
	target, connections := registry(t)
	var lookups atomic.Int32
	lookup := func(string) []netip.Addr {
		lookups.Add(1)
		return []netip.Addr{loopback}
	}
	c, err := setupConfig(t, plainly(target), tunnelled(target)).WithProxy(netip.Addr.IsLoopback, lookup, nil)
	must(t, err)
	if prepare(t, c); lookups.Load() != 2 || connections.Load() != 2 {
		t.Errorf("%d look-ups and %d connections", lookups.Load(), connections.Load())
	}
}

func TestSetupCannotReachTheHost(t *testing.T) {
	target, connections := registry(t)
	upstream := &url.URL{Scheme: "http", Host: strings.Replace(target, "registry.test", "127.0.0.1", 1)}
	for _, via := range []*url.URL{nil, upstream} {
		for _, script := range []string{plainly(target), tunnelled(target), tunnelled(upstream.Host)} {
			c, err := setupConfig(t, script).WithProxy(nil, toLoopback, via)
			must(t, err)
			_, err = sandbox.Prepare(t.Context(), c)
			if failure, ok := errors.AsType[*sandbox.SetupError](err); !ok || !strings.Contains(failure.Output, "403 Forbidden") || len(failure.Refused) != 1 {
				t.Errorf("%v: %#v", err, failure)
			}
		}
	}
	prepare(t, setupConfig(t, "! echo >/dev/tcp/"+strings.Replace(upstream.Host, ":", "/", 1), "! ("+plainly(upstream.Host)+")"))
	if n := connections.Load(); n > 0 {
		t.Errorf("%d connections", n)
	}
}

func TestTheHostsProxyGetsTheAddressAndKeepsItsPassword(t *testing.T) {
	asked := make(chan string, 2)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.Host + " " + r.Header.Get("Proxy-Authorization")
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		if inner, err := http.ReadRequest(buffered.Reader); err == nil {
			_, _ = fmt.Fprintf(conn, "HTTP/1.0 200 OK\r\n\r\npackage %s\n", inner.RequestURI)
		}
	}))
	defer upstream.Close()
	target, _ := registry(t)
	via := &url.URL{Scheme: "http", Host: upstream.Listener.Addr().String(), User: url.UserPassword("me", "canary")}
	c, err := setupConfig(t, tunnelled(target), plainly(target), "! env | grep canary").WithProxy(netip.Addr.IsLoopback, toLoopback, via)
	must(t, err)
	prepare(t, c)
	want := "CONNECT " + strings.Replace(target, "registry.test", "127.0.0.1", 1) + " Basic bWU6Y2FuYXJ5"
	if got := []string{<-asked, <-asked}; !slices.Equal(got, []string{want, want}) {
		t.Errorf("it was asked %q", got)
	}
}
