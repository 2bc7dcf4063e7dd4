package systemd

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

type storedFD struct {
	file  *os.File
	name  string
	inode uint64
}

type fdStore []storedFD

// add takes over a descriptor, and closes it if its socket is stored already.
func (s *fdStore) add(fd int, name string) {
	var stat unix.Stat_t
	err := unix.Fstat(fd, &stat)
	if err != nil || slices.ContainsFunc(*s, func(stored storedFD) bool { return stored.inode == stat.Ino }) {
		unix.Close(fd)
		return
	}
	*s = append(*s, storedFD{os.NewFile(uintptr(fd), name), name, stat.Ino})
}

func (s *fdStore) drop(unwanted func(storedFD) bool) {
	*s = slices.DeleteFunc(*s, func(stored storedFD) bool {
		if !unwanted(stored) {
			return false
		}
		stored.file.Close()
		return true
	})
}

// isHungUp holds for a listener that was shut down, which systemd drops.
func (s storedFD) isHungUp() bool {
	events := []unix.PollFd{{Fd: int32(s.file.Fd())}}
	unix.Poll(events, 0)
	return events[0].Revents&(unix.POLLHUP|unix.POLLERR) != 0
}
