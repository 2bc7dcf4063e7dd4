package relay

import "testing"

func TestHugeOpaqueMessage(t *testing.T) {
	message := noise(0, 300<<20)
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		r.requireIntact(t, exchange{testMethod, message, message})
	})
}

// The value is larger than any window, so a relay that waits for a whole message before it grants
// more credit would hang.
func TestHugeInspectedMessages(t *testing.T) {
	value := noise(0, 130<<20)
	for name, exchangeOf := range map[string]func([]byte) exchange{
		"unary read": rawGetExchange, "unary write": rawPutExchange, "batch": batchExchange,
	} {
		t.Run(name, func(t *testing.T) {
			e := exchangeOf(value)
			onRoutes(t, storeRoutes, func(t *testing.T, r *rig) { r.trusted(t).requireIntact(t, e) })
		})
	}
}
