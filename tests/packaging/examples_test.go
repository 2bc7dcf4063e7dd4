package packaging

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"
)

type probe struct {
	HTTPGet struct{ Port uint16 } `yaml:"httpGet"`
}

type nativeSidecar struct {
	Args          []string
	RestartPolicy string `yaml:"restartPolicy"`
	StartupProbe  probe  `yaml:"startupProbe"`
	LivenessProbe probe  `yaml:"livenessProbe"`
	Resources     struct{ Limits struct{ Memory string } }
	VolumeMounts  []struct {
		Name      string
		MountPath string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

// decodeAt decodes what lies at a dotted path in a YAML text.
func decodeAt[T any](t *testing.T, text, path string) (value T) {
	t.Helper()
	var node yaml.Node
	require.NoError(t, yaml.Unmarshal([]byte(text), &node))
	for key := range strings.SplitSeq(path, ".") {
		var children map[string]yaml.Node
		require.NoError(t, node.Decode(&children))
		require.Contains(t, children, key, path)
		node = children[key]
	}
	require.NoError(t, node.Decode(&value))
	return value
}

// reachableAdminPort fails if only the sidecar's own network namespace could reach the port.
func reachableAdminPort(t *testing.T, arguments []string) uint16 {
	t.Helper()
	admin := netip.MustParseAddrPort(setting(t, "admin", arguments...))
	require.True(t, admin.Addr().IsUnspecified(), admin)
	return admin.Port()
}

func imageStateDirectory(t *testing.T) string {
	return captures(t, `STATE_DIRECTORY=(\S+)`, source(t, "docker/Dockerfile"))[0]
}

func TestKubernetesExamplesFitTheSidecar(t *testing.T) {
	t.Parallel()
	for file, at := range map[string]struct{ pod, volumes string }{
		"deployment.yml":       {"spec.template.spec", "volumes"},
		"tidb-operator-v1.yml": {"spec.tidb", "additionalVolumes"},
		"tidb-operator-v2.yml": {"spec.template.spec.overlay.pod.spec", "volumes"},
	} {
		t.Run(file, func(t *testing.T) {
			text := source(t, "docker/kubernetes/"+file)
			sidecar := decodeAt[[]nativeSidecar](t, text, at.pod+".initContainers")[0]
			require.Equal(t, "Always", sidecar.RestartPolicy)
			require.Contains(t, text, setting(t, "listen", sidecar.Args...), "the client's PD")
			require.Equal(t, "1GiB", setting(t, "max-buffered", sidecar.Args...))
			require.Equal(t, "1536Mi", sidecar.Resources.Limits.Memory, "max-buffered, and half as much for all else")
			port := reachableAdminPort(t, sidecar.Args)
			require.Equal(t, port, sidecar.StartupProbe.HTTPGet.Port)
			require.Equal(t, port, sidecar.LivenessProbe.HTTPGet.Port)
			volume := decodeAt[[]struct{ Name string }](t, text, at.pod+"."+at.volumes)[0]
			require.Equal(t, volume.Name, sidecar.VolumeMounts[0].Name)
			require.Equal(t, imageStateDirectory(t), sidecar.VolumeMounts[0].MountPath)
		})
	}
}

func TestComposeExampleFitsTheSidecar(t *testing.T) {
	t.Parallel()
	text := source(t, "docker/compose.yml")
	type service struct {
		Command, Volumes []string
		NetworkMode      string `yaml:"network_mode"`
	}
	sidecar, tidb := decodeAt[service](t, text, "services.sidecar"), decodeAt[service](t, text, "services.tidb")
	require.Contains(t, tidb.Command, "--path="+setting(t, "listen", sidecar.Command...))
	require.Equal(t, sidecar.NetworkMode, tidb.NetworkMode)
	require.Contains(t, sidecar.Volumes, "sidecar:"+imageStateDirectory(t))
	target := fmt.Sprintf("%q", fmt.Sprint(strings.TrimPrefix(sidecar.NetworkMode, "service:"), ":",
		reachableAdminPort(t, sidecar.Command)))
	require.Contains(t, source(t, "docker/compose/prometheus.yml"), target)
	for _, mounted := range captures(t, ` (\.\.?/[\w./-]+)`, text) {
		_, err := os.Stat(filepath.Join(root, "docker", mounted))
		require.NoError(t, err)
	}
}
