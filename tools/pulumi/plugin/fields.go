package main

import (
	"github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfbridge"
	shim "github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfshim"
)

var scalars = map[shim.ValueType]string{
	shim.TypeBool: "boolean", shim.TypeInt: "number", shim.TypeFloat: "number", shim.TypeString: "string",
}

// describeResources returns the bridge's field names and types for each resource, which a test compares with the SDK.
// Pulumi's own schema generator would also work, but takes much longer to build.
func describeResources(info tfbridge.ProviderInfo) map[string]any {
	resources := map[string]any{}
	for name, resource := range info.Resources {
		resources[string(resource.Tok)] = describeFields(info.P.ResourcesMap().Get(name).Schema(), resource.Fields)
	}
	return resources
}

func describeFields(schemas shim.SchemaMap, overrides map[string]*tfbridge.SchemaInfo) map[string]any {
	shapes := map[string]any{}
	schemas.Range(func(name string, schema shim.Schema) bool {
		shapes[tfbridge.TerraformToPulumiNameV2(name, schemas, overrides)] = describeType(schema, overrides[name])
		return true
	})
	return shapes
}

// describeType returns a scalar's name, [item], {"*": value} or {field: type}.
func describeType(schema shim.Schema, override *tfbridge.SchemaInfo) any {
	if scalar, ok := scalars[schema.Type()]; ok {
		return scalar
	}
	inner := &tfbridge.SchemaInfo{}
	if override != nil && override.Elem != nil {
		inner = override.Elem
	}
	var item any = "string"
	switch element := schema.Elem().(type) {
	case shim.Resource:
		item = describeFields(element.Schema(), inner.Fields)
	case shim.Schema:
		item = describeType(element, inner)
	}
	if schema.Type() == shim.TypeMap {
		return map[string]any{"*": item}
	}
	if tfbridge.IsMaxItemsOne(schema, override) {
		return item
	}
	return []any{item}
}
