package e2e

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/pingcap/kvproto/pkg/tikvpb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fieldNumber is that of the first of the names that the message has, or "0".
func fieldNumber(message reflect.Type, names ...string) string {
	for _, name := range names {
		if field, found := message.Elem().FieldByName(name); found {
			return strings.Split(field.Tag.Get("protobuf"), ",")[1]
		}
	}
	return "0"
}

func TestTheCommandTableAgreesWithKvproto(t *testing.T) {
	batchTags := map[reflect.Type]string{}
	for _, wrapper := range (*tikvpb.BatchCommandsRequest_Request)(nil).XXX_OneofWrappers() {
		only := reflect.TypeOf(wrapper).Elem().Field(0)
		batchTags[only.Type] = fieldNumber(reflect.TypeOf(wrapper), only.Name)
	}
	source, err := os.ReadFile("../../proto/commands.cc")
	require.NoError(t, err)
	rows := regexp.MustCompile(`\{\.method = "(\w+)"([^}]*)\}`).FindAllStringSubmatch(string(source), -1)
	require.Greater(t, len(rows), 40)

	for _, row := range rows {
		name := row[1]
		column := func(key, otherwise string) string {
			if found := regexp.MustCompile(`\.` + key + ` = (\d+)`).FindStringSubmatch(row[2]); found != nil {
				return found[1]
			}
			return otherwise
		}
		method, found := reflect.TypeFor[tikvpb.TikvServer]().MethodByName(name)
		if name == "DelegateCoprocessor" && !found {
			continue // It is newer than the kvproto that client-go pins.
		}
		if !assert.True(t, found, "kvproto has no method %s", name) {
			continue
		}
		request, response := method.Type.In(1), method.Type.Out(0)
		assert.Equal(t, batchTags[request], column("batch_tag", ""), name)
		if number := column("region_error_field", "1"); number != "0" {
			assert.Equal(t, fieldNumber(response, "RegionError"), number, name)
			assert.Equal(t, "1", fieldNumber(request, "Context"), name)
		}
		if number := column("timestamp_field", ""); number != "" {
			assert.Equal(t, fieldNumber(request, "Version", "StartTs"), number, name)
		}
		if number := column("tasks_field", ""); number != "" {
			assert.Equal(t, fieldNumber(request, "Tasks"), number, name)
		}
	}
}
