package proxy

import (
	"io"
	"net/http"
	"sync/atomic"
)

// ResponseBytes returns the size of the bodies that the API server has sent so
// far, watch events included.
func (p *Proxy) ResponseBytes() int64 { return p.responseBytes.Load() }

func (p *Proxy) countBody(response *http.Response) error {
	response.Body = countedBody{response.Body, &p.responseBytes}
	return nil
}

type countedBody struct {
	io.ReadCloser
	total *atomic.Int64
}

func (b countedBody) Read(data []byte) (int, error) {
	n, err := b.ReadCloser.Read(data)
	b.total.Add(int64(n))
	return n, err
}
