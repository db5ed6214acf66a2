heat_template_version: queens
description: The benchmark cluster, as a resource group of nested stacks for each pool.

parameters:
  master_count: {type: number}
  worker_count: {type: number}
  image: {type: string}
  worker_image: {type: string}
  max_unavailable: {type: number}
  flavor: {type: string}
  external_network: {type: string}
  cidrs: {type: comma_delimited_list}
  ssh_source_cidr: {type: string}
  zones: {type: comma_delimited_list}
  public_key: {type: string}

resources:
  key:
    type: OS::Nova::KeyPair
    properties: {name: {get_param: "OS::stack_name"}, public_key: {get_param: public_key}}
  net: {type: OS::Neutron::Net}
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: net}, cidr: {get_param: [cidrs, 0]}}
  data: {type: OS::Neutron::Net}
  data_subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: data}, cidr: {get_param: [cidrs, 1]}}
  router:
    type: OS::Neutron::Router
    properties: {external_gateway_info: {network: {get_param: external_network}}}
  router_interface:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}
  firewall:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
        - {remote_mode: remote_group_id}
        - {protocol: tcp, port_range_min: 22, port_range_max: 22, remote_ip_prefix: {get_param: ssh_source_cidr}}
  master_group: {type: OS::Nova::ServerGroup, properties: {policies: [soft-anti-affinity]}}
  worker_group: {type: OS::Nova::ServerGroup, properties: {policies: [soft-anti-affinity]}}
  masters:
    type: OS::Heat::ResourceGroup
    depends_on: [router_interface, data_subnet]
    properties:
      count: {get_param: master_count}
      resource_def:
        type: heat_node.yaml
        properties:
          <<: &node
            image: {get_param: image}
            flavor: {get_param: flavor}
            external_network: {get_param: external_network}
            net: {get_resource: net}
            data: {get_resource: data}
            key: {get_resource: key}
            firewall: {get_resource: firewall}
          group: {get_resource: master_group}
          zones: {get_param: zones}
          index: "%index%"
  workers:
    type: OS::Heat::ResourceGroup
    depends_on: [router_interface, data_subnet]
    update_policy:
      rolling_update: {max_batch_size: {get_param: max_unavailable}, min_in_service: 0, pause_time: 0}
    properties:
      count: {get_param: worker_count}
      resource_def:
        type: heat_node.yaml
        properties:
          <<: *node
          image: {get_param: worker_image}
          group: {get_resource: worker_group}

outputs:
  masters_ips: {value: {get_attr: [masters, public_ip]}}
  workers_ips: {value: {get_attr: [workers, public_ip]}}
