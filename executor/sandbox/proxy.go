package sandbox

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/netutil"
)

const (
	dialTime = 10 * time.Second
	// maxConnections bounds the descriptors that a sandbox can make us hold.
	maxConnections = 512
)

var errNotPublic = errors.New("setup may reach public addresses only")

// proxy is setup's only way out: an HTTP proxy that runs in our process and listens on the sandbox's loopback. It
// resolves each name once, and connects to the very address that it judged.
type proxy struct {
	allow    func(netip.Addr) bool
	lookup   func(ctx context.Context, network, host string) ([]netip.Addr, error)
	upstream func(*http.Request) (*url.URL, error) // the host's own proxy, if it has one

	mu      sync.Mutex
	refused []string
}

func newProxy() (*proxy, error) {
	own, err := ownAddresses()
	if err != nil {
		return nil, fmt.Errorf("list this machine's addresses: %w", err)
	}
	return &proxy{
		allow:    func(address netip.Addr) bool { return public(address, own) },
		lookup:   net.DefaultResolver.LookupNetIP,
		upstream: http.ProxyFromEnvironment,
	}, nil
}

// proxyEnv points programs at the proxy. Java reads none of the usual variables.
func proxyEnv(listener net.Addr) []string {
	address, local := "http://"+listener.String(), "localhost,127.0.0.1,::1"
	host, port, _ := net.SplitHostPort(listener.String())
	return []string{
		"HTTP_PROXY=" + address, "HTTPS_PROXY=" + address, "NO_PROXY=" + local,
		"http_proxy=" + address, "https_proxy=" + address, "no_proxy=" + local,
		"NODE_USE_ENV_PROXY=1", "YARN_HTTP_PROXY=" + address, "YARN_HTTPS_PROXY=" + address,
		fmt.Sprintf("JAVA_TOOL_OPTIONS=-Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]s -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]s", host, port),
		"MAVEN_OPTS=-Daether.connector.http.useSystemProperties=true",
	}
}

// serve answers until ctx ends, and then closes the listener and every connection.
func (p *proxy) serve(ctx context.Context, listener net.Listener) {
	quiet := slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	transport := &http.Transport{
		DialContext:        func(ctx context.Context, _, target string) (net.Conn, error) { return p.dial(ctx, "http", target) },
		DisableCompression: true,
		MaxIdleConns:       16,
	}
	defer transport.CloseIdleConnections()
	forward := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:    transport,
		ErrorLog:     quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { refuse(w, err) },
	}
	server := &http.Server{
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       5 * time.Second,
		ErrorLog:          quiet,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method == http.MethodConnect:
				p.tunnel(ctx, w, r.Host)
			case r.URL.Scheme == "http":
				forward.ServeHTTP(w, r)
			default:
				http.Error(w, "This proxy takes CONNECT, and requests for http:// addresses.", http.StatusBadRequest)
			}
		}),
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	_ = server.Serve(netutil.LimitListener(listener, maxConnections)) // always ends in an error
}

// refuse answers without the error's text, which may name the host's resolver or proxy.
func refuse(w http.ResponseWriter, err error) {
	if errors.Is(err, errNotPublic) {
		http.Error(w, errNotPublic.Error(), http.StatusForbidden)
	} else {
		http.Error(w, "the address could not be reached", http.StatusBadGateway)
	}
}

func (p *proxy) tunnel(ctx context.Context, w http.ResponseWriter, target string) {
	far, err := p.dial(ctx, "https", target)
	if err != nil {
		refuse(w, err)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		refuse(w, err)
		return
	}
	defer near.Close()
	defer context.AfterFunc(ctx, func() { _, _ = near.Close(), far.Close() })()
	if _, err := io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(far, buffered.Reader)
		if half, ok := far.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	_, _ = io.Copy(near, far)
}

// dial connects to the first address of host:port that is allowed and answers.
func (p *proxy) dial(ctx context.Context, scheme, target string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(target)
	if err != nil {
		return nil, err
	}
	addresses, err := p.lookup(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	addresses = slices.DeleteFunc(addresses, func(address netip.Addr) bool { return !p.allow(address.Unmap()) })
	if len(addresses) == 0 {
		p.mu.Lock()
		defer p.mu.Unlock()
		if len(p.refused) < maxRecords && !slices.Contains(p.refused, target) {
			p.refused = append(p.refused, target)
		}
		return nil, errNotPublic
	}
	via, err := p.upstream(&http.Request{URL: &url.URL{Scheme: scheme, Host: target}})
	if err != nil {
		return nil, err
	}
	// IPv4 first: a route for IPv6 that leads nowhere is the commoner fault.
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return a.Unmap().BitLen() - b.Unmap().BitLen() })
	for _, address := range addresses {
		var conn net.Conn
		if conn, err = connect(ctx, net.JoinHostPort(address.Unmap().String(), port), via); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// refusals lists the targets that had no public address.
func (p *proxy) refusals() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.refused)
}

// connect opens a connection to a numeric address, directly or through another proxy. That proxy never gets the name,
// which it might resolve differently.
func connect(ctx context.Context, address string, via *url.URL) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTime)
	defer cancel()
	if _, err := netip.ParseAddrPort(address); err != nil {
		return nil, err
	}
	var conn net.Conn
	var err error
	switch {
	case via == nil:
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	case via.Scheme == "http":
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), "80")))
	case via.Scheme == "https":
		conn, err = new(tls.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), "443")))
	default:
		err = fmt.Errorf("a %s proxy is not supported", via.Scheme)
	}
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if password, _ := via.User.Password(); via.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	// A byte at a time, since what follows the answer belongs to the tunnel.
	answer, err := http.ReadResponse(bufio.NewReader(byteReader{conn}), request) //nolint:bodyclose // the body is the tunnel
	if err == nil && answer.StatusCode != http.StatusOK {
		err = fmt.Errorf("the host's proxy answered %s", answer.Status)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

type byteReader struct{ from io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.from.Read(p[:min(len(p), 1)]) }
