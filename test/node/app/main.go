// Command app is the program in the node tests' images, since those tests may
// pull none. It stands in for the pause container and for a user's web server,
// and on port 5432 for a database, by echoing what it is sent.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
)

// Where nginx looks, so that the samples work unchanged.
const indexPage = "/usr/share/nginx/html/index.html"

func main() {
	pause := flag.Bool("pause", false, "do nothing until stopped")
	name := flag.String("name", "app", "the answer to give when there is no "+indexPage)
	listenAfter := flag.Duration("listen-after", 0, "how long starting takes")
	ready := flag.Bool("ready", true, "whether /ready succeeds before the first PUT or DELETE of it")
	crashAfter := flag.Duration("crash-after", 0, "exit with code 3 after this long")
	flag.Parse()

	if *crashAfter > 0 {
		time.AfterFunc(*crashAfter, func() { os.Exit(3) })
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, os.Interrupt)
	if !*pause {
		server := &http.Server{Addr: ":8080", Handler: handler(*name, *ready), ReadHeaderTimeout: time.Minute, Protocols: new(http.Protocols)}
		server.Protocols.SetHTTP1(true)
		server.Protocols.SetUnencryptedHTTP2(true)
		time.AfterFunc(*listenAfter, func() {
			database, err := net.Listen("tcp", ":5432")
			if err != nil {
				log.Fatal(err)
			}
			go echo(database)
			log.Fatal(server.ListenAndServe())
		})
	}
	<-stop
}

func echo(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go func() {
			defer conn.Close()
			// A thousand stalled connections must not fill the machine.
			tcp := conn.(*net.TCPConn)
			_, _ = tcp.SetReadBuffer(32<<10), tcp.SetWriteBuffer(32<<10)
			_, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}) // without splice and its pipes
		}()
	}
}

func handler(name string, readyAtStart bool) http.Handler {
	var ready atomic.Bool
	ready.Store(readyAtStart)
	rpc := grpc.NewServer()
	healthv1.RegisterHealthServer(rpc, health.NewServer())
	mux := http.NewServeMux()
	mux.Handle("POST "+healthv1.Health_Check_FullMethodName, rpc)
	mux.HandleFunc("PUT /ready", func(http.ResponseWriter, *http.Request) { ready.Store(true) })
	mux.HandleFunc("DELETE /ready", func(http.ResponseWriter, *http.Request) { ready.Store(false) })
	mux.HandleFunc("POST /peer", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		host, _, _ := net.SplitHostPort(r.RemoteAddr)
		_, _ = io.WriteString(w, host)
	})
	mux.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			http.Error(w, "not ready", http.StatusInternalServerError)
			return
		}
		page, err := os.ReadFile(indexPage)
		if err != nil {
			page = fmt.Appendln(nil, name)
		}
		_, _ = w.Write(page)
	})
	return mux
}
