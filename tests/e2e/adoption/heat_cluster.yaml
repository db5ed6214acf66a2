heat_template_version: queens
description: Two groups of nested stacks on two networks without DHCP, with a load balancer in front of the masters.

parameters:
  public_key: {type: string}
  join_token: {type: string, hidden: true}

resources:
  key_name: {type: OS::Heat::RandomString, properties: {length: 40}}
  key:
    type: OS::Nova::KeyPair
    properties: {name: {get_attr: [key_name, value]}, public_key: {get_param: public_key}}
  k8s_network: {type: OS::Neutron::Net}
  k8s_subnet:
    type: OS::Neutron::Subnet
    properties:
      {network: {get_resource: k8s_network}, cidr: 10.10.0.0/24, enable_dhcp: false, dns_nameservers: [9.9.9.9]}
  data_network: {type: OS::Neutron::Net}
  data_subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: data_network}, cidr: 10.11.0.0/24, enable_dhcp: false}
  router: {type: OS::Neutron::Router, properties: {external_gateway_info: {network: public}}}
  router_interface:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: router}, subnet: {get_resource: k8s_subnet}}
  firewall:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
        - {remote_mode: remote_group_id}
        - {protocol: tcp, port_range_min: 22, port_range_max: 22, remote_ip_prefix: 0.0.0.0/0}
        - {protocol: tcp, port_range_min: 443, port_range_max: 443, remote_ip_prefix: 203.0.113.0/24}
  echo_requests:
    type: OS::Neutron::SecurityGroup
    properties: {name: echo-requests, rules: [{protocol: icmp, port_range_min: 8, port_range_max: 0}]}
  worker_placement: {type: OS::Nova::ServerGroup, properties: {policies: [soft-anti-affinity]}}
  masters:
    type: OS::Heat::ResourceGroup
    depends_on: [router_interface, data_subnet]
    properties:
      count: 1
      resource_def:
        type: Cluster::Node
        properties:
          <<: &node
            k8s_network: {get_resource: k8s_network}
            data_network: {get_resource: data_network}
            key: {get_resource: key}
            security_groups: [{get_resource: firewall}, {get_resource: echo_requests}]
            join_token: {get_param: join_token}
          role: master
          name: k8s-master-%index%
  workers:
    type: OS::Heat::ResourceGroup
    depends_on: [router_interface, data_subnet]
    properties:
      count: 2
      resource_def:
        type: Cluster::Node
        properties:
          <<: *node
          role: worker
          name: k8s-worker-%index%
          hints: {group: {get_resource: worker_placement}}
  api:
    type: OS::Octavia::LoadBalancer
    depends_on: router_interface
    properties: {vip_subnet: {get_resource: k8s_subnet}}
  api_listener:
    type: OS::Octavia::Listener
    properties: {loadbalancer: {get_resource: api}, protocol: TCP, protocol_port: 6443}
  api_pool:
    type: OS::Octavia::Pool
    properties: {listener: {get_resource: api_listener}, protocol: TCP, lb_algorithm: LEAST_CONNECTIONS}
  api_member:
    type: OS::Octavia::PoolMember
    properties:
      pool: {get_resource: api_pool}
      address: {get_attr: [masters, resource.0.address]}
      protocol_port: 6443
      subnet: {get_resource: k8s_subnet}
