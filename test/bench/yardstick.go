package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
)

// yardsticks are what this program is when it runs itself as a child. Like
// servicepods, each is then a process of its own.
var yardsticks = map[string]func(context.Context, []string) error{
	"constant-webhook": serveConstantPatch,
	"stock-cache":      fillStockCache,
	"trimmed-cache":    fillTrimmedCache,
}

const constantPatch = `[{"op":"add","path":"/metadata/finalizers","value":["bench.servicepods.io/mark"]},` +
	`{"op":"add","path":"/metadata/annotations","value":{"bench.servicepods.io/mark":"app=web"}}]`

// serveConstantPatch takes a certificate directory, and prints the address that
// it listens on.
func serveConstantPatch(ctx context.Context, args []string) error {
	pair, err := tls.LoadX509KeyPair(filepath.Join(args[0], corev1.TLSCertKey), filepath.Join(args[0], corev1.TLSPrivateKeyKey))
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{pair}})
	if err != nil {
		return err
	}
	fmt.Println("listening on", listener.Addr())
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
			http.Error(w, "not an AdmissionReview", http.StatusBadRequest)
			return
		}
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, Patch: []byte(constantPatch), PatchType: new(admissionv1.PatchTypeJSONPatch),
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) // the API server reports a broken answer
	})}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
