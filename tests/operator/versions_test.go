package operator

import "testing"

func TestStatusAndDoctorNameTheStoresThatTakeNoFollowerReads(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster)
	e.cluster.Store(2).SetVersion("v7.5.4")
	e.cluster.Store(3).SetVersion("")
	e.requireOnlyProblem(e.doctor(e.newSettings().flags()...), "follower reads", "warning", `: store 2 \("v7.5.4"\), store 3 \(""\); upgrade`)

	e.withSidecar()
	e.Equal([]string{
		"No read is steered to store 2 as a follower: version v7.5.4 may miss a commit.",
		"No read is steered to store 3 as a follower: its version is unknown.",
	}, linesMatching(e.succeeded(e.ask("status")), "follower"))
	for id, store := range e.stores() {
		e.Equal(id == 1, store.TakesFollowerReads, id)
	}
}
