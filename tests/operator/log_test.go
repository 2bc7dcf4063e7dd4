package operator

import (
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

// levelsOfJSON requires every line to be a record, and returns the levels that occur.
func (e *env) levelsOfJSON(log string) []string {
	e.t.Helper()
	levels := map[string]bool{}
	for line := range strings.Lines(log) {
		record := decode[struct{ Time, Level, Message string }](e, line)
		_, err := time.Parse(time.RFC3339, record.Time)
		e.NoError(err)
		e.NotEmpty(record.Message)
		levels[record.Level] = true
	}
	return slices.Sorted(maps.Keys(levels))
}

// sendGarbage makes one connection that is not HTTP/2, and waits until the sidecar has closed it.
func (e *env) sendGarbage(addr, text string) {
	conn, err := new(net.Dialer).DialContext(e.ctx, "tcp", addr)
	e.NoError(err)
	defer conn.Close()
	e.NoError(conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, "\x00"+text+" is not the preface of any protocol\r\n\r\n")
	e.NoError(err)
	io.Copy(io.Discard, conn) // It ends in a close or a reset.
	e.NoError(e.ctx.Err())
}

func (e *env) finalLog() string {
	e.NoError(e.sidecar.Stop())
	return e.sidecar.Log()
}

func TestEveryLineOfTheJSONLogParses(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withUnrulyStores().withSidecar("--log-format", "json")
	e.sendGarbage(e.listenerOf(1), unrulyText)
	e.awaitState(1, "down")
	e.succeeded(e.ask("pin", "1", "trusted", "--for", "1m"))
	e.succeeded(e.ask("mode", "observe"))
	e.NoError(e.sidecar.WaitLog("unruly"))
	log := e.finalLog()
	e.Equal([]string{"info", "warning"}, e.levelsOfJSON(log))
	e.requireInert(log)
	e.NotEmpty(linesMatching(log, `-> down: .*","store":1,"state":"down"}$`), log)
}

func TestAFailureToStartIsInTheJSONLog(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.pd = []string{e.unusedAddr()}
	s := e.newSettings()
	e.listenAt(s["--listen"])
	got := e.run(append(s.flags(), "--log-format", "json", "--log-level", "error")...)
	e.requireFailure(got, exitFailure, s["--listen"])
	e.Equal([]string{"error"}, e.levelsOfJSON(got.stderr))
}

func TestLogLevelWarningKeepsOnlyTheTrouble(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar("--log-level", "warning")
	e.readUntilState(illStore, e.evictHalfDead(illStore)[0], "half-dead")
	log := e.finalLog()
	e.Contains(log, "half-dead")
	e.Equal(linesOf(log), linesMatching(log, `^\S+ warning `))
}

// A store's state may change now and then while a test runs, each time with a line. So the allowance
// grows with the time taken, and a slow machine only raises it.
func (e *env) requireFewLines(log string, since time.Time, perSecond int) {
	e.t.Helper()
	e.NotEmpty(log)
	e.LessOrEqual(len(linesOf(log)), 10+perSecond*(1+int(time.Since(since).Seconds())), log)
}

func TestAStoreThatFailsUnderThousandsOfRegionsMakesAFewLines(t *testing.T) {
	t.Parallel()
	for state, evict := range map[string]func(*env, uint64) [][]byte{
		"half-dead": (*env).evictHalfDead, "down": (*env).evictKilled,
	} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			config := smallCluster
			config.Regions = 15_000
			e := newEnv(t).withCluster(config).withSidecar()
			stream, err := e.wire.OpenStream(e.ctx, e.listenerOf(illStore))
			e.NoError(err)
			before, start := len(e.sidecar.Log()), time.Now()

			keys := evict(e, illStore)
			var id uint64 // Never used again: the store may still owe a reply to a read that was hinted.
			for wave := range slices.Chunk(keys, 500) {
				for _, key := range wave {
					id++
					stream.Send(id, e.rawRead(key))
				}
				for range wave {
					_, err := stream.Recv()
					e.NoError(err)
				}
			}
			e.Equal(len(keys), e.metric("requests_total"))
			e.Positive(e.metric("interventions_total", "action", "hint"))
			e.awaitState(illStore, state)
			e.requireFewLines(e.finalLog()[before:], start, 2)
		})
	}
}

func TestAFloodOfBadConnectionsMakesAFewLines(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	addr, before, start := e.listenerOf(illStore), len(e.sidecar.Log()), time.Now()
	for i := range 1000 {
		e.sendGarbage(addr, fmt.Sprint(i))
	}
	e.eventually("the log owns up to what it left out", func() bool {
		e.sendGarbage(addr, "one more")
		return strings.Contains(e.sidecar.Log(), "left out")
	})
	e.Nil(e.send(e.rawRead(illKey)))
	e.requireFewLines(e.finalLog()[before:], start, 6)
}

func TestNoKeyOrValueIsShownToTheOperator(t *testing.T) {
	t.Parallel()
	const secret = "private"
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	e.NoError(e.cluster.Split(cluster.Key(0, secret))) // A region's boundary is a key too.
	key := cluster.Key(0, "a-"+secret)
	write := wire.RawPut(e.atIllStore(key), key, secret)
	e.Nil(e.send(write))
	outOfRange := wire.RawPut(e.atIllStore(key), cluster.Key(1, secret), secret)
	e.Contains(string(e.send(outOfRange).GetKeyNotInRegion().GetKey()), secret, "the store's error quotes the key")
	e.sendGarbage(e.listenerOf(illStore), secret)
	e.cluster.Store(illStore).LoseNextReply("RawPut")
	_, err := e.wire.Send(e.ctx, e.listenerOf(illStore), wire.Batch, write)
	e.Error(err)
	e.evictHalfDead(illStore)
	e.readUntilState(illStore, key, "half-dead")
	e.awaitHint(e.send, key)

	shown := []string{e.succeeded(e.ask("status")), e.succeeded(e.ask("explain")), e.run(append(e.newSettings().flags(), "doctor")...).stdout}
	for _, path := range []string{"/metrics", "/v1/status", "/v1/stores", "/v1/interventions", "/v1/history"} {
		shown = append(shown, e.page(path))
	}
	for _, text := range append(shown, e.finalLog()) {
		e.NotEmpty(text)
		e.NotContains(text, secret)
		e.NotContains(strings.ToLower(text), hex.EncodeToString([]byte(secret)))
	}
}
