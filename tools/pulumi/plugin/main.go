// The OpenStack provider under the type tokens of pulumi-openstack, for machines that cannot download that plugin.
package main

import (
	"encoding/json"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfbridge"
	shimv2 "github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfshim/sdk-v2"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/terraform-provider-openstack/terraform-provider-openstack/v3/openstack"
)

// The Python SDK's version, set by the linker.
var version string

// Maps each Terraform resource name, without its prefix, to the Python SDK's module and class.
var classes = map[string]string{
	"blockstorage_volume_v3":             "blockstorage.Volume",
	"compute_instance_v2":                "compute.Instance",
	"compute_keypair_v2":                 "compute.Keypair",
	"compute_servergroup_v2":             "compute.ServerGroup",
	"compute_volume_attach_v2":           "compute.VolumeAttach",
	"containerinfra_cluster_v1":          "containerinfra.Cluster",
	"containerinfra_clustertemplate_v1":  "containerinfra.ClusterTemplate",
	"containerinfra_nodegroup_v1":        "containerinfra.NodeGroup",
	"dns_recordset_v2":                   "dns.RecordSet",
	"lb_listener_v2":                     "loadbalancer.Listener",
	"lb_loadbalancer_v2":                 "loadbalancer.LoadBalancer",
	"lb_members_v2":                      "loadbalancer.Members",
	"lb_monitor_v2":                      "loadbalancer.Monitor",
	"lb_pool_v2":                         "loadbalancer.Pool",
	"networking_floatingip_associate_v2": "networking.FloatingIpAssociate",
	"networking_floatingip_v2":           "networking.FloatingIp",
	"networking_network_v2":              "networking.Network",
	"networking_port_v2":                 "networking.Port",
	"networking_router_interface_v2":     "networking.RouterInterface",
	"networking_router_v2":               "networking.Router",
	"networking_secgroup_rule_v2":        "networking.SecGroupRule",
	"networking_secgroup_v2":             "networking.SecGroup",
	"networking_subnet_v2":               "networking.Subnet",
	"networking_trunk_v2":                "networking.Trunk",
}

func main() {
	resources := map[string]*tfbridge.ResourceInfo{}
	for name, class := range classes {
		module, kind, _ := strings.Cut(class, ".")
		token := "openstack:" + module + "/" + strings.ToLower(kind[:1]) + kind[1:] + ":" + kind
		resources["openstack_"+name] = &tfbridge.ResourceInfo{Tok: tokens.Type(token)}
	}
	resources["openstack_networking_subnet_v2"].Fields = map[string]*tfbridge.SchemaInfo{
		"allocation_pool": {Name: "allocationPools"},
	}
	info := tfbridge.ProviderInfo{
		P: shimv2.NewProvider(openstack.Provider()), Name: "openstack", Version: version, Resources: resources,
	}
	info.SetAutonaming(255, "-")
	if slices.Contains(os.Args, "--fields") {
		if err := json.NewEncoder(os.Stdout).Encode(describeResources(info)); err != nil {
			log.Fatal(err)
		}
		return
	}
	tfbridge.Main("openstack", version, info, []byte(`{"name":"openstack"}`))
}
