heat_template_version: 2017-09-01

parameters:
  name: {type: string}
  role: {type: string}
  k8s_network: {type: string}
  data_network: {type: string}
  key: {type: string}
  security_groups: {type: comma_delimited_list}
  join_token: {type: string}
  hints: {type: json, default: {}}

conditions:
  is_master: {equals: [{get_param: role}, master]}

resources:
  port:
    type: OS::Neutron::Port
    properties: {network: {get_param: k8s_network}, security_groups: {get_param: security_groups}}
  data_port:
    type: OS::Neutron::Port
    properties: {network: {get_param: data_network}, port_security_enabled: false}
  floating_ip:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public, port_id: {get_resource: port}}
  etcd_volume: {type: OS::Cinder::Volume, condition: is_master, properties: {size: 1}}
  attachment:
    type: OS::Cinder::VolumeAttachment
    condition: is_master
    properties: {instance_uuid: {get_resource: server}, volume_id: {get_resource: etcd_volume}}
  server:
    type: OS::Nova::Server
    properties:
      name: {get_param: name}
      image: ubuntu-24.04
      flavor: m1.small
      availability_zone: az1
      key_name: {get_param: key}
      config_drive: true
      scheduler_hints: {get_param: hints}
      networks: [{port: {get_resource: port}}, {port: {get_resource: data_port}}]
      user_data_format: RAW
      user_data:
        str_replace:
          template: |
            #!/bin/sh
            echo $ROLE $TOKEN > /etc/cluster-role
          params: {$ROLE: {get_param: role}, $TOKEN: {get_param: join_token}}

outputs:
  address: {value: {get_attr: [port, fixed_ips, 0, ip_address]}}
