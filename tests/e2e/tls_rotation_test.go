package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/harness/wire"
)

// holdStreams opens a timestamp stream, and a batch stream to a store that no test restarts. Neither
// reconnects, so the returned check passes only while both hops of both have stayed open.
func (e *env) holdStreams() (requireOpen func()) {
	timestamp, batch := e.openTimestamps(e.ctx, e.wire.PD), e.openStreamTo(followerStore)
	key, id := e.cluster.KeysLedBy(followerStore)[0], uint64(0)
	requireOpen = func() {
		e.t.Helper()
		_, err := timestamp()
		e.NoError(err)
		id++
		batch.Send(id, wire.RawGet(e.atLeader(key), key))
		e.requireServed(batch.expect(id)[id])
	}
	requireOpen()
	return requireOpen
}

// listenerSerials connects to each kind of port more than once, since the workers take turns.
func (e *env) listenerSerials() (serials []string) {
	for _, addr := range []string{e.pdAddrs()[0], e.storeAddr(illStore)} {
		serials = append(serials, e.presentedSerial(addr), e.presentedSerial(addr))
	}
	return slices.Compact(serials)
}

func (e *env) requireListenersPresent(pair certs.Pair) {
	e.t.Helper()
	e.Equal([]string{pair.Serial()}, e.listenerSerials())
}

func (e *env) waitUntilListenersPresent(pair certs.Pair) {
	e.t.Helper()
	e.waitUntil("the listeners present the new pair", func() bool { return slices.Equal(e.listenerSerials(), []string{pair.Serial()}) })
}

// requireDialsPresent restarts the ill store, which the sidecar must then reach with a pair.
func (e *env) requireDialsPresent(pair certs.Pair) {
	e.t.Helper()
	store := e.cluster.Store(illStore)
	store.Stop()
	before := len(e.serialsSeenBy(store.Name()))
	e.NoError(store.Start())
	e.waitUntilServed(illKey)
	e.Equal([]string{pair.Serial()}, slices.Compact(e.serialsSeenBy(store.Name())[before:]))
}

func (e *env) requireExpiry(certificate string, want time.Time) {
	e.t.Helper()
	e.EqualValues(want.Unix(), e.metric("certificate_expiry_timestamp_seconds", "certificate", certificate), certificate)
}

// changeCertificates changes files, and waits until the sidecar has found them "ok" or "refused".
func (e *env) changeCertificates(result string, change func() error) {
	e.t.Helper()
	count := func() int { return e.metric("reloads_total", "what", "certificates", "result", result) }
	before := count()
	e.NoError(change())
	e.waitUntil("the files are "+result, func() bool { return count() > before })
	e.Equal(result == "ok", e.metric("last_reload_successful", "what", "certificates") == 1)
}

func writing(path string, content []byte) func() error {
	return func() error { return os.WriteFile(path, content, 0o600) }
}

func newSidecarEnvWith(t *testing.T, pair certs.Pair) *env {
	e := newDirectEnv(t, secured)
	e.sidecarFiles = save(t, pair)
	return e.throughSidecar("enforce")
}

// The report is tikv/client-java#608.
func TestKeyAndCertificateMayBeReplacedApart(t *testing.T) {
	t.Parallel()
	old := authority.Issue(certs.Spec{CommonName: "client", Hosts: loopback, NotAfter: time.Now().Add(time.Hour)})
	renewed := authority.Issue(certs.SidecarSpec)
	e := newSidecarEnvWith(t, old)
	requireStreamsOpen := e.holdStreams()
	e.requireExpiry("ca", authority.NotAfter())

	e.changeCertificates("refused", writing(e.sidecarFiles.Key, renewed.Key))
	e.NoError(e.sidecar.WaitLog("certificates: keeping the ones in use: "))
	e.NoError(e.sidecar.WaitLog("does not match"))
	e.requireListenersPresent(old)
	e.requireDialsPresent(old)
	e.requireExpiry("cert", old.Leaf.NotAfter)
	requireStreamsOpen()

	e.changeCertificates("ok", writing(e.sidecarFiles.Cert, renewed.Cert))
	e.NoError(e.sidecar.WaitLog("certificates: loaded"))
	e.requireListenersPresent(renewed)
	e.requireExpiry("cert", renewed.Leaf.NotAfter)

	e.cluster.AgeCertificates(2 * time.Hour)
	e.requireDialsPresent(renewed)
	requireStreamsOpen()
	_, err := e.wireAs(old.ClientConfig()).Send(e.ctx, e.cluster.Store(illStore).Addr(), wire.Unary, wire.RawGet(e.atIllStore(illKey), illKey))
	e.Error(err, "a direct client that kept the old pair")
}

