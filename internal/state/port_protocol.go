package state

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Words of an appProtocol or of a port's name.
var (
	tlsWords  = sets.New("https", "tls", "mtls", "ssl", "wss", "grpcs", "websecure")
	httpWords = sets.New("http", "h2c", "grpc", "ws", "websocket")
	// sideWords are for what runs beside a server: redis-metrics is not Redis.
	// They do not say whether that has TLS.
	sideWords  = sets.New("metrics", "exporter", "prometheus", "health", "web", "ui", "console", "dashboard", "management", "admin", "api", "rest")
	otherWords = sets.New(
		"postgres", "postgresql", "pg", "pgsql", "psql", "pgbouncer", "mysql", "mariadb", "mssql", "sqlserver", "oracle", "sql", "db", "database",
		"mongo", "mongodb", "redis", "valkey", "sentinel", "memcache", "memcached", "cassandra", "cql", "bolt", "zookeeper",
		"amqp", "amqps", "rabbitmq", "kafka", "nats", "mqtt", "mqtts", "stomp", "pulsar",
		"ssh", "sftp", "ftp", "smtp", "smtps", "imap", "imaps", "pop3", "ldap", "ldaps", "dns", "nfs", "smb", "syslog", "thrift",
	)
)

var httpNumbers = sets.New[int32](80, 3000, 5000, 8000, 8080, 8081, 8888, 9090)

// otherNumbers leaves out those that HTTP servers often take too, such as 9000.
var otherNumbers = sets.New[int32](
	443, 6443, 8443, 9443, // TLS
	1433, 1521, 3306, 5432, 6432, 26257, // SQL Server, Oracle, MySQL, PostgreSQL, PgBouncer, CockroachDB
	2181, 6379, 26379, 7687, 9042, 11211, 27017, // ZooKeeper, Redis and its Sentinel, Neo4j, Cassandra, memcached, MongoDB
	1883, 8883, 4222, 5671, 5672, 6650, 9092, 61613, 61616, // MQTT, NATS, AMQP, Pulsar, Kafka, STOMP, ActiveMQ
	21, 22, 53, 389, 636, 445, 2049, // FTP, SSH, DNS, LDAP, SMB, NFS
	25, 465, 587, 110, 995, 143, 993, // SMTP, POP3, IMAP
)

// carriesSomethingElse reports whether a TCP port is plainly not for HTTP without
// TLS. The first of its appProtocol, its names and its numbers that says anything decides.
func carriesSomethingElse(p corev1.ServicePort) bool {
	// Meshes take "tcp" to mean "do not look inside", and so it is also put on HTTP.
	if p.AppProtocol != nil && *p.AppProtocol != "" && !strings.EqualFold(*p.AppProtocol, "tcp") {
		return hasWord(*p.AppProtocol, tlsWords) || !hasWord(*p.AppProtocol, httpWords)
	}
	for _, name := range []string{p.Name, p.TargetPort.StrVal} {
		switch {
		case hasWord(name, tlsWords):
			return true
		case hasWord(name, httpWords):
			return false
		case hasWord(name, otherWords) && !hasWord(name, sideWords):
			return true
		}
	}
	return otherNumbers.HasAny(p.Port, p.TargetPort.IntVal)
}

// saysHTTP reports whether a port has a name or a number that HTTP servers have.
func saysHTTP(p corev1.ServicePort) bool {
	names := strings.Join([]string{ptr.Deref(p.AppProtocol, ""), p.Name, p.TargetPort.StrVal}, "-")
	return hasWord(names, httpWords) || hasWord(names, sideWords) || httpNumbers.HasAny(p.Port, p.TargetPort.IntVal)
}

// hasWord also finds a word that has a number after it, as in http2 or redis1.
func hasWord(name string, among sets.Set[string]) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune("-_./", r) })
	return slices.ContainsFunc(words, func(word string) bool {
		return among.HasAny(word, strings.TrimRight(word, "0123456789"))
	})
}
