package harness

import (
	"debug/elf"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// ResidentBytes returns the resident memory of a process.
func ResidentBytes(pid int) (int, error) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return 0, err
	}
	var totalPages, residentPages int
	_, err = fmt.Sscan(string(statm), &totalPages, &residentPages)
	return residentPages * os.Getpagesize(), err
}

// OpenDescriptors counts the file descriptors of the process that serves.
func (s *Sidecar) OpenDescriptors() (int, error) {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.PID()))
	return len(open), err
}

// CapDescriptors sets the limit on file descriptors of the process that serves.
func (s *Sidecar) CapDescriptors(count int) error { return s.setSoftLimit(unix.RLIMIT_NOFILE, count) }

// CapMemory makes the process that serves fail to allocate past a size, which counts its threads'
// stacks too. A sanitized binary gets no cap, since ASan and TSan map terabytes.
func (s *Sidecar) CapMemory(bytes int) error {
	if sanitized, err := isSanitized(s.binary); sanitized || err != nil {
		return err
	}
	return s.setSoftLimit(unix.RLIMIT_DATA, bytes)
}

// setSoftLimit leaves the hard limit, so that a cap can be lifted again.
func (s *Sidecar) setSoftLimit(resource, value int) error {
	var limit unix.Rlimit
	if err := unix.Prlimit(s.PID(), resource, nil, &limit); err != nil {
		return err
	}
	limit.Cur = min(uint64(value), limit.Max)
	return unix.Prlimit(s.PID(), resource, &limit, nil)
}

func isSanitized(binary string) (bool, error) {
	file, err := elf.Open(binary)
	if err != nil {
		return false, err
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	return slices.ContainsFunc(symbols, func(symbol elf.Symbol) bool {
		return symbol.Name == "__asan_init" || symbol.Name == "__tsan_init"
	}), err
}

// IsSanitized says whether the binary has ASan's or TSan's allocator.
func (s *Sidecar) IsSanitized() bool {
	sanitized, _ := isSanitized(s.binary)
	return sanitized
}
