package monitoring

import (
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
)

// visibleTexts is JavaScript for the text nodes that a reader can see.
const visibleTexts = `[...document.body.querySelectorAll("*")].filter(e => e.checkVisibility())
	.flatMap(e => [...e.childNodes]).filter(node => node instanceof Text && node.data.trim())`

// contrasts is JavaScript for WCAG's ratio of each text against all that is painted behind it.
const contrasts = `(() => {
	const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
	const luminance = layers => {
		for (const [colour, alpha] of [["white", 1], ...layers]) {
			Object.assign(canvas, {fillStyle: colour, globalAlpha: alpha}).fillRect(0, 0, 1, 1);
		}
		const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(byte => byte / 255)
			.map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b;
	};
	const measure = (text, element, pseudo) => {
		const styles = [getComputedStyle(element, pseudo)];
		for (let e = pseudo ? element : element.parentElement; e; e = e.parentElement) styles.unshift(getComputedStyle(e));
		const behind = styles.map(style => [style.backgroundColor, 1]);
		const ink = [styles.at(-1).color, styles.reduce((alpha, style) => alpha * style.opacity, 1)];
		const [a, b] = [luminance(behind) + 0.05, luminance([...behind, ink]) + 0.05];
		return {text, ratio: Math.max(a / b, b / a), behind: a, filtered: styles.some(style => style.filter !== "none")};
	};
	return [...` + visibleTexts + `.map(node => measure(node.data, node.parentElement)),
		...[...document.querySelectorAll("[placeholder]")].map(e => measure(e.placeholder, e, "::placeholder"))];
})()`

// assertContrast holds all text on show to WCAG AA, in both colour schemes.
func assertContrast(t *testing.T, page *browser) {
	t.Helper()
	for _, scheme := range []string{"dark", "light"} {
		page.prefer(t, scheme)
		var texts []struct {
			Text          string
			Ratio, Behind float64
			Filtered      bool
		}
		require.NoError(t, page.evaluate(contrasts, &texts))
		require.NotEmpty(t, texts)
		assert.Equal(t, scheme == "dark", texts[0].Behind < 0.5, "the page follows the %s scheme", scheme)
		for _, text := range texts {
			assert.GreaterOrEqual(t, text.Ratio, 4.5, "%q in the %s scheme", text.Text, scheme)
			assert.False(t, text.Filtered, "a filter changes the colours of %q", text.Text)
		}
	}
}

// brokenWords is JavaScript for the words that are split between lines, or reach past a box around them.
const brokenWords = visibleTexts + `.flatMap(node => [...node.data.matchAll(/[a-z]{2,20}/gi)].filter(word => {
	const range = new Range();
	range.setStart(node, word.index);
	range.setEnd(node, word.index + word[0].length);
	const [box, ...more] = range.getClientRects();
	for (let e = node.parentElement; e; e = e.parentElement) {
		if (box.right > e.getBoundingClientRect().right + 1) return true;
	}
	return more.length > 0;
}).map(word => word[0]))`

// openAmongTwenty opens the page on 20 stores, of which 19 is down and 17 is half-dead and still leads.
func openAmongTwenty(t *testing.T) (*cluster.Cluster, *harness.Sidecar, *browser) {
	c, sidecar := startSidecar(t, cluster.Config{Stores: 20}, harness.Options{})
	keepReading(t, sidecar)
	c.Store(19).Stop()
	c.Store(17).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
	page := openStatusPage(t, sidecar)
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, "20 stores: 1 down, 1 half-dead", page.text(t, "#summary"))
		assert.Equal(t, []string{"Leads no region", "Still leads 1 region"}, page.texts(t, "#stores .leaders"))
		assert.NotEmpty(t, page.texts(t, "#decisions [data-store='17']"))
	})
	return c, sidecar, page
}

