package operator

import (
	"io"
	"net/http"
	"strings"

	"tikv-sidecar/tests/harness"
)

const metricPrefix = "tikv_sidecar_"

// statusReport is the output of `status --json`.
type statusReport struct {
	harness.Status
	Stores []harness.Store
}

// decision is an entry of the journal, without its time.
type decision struct {
	Store, Region                            uint64
	Command, Action, Reason, State, Evidence string
	ReasonCode                               string `json:"reason_code"`
	ToStore                                  uint64 `json:"to_store"`
	Enforced                                 bool
}

type journal struct{ Interventions []decision }

func (e *env) page(path string) string {
	e.t.Helper()
	status, body, err := e.sidecar.Get(path)
	e.NoError(err)
	e.Equal(http.StatusOK, status, "%s: %s", path, body)
	return string(body)
}

func (e *env) mode() string {
	status, err := e.sidecar.Status()
	e.NoError(err)
	return status.Mode
}

func (e *env) stores() map[uint64]harness.Store {
	stores, err := e.sidecar.Stores()
	e.NoError(err)
	e.NotEmpty(stores)
	return stores
}

func (e *env) decisions() []decision {
	return decode[journal](e, e.page("/v1/interventions")).Interventions
}

func (e *env) metrics() harness.Metrics {
	metrics, err := e.sidecar.Metrics()
	e.NoError(err)
	return metrics
}

func (e *env) metric(name string, labels ...string) int {
	return int(e.metrics().Sum(metricPrefix+name, labels...))
}

// awaitMetric allows for a count that is published just after the client has its reply.
func (e *env) awaitMetric(want int, name string, labels ...string) {
	e.t.Helper()
	e.eventually(name+" has caught up for "+strings.Join(labels, " "), func() bool { return e.metric(name, labels...) >= want })
	e.Equal(want, e.metric(name, labels...), "%s %q", name, labels)
}

// adminReply is the admin port's answer to one request.
type adminReply struct {
	status int
	header http.Header
	body   string
}

// newPost builds a request that passes every guard if it is sent from this host.
func (e *env) newPost(addr, path, body string) *http.Request {
	request, err := http.NewRequestWithContext(e.ctx, http.MethodPost, "http://"+addr+path, strings.NewReader(body))
	e.NoError(err)
	request.Header.Set("Content-Type", "application/json")
	return request
}

func (e *env) post(path, body string) adminReply {
	return e.exchange(e.newPost(e.sidecar.AdminAddr, path, body))
}

func (e *env) exchange(request *http.Request) adminReply {
	return e.exchangeBy(&http.Transport{DisableKeepAlives: true}, request)
}

func (e *env) exchangeBy(transport http.RoundTripper, request *http.Request) adminReply {
	e.t.Helper()
	response, err := transport.RoundTrip(request)
	e.NoError(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	e.NoError(err)
	return adminReply{response.StatusCode, response.Header, string(body)}
}

// requireRefusal returns the reason that a refusal must give.
func (e *env) requireRefusal(got adminReply, status int) string {
	e.t.Helper()
	e.Equal(status, got.status, got.body)
	reason := decode[struct{ Error string }](e, got.body).Error
	e.NotEmpty(reason, got.body)
	return reason
}

// requireUnchanged wants the mode and the pins with which a sidecar starts.
func (e *env) requireUnchanged() {
	e.t.Helper()
	e.Equal("enforce", e.mode())
	for _, store := range e.stores() {
		e.Nil(store.Pin, "store %d", store.ID)
	}
}
