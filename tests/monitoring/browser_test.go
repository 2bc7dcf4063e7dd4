package monitoring

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// browser is one tab of a headless Chromium, driven by the DevTools protocol over a pair of pipes.
type browser struct {
	commands, answers *os.File
	reader            *bufio.Reader
	lastID            int
	session           string
	// complaints are uncaught exceptions, and whatever the page's security policy has blocked.
	complaints []string
}

type object = map[string]any

// screen is a viewport, in CSS pixels.
type screen struct{ width, height int }

var (
	laptop = screen{1280, 800}
	phone  = screen{390, 844}
)

func openBrowser(t *testing.T) *browser {
	command := exec.Command(program(t, "chromium-headless-shell", "chromium"),
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
		"--remote-debugging-pipe", "--user-data-dir="+profileDir(t))
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox") // It refuses to start as root otherwise.
	}
	commandsEnd, commands, err := os.Pipe()
	require.NoError(t, err)
	defer commandsEnd.Close()
	answers, answersEnd, err := os.Pipe()
	require.NoError(t, err)
	defer answersEnd.Close()
	command.ExtraFiles = []*os.File{commandsEnd, answersEnd}
	process := start(t, command)
	t.Cleanup(func() {
		// Debian's launcher is a script, so a signal to it alone would leave the browser running.
		syscall.Kill(-process.PID(), syscall.SIGKILL)
		commands.Close()
		answers.Close()
	})

	b := &browser{commands: commands, answers: answers, reader: bufio.NewReader(answers)}
	var tab struct{ TargetID, SessionID string }
	require.NoError(t, b.call("Target.createTarget", object{"url": "about:blank"}, &tab))
	require.NoError(t, b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab))
	b.session = tab.SessionID
	require.NoError(t, b.call("Runtime.enable", nil, nil))
	require.NoError(t, b.call("Log.enable", nil, nil))
	require.NoError(t, b.call("Emulation.setFocusEmulationEnabled", object{"enabled": true}, nil))
	require.NoError(t, b.call("Emulation.setTimezoneOverride", object{"timezoneId": "UTC"}, nil))
	b.resize(t, laptop)
	return b
}

// profileDir is not t.TempDir, which fails the test if a dying browser writes one more file.
func profileDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "tikv-sidecar-chromium-")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func (b *browser) call(method string, params object, result any) error {
	b.lastID++
	request, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  object `json:"params,omitempty"`
	}{b.lastID, b.session, method, params})
	if err != nil {
		return err
	}
	if _, err := b.commands.Write(append(request, 0)); err != nil {
		return err
	}
	b.answers.SetReadDeadline(time.Now().Add(patience))
	for {
		text, err := b.reader.ReadBytes(0)
		if err != nil {
			return fmt.Errorf("%s: %w", method, err)
		}
		var message struct {
			ID            int
			Method        string
			Params        struct{ Entry struct{ Source string } }
			Result, Error json.RawMessage
		}
		switch err := json.Unmarshal(text[:len(text)-1], &message); {
		case err != nil:
			return err
		case message.Method == "Runtime.exceptionThrown" || message.Params.Entry.Source == "security":
			b.complaints = append(b.complaints, string(text))
		case message.ID != b.lastID:
		case message.Error != nil:
			return fmt.Errorf("%s: %s", method, message.Error)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(message.Result, result)
		}
	}
}

func (b *browser) evaluate(expression string, value any) error {
	var answer struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}
	answer.Result.Value = value
	err := b.call("Runtime.evaluate", object{"expression": expression, "returnByValue": true}, &answer)
	if err == nil && answer.ExceptionDetails != nil {
		err = errors.New(string(answer.ExceptionDetails))
	}
	return err
}

func (b *browser) visit(t *testing.T, url string) {
	require.NoError(t, b.call("Page.navigate", object{"url": url}, nil))
}

// each evaluates a JavaScript expression of "e" for every visible element that a selector matches.
func (b *browser) each(t assert.TestingT, selector, expression string) (values []string) {
	assert.NoError(t, b.evaluate(fmt.Sprintf(
		`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => String(%s))`, selector, expression), &values))
	return values
}

// texts returns what a reader sees in the matching elements, with its spacing made plain.
func (b *browser) texts(t assert.TestingT, selector string) []string {
	return b.each(t, selector, `e.innerText.replace(/\s+/g, " ").trim()`)
}

// text is texts for a selector that should match once.
func (b *browser) text(t assert.TestingT, selector string) string {
	if texts := b.texts(t, selector); assert.Len(t, texts, 1, selector) {
		return texts[0]
	}
	return ""
}

func (b *browser) click(t *testing.T, selector string) {
	require.Len(t, b.each(t, selector, "e.click()"), 1, selector)
}

func (b *browser) typeInto(t *testing.T, selector, text string) {
	require.Len(t, b.each(t, selector, "(e.focus(), e.select())"), 1, selector)
	require.NoError(t, b.call("Input.insertText", object{"text": text}, nil))
}

func (b *browser) resize(t *testing.T, to screen) {
	require.NoError(t, b.call("Emulation.setDeviceMetricsOverride",
		object{"width": to.width, "height": to.height, "deviceScaleFactor": 1, "mobile": false}, nil))
}

// prefer sets the reader's colour scheme: "light" or "dark".
func (b *browser) prefer(t *testing.T, scheme string) {
	require.NoError(t, b.call("Emulation.setEmulatedMedia",
		object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil))
}

// press sends "Tab" or "Enter" as the keyboard would.
func (b *browser) press(t *testing.T, key string) {
	for _, kind := range []string{"keyDown", "keyUp"} {
		require.NoError(t, b.call("Input.dispatchKeyEvent",
			object{"type": kind, "key": key, "windowsVirtualKeyCode": map[string]int{"Tab": 9, "Enter": 13}[key]}, nil))
	}
}

// inView reports whether something matches, and all that does is wholly within the viewport.
func (b *browser) inView(t assert.TestingT, selector string) bool {
	verdicts := b.each(t, selector,
		"(r => r.top > -1 && r.left > -1 && r.bottom < innerHeight + 1 && r.right < innerWidth + 1)(e.getBoundingClientRect())")
	return len(verdicts) > 0 && !slices.Contains(verdicts, "false")
}

// measure is each for one element and a number.
func (b *browser) measure(t assert.TestingT, selector, expression string) (value float64) {
	if values := b.each(t, selector, expression); assert.Len(t, values, 1, selector) {
		assert.NoError(t, json.Unmarshal([]byte(values[0]), &value))
	}
	return value
}
