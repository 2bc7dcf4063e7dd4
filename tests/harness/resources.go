package harness

import (
	"fmt"
	"os"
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
