package harness

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
)

// ErrReloadRefused says that the sidecar kept its settings. Its log has the cause.
var ErrReloadRefused = errors.New("the sidecar refused the reload")

// WriteConfig replaces the text of the file that Options.Config began.
func (s *Sidecar) WriteConfig(text string) error {
	return os.WriteFile(s.ConfigPath, []byte(text), 0o600)
}

// Reload replaces the text of the config file, sends SIGHUP and waits for the outcome.
func (s *Sidecar) Reload(text string) error {
	if err := s.WriteConfig(text); err != nil {
		return err
	}
	allBefore, refusedBefore, err := s.countReloads()
	if err != nil {
		return err
	}
	if err := s.Signal(syscall.SIGHUP); err != nil {
		return err
	}
	var all, refused float64
	err = s.waitFor(func() (err error) {
		if all, refused, err = s.countReloads(); err == nil && all == allBefore {
			err = errors.New("no reload was counted")
		}
		return err
	})
	if err == nil && refused > refusedBefore {
		return ErrReloadRefused
	}
	return err
}

func (s *Sidecar) countReloads() (all, refused float64, err error) {
	const name = "tikv_sidecar_reloads_total"
	metrics, err := s.Metrics()
	return metrics.Sum(name, "what", "config"), metrics.Sum(name, "what", "config", "result", "refused"), err
}

func (s *Sidecar) createConfig() error {
	if s.options.Config == "" {
		return nil
	}
	dir, err := os.MkdirTemp("", "tikv-sidecar-config-")
	if err != nil {
		return err
	}
	s.ConfigPath = filepath.Join(dir, "tikv-sidecar.toml")
	return s.WriteConfig(s.options.Config)
}

func (s *Sidecar) removeConfig() error {
	if s.ConfigPath == "" {
		return nil
	}
	return os.RemoveAll(filepath.Dir(s.ConfigPath))
}

func hasKey(config, key string) bool {
	return regexp.MustCompile(`(?m)^\s*` + key + `\s*=`).MatchString(config)
}
