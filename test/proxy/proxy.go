// Package proxy sits between a client and the API server, records the requests,
// and lets a test delay, fail or lose any of them. It decodes no bodies, so it
// serves protobuf and JSON alike, and it passes the client's bearer token on, so
// RBAC applies as it would without it.
package proxy

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
)

// Request is a request as RBAC would describe it.
type Request struct {
	Verb      string // get, list, watch, create, update, patch or delete
	Resource  string // "pods" or "services/status"; empty for discovery
	Namespace string
	Name      string // empty for create
	Query     url.Values
}

// IsWrite reports whether the request can change what is stored.
func (r Request) IsWrite() bool {
	return !slices.Contains([]string{"get", "list", "watch"}, r.Verb) && !strings.HasSuffix(r.Resource, "reviews")
}

func (r Request) String() string {
	return strings.TrimSpace(r.Verb + " " + r.Resource + " " + strings.Trim(r.Namespace+"/"+r.Name, "/"))
}

// Proxy is a running proxy. It passes everything until it is told otherwise.
type Proxy struct {
	URL string
	CA  []byte // verifies the proxy, in PEM

	server   *httptest.Server
	upstream *httputil.ReverseProxy
	life     context.Context
	endLife  context.CancelFunc

	responseBytes atomic.Int64

	mu           sync.Mutex
	confinement  string // a namespace
	requests     []Request
	interceptors []*func(*Call)
	watches      map[*watch]struct{}
	holds        map[string]chan struct{} // by resource; closed on release
	expired      sets.Set[string]         // resources whose watches may not resume
}

// Start returns a proxy on loopback for the API server at the given URL.
func Start(apiServer string, ca []byte) (*Proxy, error) {
	target, err := url.Parse(apiServer)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: ca}})
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0) // broken connections are the point
	p := &Proxy{
		upstream: &httputil.ReverseProxy{
			Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
			Transport:     transport,
			FlushInterval: -1,
			ErrorLog:      quiet,
		},
		watches: map[*watch]struct{}{},
		holds:   map[string]chan struct{}{},
		expired: sets.New[string](),
	}
	p.upstream.ModifyResponse = p.countBody
	p.life, p.endLife = context.WithCancel(context.Background())
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, quiet
	p.server.StartTLS()
	p.URL = p.server.URL
	p.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	return p, nil
}

// Close ends every request and stops the proxy.
func (p *Proxy) Close() {
	p.endLife()
	p.server.CloseClientConnections()
	p.server.Close()
}

// Requests returns every request so far, in order of arrival.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// Confine narrows the lists and watches of all namespaces to one, so that
// several controllers can share a cluster and not see each other's Services.
// Namespaces themselves all stay in view.
func (p *Proxy) Confine(namespace string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.confinement = namespace
}

// Intercept calls f, on the request's goroutine, for every request but a watch.
// f may block, and may act on the cluster. The request goes on as usual when f
// returns, unless f has answered it.
func (p *Proxy) Intercept(f func(*Call)) (remove func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.interceptors = append(p.interceptors, &f)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.interceptors = slices.DeleteFunc(p.interceptors, func(g *func(*Call)) bool { return g == &f })
	}
}

var parser = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	info, err := parser.NewRequestInfo(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	req := Request{
		Verb:      info.Verb,
		Resource:  strings.TrimSuffix(info.Resource+"/"+info.Subresource, "/"),
		Namespace: info.Namespace,
		Name:      info.Name,
		Query:     r.URL.Query(),
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()
	r = r.Clone(ctx)

	p.mu.Lock()
	p.requests = append(p.requests, req)
	interceptors, confinement := slices.Clone(p.interceptors), p.confinement
	p.mu.Unlock()

	if confinement != "" && (req.Verb == "list" || req.Verb == "watch") && req.Namespace == "" && req.Resource != "namespaces" && !strings.HasPrefix(req.Resource, "validatingadmissionpolic") {
		query := r.URL.Query()
		query.Set("fieldSelector", strings.TrimPrefix(query.Get("fieldSelector")+",metadata.namespace="+confinement, ","))
		r.URL.RawQuery = query.Encode()
	}

	if req.Verb == "watch" {
		p.serveWatch(w, r, req)
		return
	}
	call := &Call{Request: req, proxy: p, w: w, r: r}
	for _, f := range interceptors {
		if (*f)(call); call.answered {
			return
		}
	}
	call.pass()
}
