heat_template_version: queens
description: One node of the benchmark cluster.

parameters:
  image: {type: string}
  flavor: {type: string}
  external_network: {type: string}
  net: {type: string}
  data: {type: string}
  key: {type: string}
  firewall: {type: string}
  group: {type: string}
  zones: {type: comma_delimited_list, default: []}
  index: {type: number, default: 0}

conditions:
  has_no_zones: {equals: [{get_param: zones}, []]}

resources:
  port:
    type: OS::Neutron::Port
    properties: {network: {get_param: net}, security_groups: [{get_param: firewall}]}
  data_port:
    type: OS::Neutron::Port
    properties: {network: {get_param: data}, security_groups: [{get_param: firewall}]}
  ip:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: {get_param: external_network}, port_id: {get_resource: port}}
  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      image_update_policy: REPLACE
      flavor: {get_param: flavor}
      availability_zone: {if: [has_no_zones, null, {get_param: [zones, {get_param: index}]}]}
      key_name: {get_param: key}
      config_drive: true
      user_data_format: RAW
      scheduler_hints: {group: {get_param: group}}
      networks: [{port: {get_resource: port}}, {port: {get_resource: data_port}}]

outputs:
  public_ip: {value: {get_attr: [ip, floating_ip_address]}}
