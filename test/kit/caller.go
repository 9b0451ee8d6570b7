package kit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/cluster"
)

// WakeAudience is that of a holder's token.
const WakeAudience = "servicepods.io/wake"

// A Caller makes a holder's calls to the wake listener, since the simulated node runs nothing.
type Caller struct {
	*corev1.Pod
	Token string

	ns *Namespace
}

// Routes is spelled out and not imported, since holders of other releases read it.
type Routes struct {
	Version  string   `json:"version"`
	Retired  bool     `json:"retired"`
	Services []Route  `json:"services"`
	Stopping []string `json:"stopping"`
	Watch    *Watch   `json:"watch"`
}

// Watch is in the Routes of a namespace that has sleep-after.
type Watch struct {
	Rest     time.Duration `json:"rest"`
	Insiders []string      `json:"insiders"`
}

// Route is one Service of Routes.
type Route struct {
	Name     string      `json:"name"`
	Headless bool        `json:"headless"`
	Going    bool        `json:"going"`
	Reason   string      `json:"reason"`
	Ignore   []string    `json:"ignore"`
	Parts    Parts       `json:"parts"`
	Ports    []RoutePort `json:"ports"`
}

// Parts is how far a wake has come.
type Parts struct {
	Ready int `json:"ready"`
	Total int `json:"total"`
}

// RoutePort is one port of a Route.
type RoutePort struct {
	Name     string   `json:"name"`
	Listen   int32    `json:"listen"`
	HTTP     bool     `json:"http"`
	Backends []string `json:"backends"`
}

// As returns a Caller with the token that the kubelet would give the pod if it were a holder.
func (ns *Namespace) As(pod *corev1.Pod) Caller {
	ns.t.Helper()
	return Caller{pod, ns.Token(pod, WakeAudience), ns}
}

// Token returns one that is bound to the pod. With no audience, it is for the API server.
func (ns *Namespace) Token(pod *corev1.Pod, audiences ...string) string {
	ns.t.Helper()
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences: audiences, BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	token, err := ns.env.Clientset.CoreV1().ServiceAccounts(ns.Name).CreateToken(ns.t.Context(), pod.Spec.ServiceAccountName, request, metav1.CreateOptions{})
	ns.must(err)
	return token.Status.Token
}

// CallListener sends one request, such as "POST /visit". If the status is 200, it fills in answer, which may be nil.
func CallListener(ctx context.Context, replica *cluster.Controller, line, token, body string, answer any) (status int, err error) {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(ctx, method, "http://"+replica.WakeAddress+path, strings.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK && answer != nil {
		err = json.NewDecoder(response.Body).Decode(answer)
	}
	return response.StatusCode, err
}

// Await repeats a call, as a holder does, until it gets this status.
func (c Caller) Await(replica *cluster.Controller, path, body string, status int, answer any) {
	t := c.ns.t
	t.Helper()
	Eventually(t, fmt.Sprintf("the status %d for %s %s", status, path, body), func() error {
		got, err := CallListener(t.Context(), replica, "POST "+path, c.Token, body, answer)
		if err == nil && got != status {
			err = fmt.Errorf("it is %d", got)
		}
		return err
	})
}

// Routes returns those of the Services that the holder has joined, and of those that it asks about.
func (c Caller) Routes(replica *cluster.Controller, asked ...string) (routes Routes) {
	c.ns.t.Helper()
	body, err := json.Marshal(map[string][]string{"services": asked})
	c.ns.must(err)
	c.Await(replica, "/routes", string(body), http.StatusOK, &routes)
	return routes
}

// Wake visits until that scales something.
func (c Caller) Wake(replica *cluster.Controller, service string, fields ...string) {
	c.ns.t.Helper()
	Eventually(c.ns.t, "a visit to wake "+service, func() error {
		if !c.Visit(replica, service, fields...) {
			return errors.New("it scales nothing")
		}
		return nil
	})
}

// Visit reports whether a connection to the Service scaled anything. The listener writes before
// it answers. Each of fields is one more of the call, as in `"wakes":2`.
func (c Caller) Visit(replica *cluster.Controller, service string, fields ...string) bool {
	c.ns.t.Helper()
	body := "{" + strings.Join(append(fields, fmt.Sprintf(`"service":%q`, service)), ",") + "}"
	var outcome struct {
		Scaled bool `json:"scaled"`
	}
	c.Await(replica, "/visit", body, http.StatusOK, &outcome)
	return outcome.Scaled
}
