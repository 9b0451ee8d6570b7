package state

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestWhichPortsAreNotHTTP(t *testing.T) {
	for _, c := range []struct {
		protocol          corev1.Protocol
		appProtocol, name string
		port              int32
		target            string
		notHTTP           bool
	}{
		{port: 80},
		{port: 9000, name: "anything"},
		{port: 80, protocol: "UDP", appProtocol: "http", notHTTP: true},
		{port: 80, protocol: "SCTP", notHTTP: true},

		{port: 5432, notHTTP: true},
		{port: 443, target: "8080", notHTTP: true},
		{port: 80, target: "6379", notHTTP: true},
		{port: 5672, target: "main", notHTTP: true},

		{port: 5432, name: "http"},
		{port: 443, name: "http2-api"},
		{port: 443, name: "grpc-web"},
		{port: 6379, name: "redis-http"},
		{port: 443, target: "http"},
		{port: 80, name: "http", target: "https"},
		{port: 80, name: "https", notHTTP: true},
		{port: 80, name: "grpc-tls", notHTTP: true},
		{port: 80, name: "https-metrics", notHTTP: true},
		{port: 80, name: "tcp-postgresql", notHTTP: true},
		{port: 80, name: "redis1", notHTTP: true},
		{port: 80, name: "pop3", notHTTP: true},
		{port: 80, name: "main", target: "mysql", notHTTP: true},
		{port: 80, name: "feedback"},
		{port: 80, name: "tcp"},
		{port: 3306, name: "tcp", notHTTP: true},
		{port: 9121, name: "redis-metrics"},
		{port: 8443, name: "metrics", notHTTP: true},
		{port: 5432, name: "httpd", notHTTP: true},

		{port: 5432, name: "postgres", appProtocol: "http"},
		{port: 443, appProtocol: "HTTP2"},
		{port: 443, appProtocol: "kubernetes.io/h2c"},
		{port: 443, appProtocol: "kubernetes.io/ws"},
		{port: 443, appProtocol: "grpc"},
		{port: 80, name: "http", appProtocol: "https", notHTTP: true},
		{port: 80, name: "http", appProtocol: "kubernetes.io/wss", notHTTP: true},
		{port: 80, appProtocol: "example.com/grpc-tls", notHTTP: true},
		{port: 80, appProtocol: "example.com/ledger", notHTTP: true},
		{port: 80, appProtocol: "TCP"},
		{port: 80, name: "mongo", appProtocol: "tcp", notHTTP: true},
	} {
		port := corev1.ServicePort{Protocol: c.protocol, Name: c.name, Port: c.port, TargetPort: intstr.Parse(c.target)}
		if c.appProtocol != "" {
			port.AppProtocol = &c.appProtocol
		}
		if got := newPort(port).NotHTTP; got != c.notHTTP {
			t.Errorf("%+v: NotHTTP is %t", c, got)
		}
	}
}

func TestWhichPortsAreUntold(t *testing.T) {
	for _, c := range []struct {
		port   corev1.ServicePort
		untold bool
	}{
		{corev1.ServicePort{Port: 1025}, true},
		{corev1.ServicePort{Port: 1025, Name: "tcp"}, true},
		{corev1.ServicePort{Port: 1025, Name: "smtp"}, false},
		{corev1.ServicePort{Port: 1025, Name: "web"}, false},
		{corev1.ServicePort{Port: 1025, AppProtocol: new("http")}, false},
		{corev1.ServicePort{Port: 1025, TargetPort: intstr.FromInt32(8080)}, false},
	} {
		if got := newPort(c.port).Untold; got != c.untold {
			t.Errorf("%+v: Untold is %t", c.port, got)
		}
	}
}
