package cluster_test

import (
	"crypto/tls"
	"net/http"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/pdpb"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/harness/wire"
)

// reach tries PD and store 1 on new connections.
func (f fixture) reach(config *tls.Config) (pdErr, storeErr error) {
	client := wire.NewTLS(f.PDAddrs()[0], f.ID, config)
	defer client.Close()
	_, pdErr = client.StoreAddr(f.ctx, 1)
	_, storeErr = client.Send(f.ctx, f.Store(1).Addr(), wire.Batch, f.read(1))
	return pdErr, storeErr
}

func (f fixture) requireRefused(config *tls.Config) {
	pdErr, storeErr := f.reach(config)
	f.Error(pdErr)
	f.Error(storeErr)
}

func TestServersAdmitOnlyValidCertificatesOfTheirAuthority(t *testing.T) {
	t.Parallel()
	authority, other := certs.NewAuthority("cluster"), certs.NewAuthority("other")
	f := start(t, cluster.Config{TLS: authority})
	member, stranger := authority.Intermediate("below").Issue(certs.ClientSpec), other.Issue(certs.ClientSpec)
	stranger.CA = authority.Root

	f.requireRefused(nil)
	f.requireRefused(&tls.Config{RootCAs: certs.Pool(authority.Root)})
	f.requireRefused(stranger.ClientConfig())
	f.Empty(f.Handshakes())

	pdErr, storeErr := f.reach(member.ClientConfig())
	f.NoError(pdErr)
	f.NoError(storeErr)
	f.Equal([]cluster.Handshake{
		{Server: "pd-1", CommonName: "client", Serial: member.Serial()},
		{Server: "store 1", CommonName: "client", Serial: member.Serial()},
	}, f.Handshakes())

	f.TrustOnly(other)
	f.requireRefused(member.ClientConfig())
	_, storeErr = f.reach(stranger.ClientConfig())
	f.NoError(storeErr)
	f.AgeCertificates(time.Until(stranger.Leaf.NotAfter) + time.Hour)
	f.requireRefused(stranger.ClientConfig())
}

func TestCertificatesNameOnlyTheAdvertisedHost(t *testing.T) {
	t.Parallel()
	authority := certs.NewAuthority("cluster")
	f := start(t, cluster.Config{TLS: authority, Advertise: cluster.InternalName})
	config := authority.Issue(certs.ClientSpec).ClientConfig()
	f.requireRefused(config)

	config.ServerName = "pd-1.invalid"
	client := wire.NewTLS(f.PDAddrs()[0], f.ID, config)
	defer client.Close()
	members, err := client.PD.GetMembers(f.ctx, &pdpb.GetMembersRequest{})
	f.NoError(err)
	f.Regexp(`^https://pd-1\.invalid:\d+$`, members.Leader.ClientUrls[0])
	addr, err := client.StoreAddr(f.ctx, 1)
	f.NoError(err)
	f.Regexp(`^store-1\.invalid:\d+$`, addr)

	_, storeErr := f.reach(config)
	f.ErrorContains(storeErr, "valid for store-1.invalid")
	f.Store(1).SetCertificate(authority.Issue(certs.Spec{Hosts: []string{config.ServerName}}))
	_, storeErr = f.reach(config)
	f.NoError(storeErr)
}

func TestHTTPAPIIsServedOverBothVersionsUnderTLS(t *testing.T) {
	t.Parallel()
	authority := certs.NewAuthority("cluster")
	f := start(t, cluster.Config{TLS: authority})
	for _, version := range []int{1, 2} {
		transport := &http.Transport{TLSClientConfig: authority.Issue(certs.ClientSpec).ClientConfig(), ForceAttemptHTTP2: version == 2}
		response, err := (&http.Client{Transport: transport}).Get(f.PDLeader().URL() + "/pd/api/v1/version")
		f.NoError(err)
		response.Body.Close()
		f.Equal(http.StatusOK, response.StatusCode)
		f.Equal(version, response.ProtoMajor)
	}
}
