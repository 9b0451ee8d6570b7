package main

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestTheControllerDoesNotAskForCompression(t *testing.T) {
	asked := make(chan string, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked <- r.Header.Get("Accept-Encoding")
	}))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	if err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"local": {Server: server.URL, InsecureSkipTLSVerify: true}},
		Contexts:       map[string]*clientcmdapi.Context{"local": {Cluster: "local"}},
		CurrentContext: "local",
	}, kubeconfig); err != nil {
		t.Fatal(err)
	}

	if _, err := connect(t.Context(), kubeconfig); err != nil {
		t.Fatal(err)
	}
	if encoding := <-asked; encoding != "" {
		t.Errorf("the request accepts the encoding %q", encoding)
	}
}
