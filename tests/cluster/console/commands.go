package console

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pingcap/kvproto/pkg/metapb"

	"tikv-sidecar/tests/cluster"
)

type action func(Console, arguments) error

var commands = []struct {
	usage, help string
	run         action
}{
	{"status", "list the servers", func(c Console, _ arguments) error { return c.printStatus() }},

	{"half-dead STORE", "answer every read busy, with no estimate",
		addFault(func(f *cluster.Faults, _ arguments) { f.ReadPool = cluster.ReadsBusy })},
	{"hang STORE", "never finish a read",
		addFault(func(f *cluster.Faults, _ arguments) { f.ReadPool = cluster.ReadsHang })},
	{"stall STORE", "stop the raftstore, and nothing else",
		addFault(func(f *cluster.Faults, _ arguments) { f.RaftStalled = true })},
	{"hang-apply STORE", "commit writes and never apply them",
		addFault(func(f *cluster.Faults, _ arguments) { f.ApplyHangs = true })},
	{"slow-disk STORE DURATION", "take this long for each write of the Raft log",
		addFault(func(f *cluster.Faults, a arguments) { f.LogWriteTime = a.duration })},
	{"throttle STORE", "answer every write busy",
		addFault(func(f *cluster.Faults, _ arguments) { f.ThrottleWrites = true })},
	{"hang-writes STORE", "never finish a write",
		addFault(func(f *cluster.Faults, _ arguments) { f.WritesHang = true })},
	{"slow STORE DURATION", "delay every request",
		addFault(func(f *cluster.Faults, a arguments) { f.Delay = a.duration })},
	{"overload STORE NUMBER", "serve only so many reads a second",
		addFault(func(f *cluster.Faults, a arguments) { f.ReadsPerSecond = a.number })},
	{"silence STORE", "accept connections and never answer",
		addFault(func(f *cluster.Faults, _ arguments) { f.Silent = true })},
	{"cut STORE", "be silent to this host only, and keep leading",
		addFault(func(f *cluster.Faults, _ arguments) { f.LinkCut = true })},
	{"lose-reply STORE COMMAND", "apply the next such write, then reset all connections",
		always(func(_ Console, a arguments) { a.store.LoseNextReply(a.word) })},
	{"kill STORE", "reset connections and refuse new ones", always(func(_ Console, a arguments) { a.store.Stop() })},
	{"restart STORE", "kill and start again", func(_ Console, a arguments) error { return a.store.Restart() }},
	{"heal STORE", "end all faults, and start if killed", func(_ Console, a arguments) error { return a.store.Heal() }},

	{"evict STORE", "move the store's leaders to other stores",
		always(func(c Console, a arguments) { fmt.Fprintln(c.Out, a.store.MoveLeaders(), "leaders moved") })},
	{"split KEY", "start a new region at a key", func(c Console, a arguments) error { return c.Cluster.Split([]byte(a.word)) }},
	{"hibernate", "put all regions to sleep", always(func(c Console, _ arguments) { c.Cluster.Hibernate() })},
	{"join", "add an empty store", join((*cluster.Cluster).AddStore)},
	{"join-tiflash", "add a store labelled as TiFlash", join((*cluster.Cluster).AddTiFlash)},
	{"move STORE", "restart on a new port", func(_ Console, a arguments) error { return a.store.MoveAddress() }},
	{"remove STORE", "drain the store and make it a tombstone", func(_ Console, a arguments) error { return a.store.Remove() }},

	{"pd-leader PD", "hand PD's leadership to a member", func(c Console, a arguments) error {
		if !a.member.IsReachable() {
			return fmt.Errorf("%s is unreachable", a.member.Name)
		}
		c.Cluster.SetPDLeader(a.member)
		return nil
	}},
	{"pd-kill PD", "kill a member", always(func(_ Console, a arguments) { a.member.Stop() })},
	{"pd-silence PD", "freeze a member", always(func(_ Console, a arguments) { a.member.SetSilent(true) })},
	{"pd-cut PD", "make a member silent to this host only", always(func(_ Console, a arguments) { a.member.SetLinkCut(true) })},
	{"pd-stall PD", "make a member fail timestamps", always(func(_ Console, a arguments) { a.member.SetStalled(true) })},
	{"pd-heal PD", "end a member's faults, and start it if killed", func(_ Console, a arguments) error {
		a.member.SetLinkCut(false)
		a.member.SetStalled(false)
		a.member.SetSilent(false)
		return a.member.Start()
	}},
	{"pd-delay DURATION", "make PD learn of changes this late",
		always(func(c Console, a arguments) { c.Cluster.SetHeartbeatDelay(a.duration) })},
}

func always(run func(Console, arguments)) action {
	return func(c Console, args arguments) error {
		run(c, args)
		return nil
	}
}

func addFault(add func(*cluster.Faults, arguments)) action {
	return func(_ Console, args arguments) error {
		if !args.store.IsRunning() {
			return fmt.Errorf("store %d is not running", args.store.ID)
		}
		faults := args.store.Faults()
		add(&faults, args)
		args.store.SetFaults(faults)
		return nil
	}
}

func join(add func(*cluster.Cluster) (*cluster.Store, error)) action {
	return func(c Console, _ arguments) error {
		store, err := add(c.Cluster)
		if err == nil {
			fmt.Fprintf(c.Out, "store %d is at %s\n", store.ID, store.Addr())
		}
		return err
	}
}

// describe names a store's faults by the commands that set them.
func describe(store *cluster.Store) string {
	if store.Meta().State == metapb.StoreState_Tombstone {
		return "tombstone"
	}
	if !store.IsRunning() {
		return "killed"
	}
	var names []string
	add := func(name string, present bool) {
		if present {
			names = append(names, name)
		}
	}
	faults := store.Faults()
	add("half-dead", faults.ReadPool == cluster.ReadsBusy)
	add("hang", faults.ReadPool == cluster.ReadsHang)
	add("hang-writes", faults.WritesHang)
	add("stall", faults.RaftStalled)
	add("hang-apply", faults.ApplyHangs)
	add("slow-disk", faults.LogWriteTime > 0)
	add("throttle", faults.ThrottleWrites)
	add("slow", faults.Delay > 0)
	add("overload", faults.ReadsPerSecond > 0)
	add("silence", faults.Silent)
	add("cut", faults.LinkCut)
	return cmp.Or(strings.Join(names, ", "), "healthy")
}