func TestStatusPageAmongTwentyStores(t *testing.T) {
	t.Parallel()
	c, sidecar, page := openAmongTwenty(t)
	choose := func(t *testing.T, id string) { page.visit(t, "http://"+sidecar.AdminAddr+"/#store="+id) }

	t.Run("what is done is beside each ill store, and healthy ones take little room", func(t *testing.T) {
		eventually(t, func(t *assert.CollectT) {
			assert.Equal(t, []string{"Store 19", "Store 17"}, page.texts(t, "#stores .row a"))
			assert.Contains(t, page.text(t, storeItem(19)+" .doing"), "sends clients to the new leaders")
			assert.Contains(t, page.text(t, storeItem(17)+" .doing"), "clients to each new leader")
			assert.Len(t, page.texts(t, "#stores .tile"), 18)
			assert.True(t, page.inView(t, "#stores li, #incidents tr:nth-child(-n+2)"))
			assert.Less(t, page.measure(t, "#stores",
				`e.getBoundingClientRect().bottom - e.querySelector(".tile").getBoundingClientRect().top`), 160.0)
		})
	})

	t.Run("all text has enough contrast", func(t *testing.T) { assertContrast(t, page) })

	t.Run("a phone shows whole words and named timelines", func(t *testing.T) {
		page.resize(t, phone)
		defer page.resize(t, laptop)
		var broken []string
		require.NoError(t, page.evaluate(brokenWords, &broken))
		assert.Empty(t, broken)
		assert.NotContains(t, page.each(t, "html, section, section *:not(.timeline, svg, svg *, input)",
			`getComputedStyle(e).display !== "inline" && getComputedStyle(e).overflowX !== "visible" && e.scrollWidth > e.clientWidth`), "true")
		assert.LessOrEqual(t, page.measure(t, "html", "e.scrollWidth"), float64(phone.width))
		for id := 1; id <= 20; id++ {
			page.each(t, storeItem(id), "e.scrollIntoView()")
			assert.True(t, page.inView(t, storeItem(id)+" :is(a, .timeline)"), "store %d", id)
		}
	})

	t.Run("a click brings a store's decisions into view", func(t *testing.T) {
		defer page.resize(t, laptop)
		for _, size := range []screen{phone, {laptop.width, 560}} {
			page.resize(t, size)
			for range 2 { // The second click is on the store that is already chosen.
				page.each(t, "html", "e.scrollTo(0, 0)")
				require.False(t, page.inView(t, "#decisions tr:first-child"))
				page.click(t, storeItem(17)+" a")
				eventually(t, func(t *assert.CollectT) {
					assert.True(t, page.inView(t, "#chosen-name"))
					assert.True(t, page.inView(t, "#decisions tr:first-child"))
					assert.Empty(t, page.texts(t, "#decisions tr:not([data-store='17'])"))
				})
			}
			page.click(t, "#unchoose")
			eventually(t, func(t *assert.CollectT) { assert.Equal(t, "Store 17", page.text(t, "#stores :focus")) })
		}
	})

	t.Run("the filter takes a name, an id, a port, an address or a state", func(t *testing.T) {
		_, port, err := net.SplitHostPort(c.Store(14).Addr())
		require.NoError(t, err)
		for filter, id := range map[string]int{
			"Store 14": 14, "store 1": 1, "14": 14, port: 14, ":" + port: 14, c.Store(14).Addr(): 14, "half-dead": 17,
		} {
			page.typeInto(t, "#filter", filter)
			assert.Equal(t, []string{fmt.Sprint("Store ", id)}, page.texts(t, "#stores a"), filter)
		}
		page.typeInto(t, "#filter", "Store 999")
		assert.Contains(t, page.text(t, "#stores"), "No such store")
	})

	t.Run("a link to a store that does not exist says so", func(t *testing.T) {
		for _, id := range []string{"0", "999", "99999999999999999999999", "x&limit=0"} {
			page.visit(t, "about:blank")
			choose(t, id)
			eventually(t, func(t *assert.CollectT) {
				assert.Contains(t, page.text(t, "#chosen"), "No such store")
				assert.Contains(t, page.text(t, "#chosen"), "knows no store "+id+".")
			})
			assert.Contains(t, page.text(t, "#summary"), "20 stores")
			assert.True(t, page.inView(t, "#chosen"))
			assert.Empty(t, page.texts(t, "#outage, #decisions"))
		}
	})
}

func TestStatusPageKeepsTheFocusWithItsStore(t *testing.T) {
	t.Parallel()
	_, sidecar := startSidecar(t, cluster.Config{}, harness.Options{})
	page := openStatusPage(t, sidecar)
	eventually(t, func(t *assert.CollectT) { assert.Len(t, page.texts(t, "#stores .tile"), 5) })
	eventually(t, func(collect *assert.CollectT) {
		page.press(t, "Tab")
		assert.Equal(collect, []string{"Store 3"}, page.texts(collect, "#stores :focus"))
	})

	// First another store passes it. Then it moves itself, and turns from a tile into a row.
	for _, id := range []int{5, 3} {
		require.NoError(t, sidecar.PinStore(uint64(id), "avoided", time.Hour))
		eventually(t, func(t *assert.CollectT) {
			assert.Len(t, page.texts(t, storeItem(id)+".row"), 1)
			assert.NotEqual(t, "Store 3", page.text(t, "#stores li:nth-child(3) a"))
		})
		assert.Equal(t, "Store 3", page.text(t, "#stores :focus"))
	}
	page.press(t, "Enter")
	eventually(t, func(t *assert.CollectT) { assert.Equal(t, "Store 3", page.text(t, "#chosen-name:focus")) })
}

func TestStatusPageFoldsAwayTheHealthyStoresOfALargeCluster(t *testing.T) {
	t.Parallel()
	_, sidecar := startSidecar(t, cluster.Config{Stores: 30}, harness.Options{})
	require.NoError(t, sidecar.PinStore(30, "trusted", time.Hour))
	page := openStatusPage(t, sidecar)
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, "Store 30", page.text(t, "#stores .row a"))
		assert.Equal(t, "Show 5 more stores", page.text(t, "#more-stores"))
	})
	page.click(t, "#more-stores button")
	assert.Len(t, page.texts(t, "#stores li"), 30)
}
