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

type containerPort struct {
	Name   string
	Number uint16 `yaml:"containerPort"`
}

type nativeSidecar struct {
	Args          []string
	RestartPolicy string `yaml:"restartPolicy"`
	StartupProbe  probe  `yaml:"startupProbe"`
	LivenessProbe probe  `yaml:"livenessProbe"`
	Ports         []containerPort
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

// podExample is a YAML text, with the paths to its pod's parts.
type podExample struct{ text, initContainers, volumes, labels string }

func podExamples(t *testing.T) map[string]podExample {
	t.Helper()
	read := func(file string) string { return source(t, "docker/kubernetes/"+file) }
	pod := func(text, at string) podExample {
		return podExample{text, at + ".spec.initContainers", at + ".spec.volumes", at + ".metadata.labels"}
	}
	return map[string]podExample{
		"deployment": pod(read("deployment.yml"), "spec.template"),
		"tidb-operator-v1": {read("tidb-operator-v1.yml"),
			"spec.tidb.initContainers", "spec.tidb.additionalVolumes", "spec.tidb.labels"},
		"tidb-operator-v2": pod(read("tidb-operator-v2.yml"), "spec.template.spec.overlay.pod"),
		"juicefs-csi":      {mountPodPatch(t), "initContainers", "volumes", "labels"},
	}
}

// mountPodPatch returns the entry that the JuiceFS example adds to the driver's config.
func mountPodPatch(t *testing.T) string {
	t.Helper()
	files := decodeAt[map[string]string](t, source(t, "docker/kubernetes/juicefs-csi.yml"), "data")
	text, err := yaml.Marshal(decodeAt[[]any](t, files["config.yaml"], "mountPodPatch")[0])
	require.NoError(t, err)
	return string(text)
}

func TestKubernetesExamplesFitTheSidecar(t *testing.T) {
	t.Parallel()
	for name, example := range podExamples(t) {
		t.Run(name, func(t *testing.T) {
			text := example.text
			sidecar := decodeAt[[]nativeSidecar](t, text, example.initContainers)[0]
			require.Equal(t, "Always", sidecar.RestartPolicy)
			require.Contains(t, text, setting(t, "listen", sidecar.Args...), "the client's PD")
			require.Equal(t, "1GiB", setting(t, "max-buffered", sidecar.Args...))
			require.Equal(t, "1536Mi", sidecar.Resources.Limits.Memory, "max-buffered, and half as much for all else")
			port := reachableAdminPort(t, sidecar.Args)
			require.Equal(t, port, sidecar.StartupProbe.HTTPGet.Port)
			require.Equal(t, port, sidecar.LivenessProbe.HTTPGet.Port)
			volume := decodeAt[[]struct{ Name string }](t, text, example.volumes)[0]
			require.Equal(t, volume.Name, sidecar.VolumeMounts[0].Name)
			require.Equal(t, imageStateDirectory(t), sidecar.VolumeMounts[0].MountPath)
		})
	}
}

func TestPodMonitorScrapesEachExampleAsAJobOfTheAlerts(t *testing.T) {
	t.Parallel()
	monitor := source(t, "docker/kubernetes/pod-monitor.yml")
	label := decodeAt[[]struct{ Key string }](t, monitor, "spec.selector.matchExpressions")[0].Key
	endpoint := decodeAt[[]struct {
		Port        string
		Relabelings []struct {
			SourceLabels []string `yaml:"sourceLabels"`
			TargetLabel  string   `yaml:"targetLabel"`
			Replacement  string
		}
	}](t, monitor, "spec.podMetricsEndpoints")[0]
	require.Len(t, endpoint.Relabelings, 1, "instance must stay the admin address")
	rule := endpoint.Relabelings[0]
	require.Equal(t, "job", rule.TargetLabel)
	require.Equal(t, []string{"__meta_kubernetes_pod_label_" + strings.ReplaceAll(label, "-", "_")}, rule.SourceLabels)
	require.Contains(t, rule.Replacement, "$1", "each cluster needs its own job")
	jobPatterns := captures(t, `job=~"([^"]+)"`, source(t, "conf/alerts.yml"))

	for name, example := range podExamples(t) {
		cluster := decodeAt[map[string]string](t, example.text, example.labels)[label]
		require.NotEmpty(t, cluster, name)
		for _, pattern := range jobPatterns {
			require.Regexp(t, "^(?:"+pattern+")$", strings.ReplaceAll(rule.Replacement, "$1", cluster), name)
		}
		sidecar := decodeAt[[]nativeSidecar](t, example.text, example.initContainers)[0]
		require.Contains(t, sidecar.Ports, containerPort{endpoint.Port, reachableAdminPort(t, sidecar.Args)}, name)
	}
}

func TestMountPodPatchKeepsToTheDriversRules(t *testing.T) {
	t.Parallel()
	patch := mountPodPatch(t)
	type names []struct{ Name string }
	require.Equal(t, names{{"metaurl"}}, decodeAt[names](t, patch, "env"))
	require.Equal(t, decodeAt[names](t, patch, "volumes"), decodeAt[names](t, patch, "volumeMounts"))
	require.NotEmpty(t, decodeAt[map[string]any](t, patch, "pvcSelector"), "or no volume could be deleted")
	require.False(t, decodeAt[bool](t, patch, "hostNetwork"))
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
