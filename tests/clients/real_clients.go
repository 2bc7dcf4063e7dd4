package clients

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"tikv-sidecar/tests/testbed"
)

// realClient is a client that can be drilled on real servers.
type realClient struct {
	name string
	// start runs it, and gives the seat its operations and audits.
	start func(*seat, context.Context) error
	// needs names the programs that must lie beside the servers.
	needs             []string
	hasDriver, hasTLS bool
	mustLeave         bool // When it is released.

	programs map[string]string // The paths of what it needs, and of its driver under its own name.
}

var realClients = []realClient{
	{name: "python", start: (*seat).startLibrary, hasDriver: true},
	{name: "rust", start: (*seat).startLibrary, hasDriver: true, hasTLS: true},
	{name: "java", start: (*seat).startLibrary, hasDriver: true, hasTLS: true},
	{name: "ycsb", start: (*seat).startLibrary, hasDriver: true},
	{name: "juicefs", start: (*seat).startJuiceFS, needs: []string{"juicefs"}, hasTLS: true},
	{name: "tidb", start: (*seat).startTiDB, needs: []string{"tidb-server"}, mustLeave: true},
	{name: "ticdc", start: (*seat).startTiCDC, needs: []string{"cdc", "tidb-server"}},
}

// RealClients names the clients that RealCase.Measure knows.
func RealClients() (names []string) {
	for _, client := range realClients {
		names = append(names, client.name)
	}
	return names
}

// locate finds the client's programs, or says why it cannot run.
func (c *realClient) locate(run RealRun, tls bool) (err error) {
	if tls && !c.hasTLS {
		return errors.New("the drill has no TLS for it")
	}
	c.programs = map[string]string{}
	if c.hasDriver {
		c.programs[c.name] = filepath.Join(run.Drivers, c.name)
		if _, err := os.Stat(c.programs[c.name]); err != nil {
			return errors.New("it could not be installed")
		}
	}
	for _, program := range c.needs {
		if c.programs[program], err = testbed.FindProgram(run.Binaries, program); err != nil {
			return err
		}
	}
	return nil
}
