package clients

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/report"
)

// The paths from a client to the cluster.
const (
	Direct  = "direct"
	Sidecar = "sidecar"
)

// caseTimeout ends a run whose client hangs. It is above every limit inside a case.
const caseTimeout = 3 * time.Minute

// Case is one drill that every client can run.
type Case struct {
	Name, Summary string

	config  cluster.Config
	measure func(context.Context, rig) error
}

// Cases lists all cases.
var Cases = []Case{
	{"operations", "raw and transactional calls on a healthy cluster", cluster.Config{}, runOperations},
	{"half-dead", "a store answers every read busy, and its leaders move away", recoveryCluster, recovery(makeHalfDead)},
	{"refused", "a store is killed, and others are elected", recoveryCluster, recovery((*cluster.Store).Stop)},
	{"lost-commit", "a store applies a commit and dies, and others are elected", commitCluster, loseCommitThenElect},
	{"in-doubt", "the same, but nobody is elected until the client gives up, or for 60 s", commitCluster, loseCommitForGood},
}

// Run names one client on one path, and says where its figures go.
type Run struct {
	Client  string
	Program string // The client's driver.
	Path    string
	Figures *report.Report
}

// rig is a new cluster and a new client, so that no run inherits from another.
type rig struct {
	*driver
	cluster *cluster.Cluster

	run     Run
	rowName string
}

// Measure runs the case. A wrong answer is an error, while a slow or failed recovery is a figure.
func (c Case) Measure(ctx context.Context, run Run) (err error) {
	ctx, cancel := context.WithTimeout(ctx, caseTimeout)
	defer cancel()
	r := rig{run: run, rowName: run.Client + "/" + c.Name}
	if r.cluster, err = cluster.Start(c.config); err != nil {
		return err
	}
	defer r.cluster.Close()
	pdAddrs := r.cluster.PDAddrs()
	if run.Path == Sidecar {
		sidecar, startErr := harness.Start(harness.Options{PD: pdAddrs})
		if startErr != nil {
			return startErr
		}
		defer func() {
			err = errors.Join(err, sidecar.Close())
			showIfAsked(sidecar.Log())
		}()
		pdAddrs = []string{sidecar.Addr}
	}
	if r.driver, err = startDriver(run.Program, pdAddrs, certs.Files{}); err != nil {
		return err
	}
	defer func() {
		r.close()
		showIfAsked(r.process.Output())
	}()
	return c.measure(ctx, r)
}

func showIfAsked(log string) {
	if os.Getenv("CLIENT_LOG") != "" {
		fmt.Fprint(os.Stderr, log)
	}
}

func (r rig) add(metric string, value int) {
	r.run.Figures.Add(r.rowName, r.run.Path, metric, float64(value))
}

func (r rig) addLowerBound(metric string, value int) {
	r.run.Figures.AddLowerBound(r.rowName, r.run.Path, metric, float64(value))
}

// quote shows what a client told its caller, which no figure can.
func (r rig) quote(err error) { fmt.Fprintf(os.Stderr, "  the client said: %.300s\n", err) }

// key returns a key in a region. go-ycsb needs the colon, which it puts between table and key.
func key(region int, name string) string { return string(cluster.Key(region, ":"+name)) }
