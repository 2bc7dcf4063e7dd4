package testbed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

const pdAPI = "/pd/api/v1"

// errRefused is an answer other than success, from a server that was reached.
var errRefused = errors.New("refused")

// call makes one HTTP request, and decodes the JSON that it gets into answer, unless that is nil.
func (r *realServers) call(ctx context.Context, method, target, body string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, r.scheme+target, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := r.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %w with %s: %s", method, target, errRefused, response.Status, text)
	}
	if err != nil || answer == nil {
		return err
	}
	return json.Unmarshal(text, answer)
}

// askPD takes the first member that answers. A follower passes the request on to the leader.
func (r *realServers) askPD(ctx context.Context, method, path, body string, answer any) (err error) {
	for _, addr := range r.PDAddrs() {
		if err = r.call(ctx, method, addr+path, body, answer); err == nil || errors.Is(err, errRefused) {
			break
		}
	}
	return err
}

// identify learns the stores' ids and the servers' versions.
func (r *realServers) identify(ctx context.Context) error {
	var pd struct{ Version string }
	var listed struct {
		Stores []struct {
			Store struct {
				ID               uint64
				Address, Version string
			}
		}
	}
	if err := errors.Join(r.askPD(ctx, http.MethodGet, pdAPI+"/version", "", &pd),
		r.askPD(ctx, http.MethodGet, pdAPI+"/stores", "", &listed)); err != nil {
		return err
	}
	for _, entry := range listed.Stores {
		r.storeIDs[entry.Store.Address] = entry.Store.ID
		r.description = fmt.Sprintf("real TiKV %s and PD %s", entry.Store.Version, strings.TrimPrefix(pd.Version, "v"))
	}
	return nil
}

func (r *realServers) Evict(ctx context.Context, store int) error {
	request := fmt.Sprintf(`{"name": "evict-leader-scheduler", "store_id": %d}`, r.StoreID(store))
	return retry(ctx, func(ctx context.Context) error {
		return r.askPD(ctx, http.MethodPost, pdAPI+"/schedulers", request, nil)
	})
}

func (r *realServers) Readmit(ctx context.Context, store int) error {
	return r.askPD(ctx, http.MethodDelete, fmt.Sprint(pdAPI, "/schedulers/evict-leader-scheduler-", r.StoreID(store)), "", nil)
}

// TransferLeader takes PD's refusal, as for a region that has a move under way, for a move that is lost.
func (r *realServers) TransferLeader(ctx context.Context, region uint64, store int) error {
	request := fmt.Sprintf(`{"name": "transfer-leader", "region_id": %d, "to_store_id": %d}`, region, r.StoreID(store))
	if err := r.askPD(ctx, http.MethodPost, pdAPI+"/operators", request, nil); !errors.Is(err, errRefused) {
		return err
	}
	return nil
}

func (r *realServers) PDLeader(ctx context.Context) (member int, err error) {
	err = retry(ctx, func(ctx context.Context) error {
		var leader struct{ Name string }
		if err := r.askPD(ctx, http.MethodGet, pdAPI+"/leader", "", &leader); err != nil {
			return err
		}
		_, err := fmt.Sscanf(leader.Name, "pd-%d", &member)
		return err
	})
	return member, err
}