func TestUnusableFilesLeaveTheOldPairInUse(t *testing.T) {
	t.Parallel()
	old, renewed := authority.Issue(certs.SidecarSpec), authority.Intermediate("issuer").Issue(certs.SidecarSpec)
	forEachCase(t, map[string]func(certs.Files) error{
		"half a certificate": func(f certs.Files) error { return writing(f.Cert, old.Cert[:len(old.Cert)/2])() },
		"half a chain": func(f certs.Files) error {
			return f.Replace(certs.Pair{CA: renewed.CA, Key: renewed.Key, Cert: renewed.Cert[:len(renewed.Cert)-100]})
		},
		"an empty CA": func(f certs.Files) error { return writing(f.CA, nil)() },
		"no key":      func(f certs.Files) error { return os.Remove(f.Key) },
		"expired": func(f certs.Files) error {
			return f.Replace(authority.Issue(certs.Spec{Hosts: loopback, NotAfter: anHourAgo}))
		},
	}, func(t *testing.T, spoil func(certs.Files) error) {
		e := newSidecarEnvWith(t, old)
		requireStreamsOpen := e.holdStreams()
		e.changeCertificates("refused", func() error { return spoil(e.sidecarFiles) })
		e.requireListenersPresent(old)
		e.requireDialsPresent(old)

		e.changeCertificates("ok", func() error { return e.sidecarFiles.Replace(renewed) })
		e.requireListenersPresent(renewed)
		requireStreamsOpen()
	})
}

// The sidecar cannot know that the cluster will refuse a pair, but it can keep the connections it has.
func TestPairThatTheClusterDoesNotTrustYetDropsNoStream(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, secured, "enforce")
	requireStreamsOpen := e.holdStreams()
	e.waitUntil("the store has been probed", func() bool { return e.sidecarRequests(followerStore, "") > 0 })

	early := trusting(otherAuthority.Issue(certs.SidecarSpec), authority, otherAuthority)
	e.changeCertificates("ok", func() error { return e.sidecarFiles.Replace(early) })
	ownCalls := func() int { return e.cluster.CountPDCalls(cluster.PDCalls{Method: "GetMembers", Agent: sidecarAgent}) }
	before := ownCalls()
	e.waitUntil("the sidecar has asked PD again", func() bool {
		requireStreamsOpen()
		return ownCalls() > before
	})
	requireStreamsOpen()
}

// publishSecret does what the kubelet does: each file is a link through ..data, which is swapped.
func publishSecret(dir string, pair certs.Pair) error {
	version, data := ".."+pair.Serial(), filepath.Join(dir, "..data")
	previous, _ := os.Readlink(data)
	if _, err := pair.Write(filepath.Join(dir, version)); err != nil {
		return err
	}
	if err := os.Symlink(version, data+"_tmp"); err != nil {
		return err
	}
	if err := os.Rename(data+"_tmp", data); err != nil {
		return err
	}
	if previous != "" {
		return os.RemoveAll(filepath.Join(dir, previous))
	}
	files := certs.FilesIn(dir)
	for _, path := range []string{files.CA, files.Cert, files.Key} {
		if err := os.Symlink(filepath.Join("..data", filepath.Base(path)), path); err != nil {
			return err
		}
	}
	return nil
}

