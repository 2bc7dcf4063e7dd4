package cluster

import (
	"fmt"
	"slices"

	"tikv-sidecar/tests/cluster/internal/storage"
)

// Key returns a key in the region with the given index, for raw and transactional clients alike.
func Key(regionIndex int, name string) []byte {
	return fmt.Appendf(regionPrefix(regionIndex), "/%s", name)
}

// KeysLedBy returns one key in each of the cluster's initial regions that a store now leads.
func (c *Cluster) KeysLedBy(storeID uint64) (keys [][]byte) {
	for i := range c.config.Regions {
		if key := Key(i, "key"); c.RegionOf(key).Leader.GetStoreId() == storeID {
			keys = append(keys, key)
		}
	}
	return keys
}

// regionPrefix is shorter than one 8-byte group of the memcomparable encoding. A raw client, which
// compares plain keys with the encoded boundaries, then finds the same region as any other.
func regionPrefix(regionIndex int) []byte { return fmt.Appendf(nil, "r%06d", regionIndex) }

func (c Config) initialSplitKeys() [][]byte {
	if !c.isAPIV2() {
		return splitKeysUnder(nil, c.Regions)
	}
	return slices.Concat(splitKeysUnder(RawKey(nil), c.Regions),
		[][]byte{storage.EncodeKey(TxnKey(nil))}, splitKeysUnder(TxnKey(nil), c.Regions))
}

func splitKeysUnder(prefix []byte, regions int) [][]byte {
	keys := make([][]byte, regions-1)
	for i := range keys {
		keys[i] = storage.EncodeKey(slices.Concat(prefix, regionPrefix(i+1)))
	}
	return keys
}
