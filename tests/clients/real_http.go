package clients

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

var errNotFound = errors.New("not found")

// callHTTP returns the body of the answer, and an error unless its status is a success.
func callHTTP(ctx context.Context, method, url, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode == http.StatusNotFound {
		err = fmt.Errorf("%s %s: %w", method, url, errNotFound)
	} else if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, url, response.Status, answer)
	}
	return string(answer), err
}