func TestKubernetesSecretMayMoveToAnotherCA(t *testing.T) {
	t.Parallel()
	e, dir := newDirectEnv(t, secured), t.TempDir()
	e.NoError(publishSecret(dir, authority.Issue(certs.SidecarSpec)))
	e.sidecarFiles = certs.FilesIn(dir)
	requireStreamsOpen := e.throughSidecar("enforce").holdStreams()
	oldClient := trusting(authority.Issue(certs.ClientSpec), authority, otherAuthority).ClientConfig()
	newClient := trusting(otherAuthority.Issue(certs.ClientSpec), authority, otherAuthority).ClientConfig()
	e.requireRefused("a client of the next CA", newClient)

	e.cluster.TrustOnly(authority, otherAuthority)
	between := trusting(otherAuthority.Issue(certs.SidecarSpec), authority, otherAuthority)
	e.changeCertificates("ok", func() error { return publishSecret(dir, between) })
	servers := otherAuthority.Issue(certs.Spec{Hosts: loopback})
	e.setPDCertificates(servers)
	for _, store := range e.cluster.Stores() {
		store.SetCertificate(servers)
	}
	e.clientFiles = save(t, otherAuthority.Issue(certs.ClientSpec))
	e.redial()
	e.requireAdmitted(oldClient)
	e.requireAdmitted(newClient)

	after := otherAuthority.Issue(certs.SidecarSpec)
	e.changeCertificates("ok", func() error { return publishSecret(dir, after) })
	e.cluster.TrustOnly(otherAuthority)
	e.requireRefused("a client of the former CA", oldClient)
	e.requireListenersPresent(after)
	e.requireDialsPresent(after)
	requireStreamsOpen()
}

func settingsOf(f certs.Files) string {
	return fmt.Sprintf("ca = %q\ncert = %q\nkey = %q\n", f.CA, f.Cert, f.Key)
}

func TestReloadMayNameOtherFiles(t *testing.T) {
	t.Parallel()
	first, second, third := authority.Issue(certs.SidecarSpec), authority.Issue(certs.SidecarSpec), authority.Issue(certs.SidecarSpec)
	firstFiles, secondFiles := save(t, first), save(t, second)
	e := newDirectEnv(t, secured)
	e.sidecarFiles = certs.Files{}
	requireStreamsOpen := e.throughSidecarWith(harness.Options{Config: settingsOf(firstFiles)}).holdStreams()

	mismatched := certs.Files{CA: firstFiles.CA, Cert: secondFiles.Cert, Key: firstFiles.Key}
	e.ErrorIs(e.sidecar.Reload(settingsOf(mismatched)), harness.ErrReloadRefused)
	e.ErrorIs(e.sidecar.Reload("# No TLS any more.\n"), harness.ErrReloadRefused)
	e.requireListenersPresent(first)

	e.NoError(e.sidecar.Reload(settingsOf(secondFiles)))
	e.requireListenersPresent(second)
	e.requireDialsPresent(second)
	e.NoError(secondFiles.Replace(third))
	e.waitUntilListenersPresent(third)
	requireStreamsOpen()
}

// A new address-map has the reload ask every PD member, and a look at the old files waits behind it.
func TestTheFormerFilesDoNotUndoASlowReload(t *testing.T) {
	t.Parallel()
	const twoLooks = 1100 * time.Millisecond
	former, named := authority.Issue(certs.SidecarSpec), authority.Issue(certs.SidecarSpec)
	e := newDirectEnv(t, secured)
	e.sidecarFiles = certs.Files{}
	e.throughSidecarWith(harness.Options{Config: settingsOf(save(t, former))})
	e.cluster.PDMembers()[2].SetLinkCut(true)
	e.pause(twoLooks)

	e.NoError(e.sidecar.Reload(settingsOf(save(t, named)) + "address-map = ['unused=127.0.0.1']\n"))
	e.pause(twoLooks)
	e.requireListenersPresent(named)
	e.Zero(e.metric("reloads_total", "what", "certificates"))
}
