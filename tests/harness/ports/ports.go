// Package ports hands out loopback ports that stay free while their server is stopped.
//
// Asking the kernel for port 0 will not do: such a port lies in the ephemeral range, so any
// outgoing connection may take it between a server's stop and its restart.
package ports

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
)

// The range lies above the sidecar's default store ports and below Linux's ephemeral range.
const (
	rangeStart = 26000
	rangeEnd   = 32768
	blockSpan  = BlockSize + 1
)

// BlockSize is the number of usable ports in a Block.
const BlockSize = 47

// Block is a run of consecutive ports that no other user of this package, in any process, gets
// until it is released. The claim is a socket listening just below the run, so it ends with the
// process and leaves no lock file behind.
type Block struct {
	first int
	claim io.Closer
}

// Reserve claims a block whose ports are all free.
func Reserve() (*Block, error) {
	for _, index := range rand.Perm((rangeEnd - rangeStart) / blockSpan) {
		claimPort := rangeStart + index*blockSpan
		claim, err := Listen(Addr(claimPort))
		if err != nil {
			continue
		}
		block := &Block{first: claimPort + 1, claim: claim}
		if block.isFree() {
			return block, nil
		}
		block.Release()
	}
	return nil, errors.New("no free block of loopback ports")
}

// Port returns the block's port with the given index, from 0 to BlockSize-1.
func (b *Block) Port(index int) int {
	if index < 0 || index >= BlockSize {
		panic(fmt.Sprintf("port index %d is outside a block of %d", index, BlockSize))
	}
	return b.first + index
}

// Addr returns "127.0.0.1:PORT" for the port with the given index.
func (b *Block) Addr(index int) string { return Addr(b.Port(index)) }

// Release gives the block back.
func (b *Block) Release() { b.claim.Close() }

func (b *Block) isFree() bool {
	for index := range BlockSize {
		listener, err := Listen(b.Addr(index))
		if err != nil {
			return false
		}
		listener.Close()
	}
	return true
}

// Addr returns "127.0.0.1:PORT".
func Addr(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
