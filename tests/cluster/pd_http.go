package cluster

import (
	"encoding/json"
	"io"
	"log"
	"math"
	"net/http"
	"strings"
)

// secureServer shares a port as etcd does under TLS. ALPN chooses the protocol, and the content type
// chooses between gRPC and the HTTP API, which is thus served over HTTP/2 as well.
func (m *PDMember) secureServer(grpcServer http.Handler) *http.Server {
	api := m.httpHandler()
	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.ProtoMajor == 2 && strings.Contains(r.Header.Get("Content-Type"), "application/grpc") {
				grpcServer.ServeHTTP(w, r)
			} else {
				api.ServeHTTP(w, r)
			}
		}),
		TLSConfig: m.cluster.serverTLS(m.Name, m.AdvertisedAddr(), &m.identity, "h2", "http/1.1"),
		HTTP2:     &http.HTTP2Config{MaxConcurrentStreams: math.MaxInt32},
		ErrorLog:  log.New(io.Discard, "", 0), // It would print every refused handshake.
	}
}

// httpHandler serves the few routes of PD's HTTP API that tools ask first.
func (m *PDMember) httpHandler() http.Handler {
	mux := http.NewServeMux()
	route := func(name string, answer func() any) {
		mux.HandleFunc("GET /pd/api/v1/"+name, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json; charset=UTF-8")
			json.NewEncoder(w).Encode(answer())
		})
	}
	route("version", func() any { return map[string]string{"version": "v" + version} })
	route("members", func() any { return m.cluster.describeMembers() })
	route("leader", func() any { return m.cluster.PDLeader().describe() })
	route("stores", func() any {
		var stores []map[string]any
		for _, store := range m.cluster.Stores() {
			stores = append(stores, map[string]any{
				"store": store.Meta(), "status": map[string]int{"leader_count": len(store.LedRegions())},
			})
		}
		return map[string]any{"count": len(stores), "stores": stores}
	})
	mux.HandleFunc("GET /pd/api/v1/scheduler-config/evict-leader-scheduler/list", func(w http.ResponseWriter, r *http.Request) {
		if ranges := m.cluster.scheduler.evictions(); len(ranges) > 0 {
			json.NewEncoder(w).Encode(map[string]any{"store-id-ranges": ranges, "batch": 3})
		} else {
			http.NotFound(w, r)
		}
	})
	mux.HandleFunc("POST /pd/api/v1/operators", m.cluster.createOperator)
	return mux
}

func (c *Cluster) createOperator(w http.ResponseWriter, r *http.Request) {
	var operator struct {
		Name     string `json:"name"`
		RegionID uint64 `json:"region_id"`
		StoreID  uint64 `json:"to_store_id"`
	}
	switch err := json.NewDecoder(r.Body).Decode(&operator); {
	case err != nil || operator.Name != "transfer-leader":
		http.Error(w, `"unknown operator"`, http.StatusBadRequest)
	case c.regions.ByID(operator.RegionID).PeerOn(operator.StoreID) == nil:
		http.Error(w, `"region has no voter in that store"`, http.StatusInternalServerError)
	default:
		c.RequestTransfer(operator.RegionID, operator.StoreID)
		io.WriteString(w, `"The operator is created."`)
	}
}
