package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// ChildrenOf returns the living children of a process, the oldest first.
func ChildrenOf(parent int) (children []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	startedAt := map[int]int{}
	for _, path := range paths {
		stat, _ := os.ReadFile(path)
		// By proc(5), these begin with the third: the state, the parent, and as the 22nd the start.
		fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
		if len(fields) > 19 && fields[0] != "Z" && fields[1] == strconv.Itoa(parent) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			startedAt[pid], _ = strconv.Atoi(fields[19])
			children = append(children, pid)
		}
	}
	slices.SortFunc(children, func(a, b int) int { return startedAt[a] - startedAt[b] })
	return children
}

// PID returns the id of the supervisor's newest server. Without one, it is an id that no process has.
func (s *Sidecar) PID() int {
	const beyondPIDMax = 1 << 23
	servers := append([]int{beyondPIDMax}, ChildrenOf(s.process.PID())...)
	return servers[len(servers)-1]
}

// Crash sends a server a signal that ends it, at once or as a hang, and returns its id.
func (s *Sidecar) Crash(signal syscall.Signal) (int, error) {
	pid := s.PID()
	s.crashed = append(s.crashed, pid)
	return pid, syscall.Kill(pid, signal)
}

// WaitOtherServer waits until another server than the given one answers.
func (s *Sidecar) WaitOtherServer(old int) error {
	return s.waitFor(func() error {
		status, err := s.Status()
		if err == nil && status.PID == old {
			err = fmt.Errorf("process %d still answers", old)
		}
		return err
	})
}

var crashPattern = regexp.MustCompile(`process (\d+) was ended by signal`)

// CheckNoCrash fails if a server has crashed by itself, which its supervisor would otherwise hide.
func (s *Sidecar) CheckNoCrash() error {
	for _, parts := range crashPattern.FindAllStringSubmatch(s.Log(), -1) {
		if pid, _ := strconv.Atoi(parts[1]); !slices.Contains(s.crashed, pid) {
			return fmt.Errorf("the sidecar crashed: %s", parts[0])
		}
	}
	return nil
}
