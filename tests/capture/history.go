package capture

import (
	"slices"
	"time"
)

// List is the capture list at one revision.
type List struct {
	Revision int64
	Seen     time.Time
	Entries  []Entry // The oldest comes first.
}

// Has reports whether a key is listed.
func (l List) Has(key string) bool {
	return slices.ContainsFunc(l.Entries, func(e Entry) bool { return e.Key == key })
}

// Ghosts returns the entries whose process is listed again under a newer key.
func (l List) Ghosts() (ghosts []Entry) {
	for i, entry := range l.Entries {
		if slices.ContainsFunc(l.Entries[i+1:], func(newer Entry) bool { return newer.Process == entry.Process }) {
			ghosts = append(ghosts, entry)
		}
	}
	return ghosts
}

// History is the list at the start of a watch, and at each revision that changed it.
type History []List

// Latest returns the newest list.
func (h History) Latest() List { return h[len(h)-1] }

// GhostRevisions counts the lists that show a ghost.
func (h History) GhostRevisions() (count int) {
	for _, list := range h {
		if len(list.Ghosts()) > 0 {
			count++
		}
	}
	return count
}

// LivingEvicted counts the sessions whose key was seen to go while their process still trusted them.
func (h History) LivingEvicted(processes ...*Process) (count int) {
	for _, process := range processes {
		for _, session := range process.Sessions() {
			if gone, ok := h.firstWithout(session.Key); ok && (session.Ended.IsZero() || gone.Seen.Before(session.Ended)) {
				count++
			}
		}
	}
	return count
}

func (h History) firstWithout(key string) (List, bool) {
	for i := 1; i < len(h); i++ {
		if h[i-1].Has(key) && !h[i].Has(key) {
			return h[i], true
		}
	}
	return List{}, false
}
