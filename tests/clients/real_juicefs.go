package clients

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"

	"tikv-sidecar/tests/cluster"
)

// startJuiceFS makes a volume whose metadata is all in one region of the ill store, and writes and
// reads files with its caches off. It uses the WebDAV server, since a mount needs rights, cannot
// give up a call, and would be left behind by a crash.
func (s *seat) startJuiceFS(ctx context.Context) error {
	volume := (&url.URL{
		Scheme: "tikv", Host: strings.Join(s.pdAddrs, ","), Path: string(cluster.Key(firstLoadRegion, s.String())),
		RawQuery: url.Values{"gc-interval": {"0"}, "ca": {s.tls.CA}, "cert": {s.tls.Cert}, "key": {s.tls.Key}}.Encode(),
	}).String()
	if err := s.runJuiceFS(ctx, "format", "--storage=file", "--bucket="+filepath.Join(s.dir, "objects")+"/", volume, "drill"); err != nil {
		return err
	}
	root := "http://" + s.ports.Addr(0) + "/"
	err := s.serve(ctx, func() error { _, err := callHTTP(ctx, http.MethodOptions, root, ""); return err },
		"juicefs", "--no-agent", "webdav", "--no-usage-report", "--backup-meta=0", "--metrics="+s.ports.Addr(1),
		"--cache-size=0", "--attr-cache=0", "--entry-cache=0", "--dir-entry-cache=0", volume, s.ports.Addr(0))
	if err != nil {
		return err
	}
	s.audits = append(s.audits, func(ctx context.Context) error { return s.runJuiceFS(ctx, "fsck", volume) })
	content := func(serial int) string { return strings.Repeat(s.entryValue("file", serial), 200) }
	return s.addEntries(ctx, "file", &entries{
		put: func(ctx context.Context, serial int) error {
			_, err := callHTTP(ctx, http.MethodPut, fmt.Sprint(root, serial), content(serial))
			return err
		},
		check: func(ctx context.Context, serial int) error {
			got, err := callHTTP(ctx, http.MethodGet, fmt.Sprint(root, serial), "")
			if errors.Is(err, errNotFound) || err == nil && got != content(serial) {
				return fmt.Errorf("%w: file %d reads as %.40q", errWrongAnswer, serial, got)
			}
			return err
		},
	})
}

func (s *seat) runJuiceFS(ctx context.Context, arguments ...string) error {
	command := exec.CommandContext(ctx, s.programs["juicefs"], append([]string{"--no-agent"}, arguments...)...)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("juicefs %s: %w\n%s", arguments[0], err, output)
	}
	return nil
}
