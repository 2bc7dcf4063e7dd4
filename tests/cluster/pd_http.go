package cluster

import (
	"encoding/json"
	"net/http"
)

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
			stores = append(stores, map[string]any{"store": store.Meta()})
		}
		return map[string]any{"count": len(stores), "stores": stores}
	})
	return mux
}
