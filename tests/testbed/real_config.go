package testbed

import (
	"fmt"

	"tikv-sidecar/tests/harness/certs"
)

const readPoolThreads = 4

// pdConfig keeps PD from moving what a case has laid out. It still evicts a slow store.
func pdConfig(options Options, files certs.Files) string {
	config := `
[log]
level = "warn"
[dashboard]
enable-telemetry = false
[schedule]
merge-schedule-limit = 0
[[schedule.schedulers]]
type = "balance-leader"
disable = true
[[schedule.schedulers]]
type = "hot-region"
disable = true
[[schedule.schedulers]]
type = "evict-slow-store"
`
	if options.APIV2 {
		config += fmt.Sprintf("[keyspace]\npre-alloc = [%q]\n", Keyspace)
	}
	if options.TLS != nil {
		config += fmt.Sprintf("[security]\ncacert-path = %q\ncert-path = %q\nkey-path = %q\n", files.CA, files.Cert, files.Key)
	}
	return config
}

// tikvConfig makes three stores fit on a small machine. Every timeout is TiKV's own.
func tikvConfig(options Options, files certs.Files) string {
	config := fmt.Sprintf(`
[log]
level = "warn"
[rocksdb]
max-open-files = 256
[raftdb]
max-open-files = 256
[readpool.unified]
max-thread-count = %d
max-tasks-per-worker = %d
[storage.block-cache]
capacity = "256MB"
[storage]
reserve-space = "0MB"
reserve-raft-space = "0MB"
`, readPoolThreads, ReadPoolSize/readPoolThreads)
	if options.APIV2 {
		config += "api-version = 2\nenable-ttl = true\n"
	}
	if options.SeparateReadPools {
		config += "[readpool.coprocessor]\nuse-unified-pool = false\n"
		for _, priority := range []string{"low", "normal", "high"} {
			config += fmt.Sprintf("%[1]s-concurrency = %[2]d\nmax-tasks-per-worker-%[1]s = %[3]d\n",
				priority, readPoolThreads, ReadPoolSize/readPoolThreads)
		}
	}
	if options.QuickElections {
		config += "[raftstore]\nraft-base-tick-interval = \"200ms\"\nraft-store-max-leader-lease = \"1600ms\"\n"
	}
	if options.TLS != nil {
		config += fmt.Sprintf("[security]\nca-path = %q\ncert-path = %q\nkey-path = %q\n", files.CA, files.Cert, files.Key)
	}
	return config
}
