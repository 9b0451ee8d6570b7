package standin

import (
	"fmt"
	"net/http"
	"strings"
)

const (
	grpcContentType = "application/grpc"
	grpcUnavailable = "14"
)

// isGRPC is false of gRPC-Web, whose clients make UNAVAILABLE of a 503.
func isGRPC(r *http.Request) bool {
	rest, found := strings.CutPrefix(strings.ToLower(r.Header.Get("Content-Type")), grpcContentType)
	return r.ProtoMajor == 2 && found && (rest == "" || rest[0] == '+' || rest[0] == ';')
}

// writeUnavailable sends what gRPC calls Trailers-Only: a 200 with the status in
// its header, and no body. A client that has a retry policy may retry that.
func writeUnavailable(w http.ResponseWriter, message string) {
	header := w.Header()
	header.Set("Content-Type", grpcContentType)
	header.Set("Grpc-Status", grpcUnavailable)
	header.Set("Grpc-Message", message)
	w.WriteHeader(http.StatusOK)
}

// percentEncode escapes no more than gRPC asks, since proxies log the header as it is.
func percentEncode(message string) string {
	var out strings.Builder
	for _, b := range []byte(message) {
		if b < ' ' || b > '~' || b == '%' {
			fmt.Fprintf(&out, "%%%02X", b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}
