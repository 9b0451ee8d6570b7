// Command app is the program in the node tests' images, since those tests may
// pull none. It stands in for the pause container and for a user's web server,
// and on port 5432 for a database, by echoing what it is sent. Port 5433 never answers.
// With -relay it is the plainest of TCP relays: the holder's yardstick, and a client inside a pod.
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
	"strconv"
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
	relayTo := flag.String("relay", "", "only relay port 8080 to this address")
	host := flag.String("host", "", "the address at which to serve HTTP; all by default")
	flag.Parse()
	log.Printf("%s has started", *name)

	if *crashAfter > 0 {
		time.AfterFunc(*crashAfter, func() { os.Exit(3) })
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, os.Interrupt)
	switch {
	case *relayTo != "":
		go serve(listen(":8080"), func(conn *net.TCPConn) { relay(conn, *relayTo) })
	case !*pause:
		server := &http.Server{Addr: *host + ":8080", Handler: handler(*name, *ready), ReadHeaderTimeout: time.Minute, Protocols: new(http.Protocols)}
		server.Protocols.SetHTTP1(true)
		server.Protocols.SetUnencryptedHTTP2(true)
		time.AfterFunc(*listenAfter, func() {
			go serve(listen(":5432"), echo)
			go serve(listen(":5433"), func(conn *net.TCPConn) { _, _ = io.Copy(io.Discard, conn) })
			log.Fatal(server.ListenAndServe())
		})
	}
	<-stop
}

func listen(address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		log.Fatal(err)
	}
	return listener
}

func serve(listener net.Listener, handle func(*net.TCPConn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go func() {
			defer conn.Close()
			handle(conn.(*net.TCPConn))
		}()
	}
}

func echo(conn *net.TCPConn) {
	// A thousand stalled connections must not fill the machine.
	_, _ = conn.SetReadBuffer(32<<10), conn.SetWriteBuffer(32<<10)
	_, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}) // without splice and its pipes
}

func relay(client *net.TCPConn, address string) {
	server, err := net.DialTimeout("tcp", address, 3*time.Second)
	if err != nil {
		log.Print(err)
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(client, server)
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
		// io.Discard alone reads 8 KiB at a time, which would be slower than any relay.
		_, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, r.Body, make([]byte, min(max(r.ContentLength, 1), 1<<20)))
		host, _, _ := net.SplitHostPort(r.RemoteAddr)
		_, _ = io.WriteString(w, host)
	})
	mux.HandleFunc("GET /mebibytes/{count}", func(w http.ResponseWriter, r *http.Request) {
		count, _ := strconv.Atoi(r.PathValue("count"))
		w.Header().Set("Content-Length", strconv.Itoa(count<<20))
		mebibyte := make([]byte, 1<<20)
		for range count {
			_, _ = w.Write(mebibyte)
		}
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
