module oscluster/tools/cli

go 1.27

require github.com/pulumi/pulumi/pkg/v3 v3.281.0
