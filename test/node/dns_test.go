//go:build node

package node

import (
	"context"
	"net"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/node/sandbox"
)

// startDNS serves the one record that these pods need: a Service's ClusterIP.
func startDNS(ctx context.Context) error {
	socket, err := net.ListenPacket("udp", sandbox.Address+":53")
	if err != nil {
		return err
	}
	go func() {
		for packet := make([]byte, 1500); ; {
			n, from, err := socket.ReadFrom(packet)
			var query dnsmessage.Message
			if err != nil || query.Unpack(packet[:n]) != nil || len(query.Questions) != 1 {
				continue
			}
			if reply, err := resolve(ctx, query).Pack(); err == nil {
				_, _ = socket.WriteTo(reply, from)
			}
		}
	}()
	return nil
}

func resolve(ctx context.Context, query dnsmessage.Message) *dnsmessage.Message {
	question := query.Questions[0]
	reply := &dnsmessage.Message{Header: dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true}, Questions: query.Questions}
	name, inCluster := strings.CutSuffix(question.Name.String(), ".svc.cluster.local.")
	labels := strings.Split(name, ".")
	var service corev1.Service
	if !inCluster || len(labels) != 2 || env.Client.Get(ctx, client.ObjectKey{Name: labels[0], Namespace: labels[1]}, &service) != nil {
		reply.RCode = dnsmessage.RCodeNameError
		return reply
	}
	if address, err := netip.ParseAddr(service.Spec.ClusterIP); err == nil && question.Type == dnsmessage.TypeA {
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	return reply
}
