package network

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A link that holds this many delayed packets drops the next, as a router would.
const maxDelayedPackets = 4096

// Condition is what the link does to a server's packets, in each direction. The zero value is sound.
type Condition struct {
	Loss  float64 // The share that it drops, from 0 to 1.
	Delay time.Duration
}

// Cut drops every packet.
var Cut = Condition{Loss: 1}

type connection struct{ clientPort, serverPort uint16 }

// Set gives the link to one server a condition. The link must be Usable.
func (l *Link) Set(serverAddr string, condition Condition) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conditions[netip.MustParseAddrPort(serverAddr).Port()] = condition
}

// Forget drops the packets of every connection that is now open to a server, as a firewall does that
// has lost its table. New connections work.
func (l *Link) Forget(serverAddr string) {
	port := netip.MustParseAddrPort(serverAddr).Port()
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.open {
		if c.serverPort == port {
			l.open[c] = true
		}
	}
}

// carry delivers what a device sends, until it is closed.
func (l *Link) carry(from *os.File, deliver func(packet []byte)) {
	type delayedPacket struct {
		bytes []byte
		due   time.Time
	}
	delayed := make(chan delayedPacket, maxDelayedPackets)
	l.carrying.Go(func() {
		for packet := range delayed {
			time.Sleep(time.Until(packet.due))
			deliver(packet.bytes)
		}
	})
	l.carrying.Go(func() {
		defer close(delayed)
		buffer := make([]byte, largestPacket)
		for {
			size, err := from.Read(buffer)
			if err != nil {
				return
			}
			switch condition := l.conditionFor(buffer[:size]); {
			case rand.Float64() < condition.Loss:
			case condition.Delay == 0:
				deliver(buffer[:size])
			case len(delayed) < cap(delayed):
				delayed <- delayedPacket{slices.Clone(buffer[:size]), time.Now().Add(condition.Delay)}
			}
		}
	})
}

// conditionFor also notes each new connection. It cuts whatever is not TCP over IPv4.
func (l *Link) conditionFor(packet []byte) Condition {
	const syn, ack = 0x02, 0x10
	if packet[0]>>4 != 4 || packet[9] != unix.IPPROTO_TCP {
		return Cut
	}
	segment := packet[4*(packet[0]&0x0F):]
	source, destination := binary.BigEndian.Uint16(segment), binary.BigEndian.Uint16(segment[2:])
	l.mu.Lock()
	defer l.mu.Unlock()
	if segment[13]&(syn|ack) == syn {
		l.open[connection{source, destination}] = false
	}
	for _, c := range []connection{{source, destination}, {destination, source}} {
		if forgotten, known := l.open[c]; forgotten {
			return Cut
		} else if known {
			return l.conditions[c.serverPort]
		}
	}
	return Condition{}
}
