heat_template_version: queens
description: Two servers behind a load balancer with an HTTPS monitor and the PROXY protocol, with DNS records.

parameters:
  public_key: {type: string}
  join_token: {type: string, hidden: true}

resources:
  key: {type: OS::Nova::KeyPair, properties: {name: services, public_key: {get_param: public_key}}}
  network: {type: OS::Neutron::Net}
  subnet: {type: OS::Neutron::Subnet, properties: {network: {get_resource: network}, cidr: 10.10.0.0/24}}
  masters:
    type: OS::Nova::Server
    properties:
      <<: &server
        image: ubuntu-24.04
        flavor: m1.small
        user_data_format: RAW
        key_name: {get_resource: key}
        networks: [{subnet: {get_resource: subnet}}]
      name: master
  workers: {type: OS::Nova::Server, properties: {<<: *server, name: worker}}
  api: {type: OS::Octavia::LoadBalancer, properties: {vip_subnet: {get_resource: subnet}}}
  listener:
    type: OS::Octavia::Listener
    properties: {loadbalancer: {get_resource: api}, protocol: TCP, protocol_port: 6443}
  pool:
    type: OS::Octavia::Pool
    properties: {listener: {get_resource: listener}, protocol: PROXY, lb_algorithm: ROUND_ROBIN}
  monitor:
    type: OS::Octavia::HealthMonitor
    properties: {pool: {get_resource: pool}, type: HTTPS, url_path: /readyz, delay: 10, timeout: 5, max_retries: 5}
  master_member:
    type: OS::Octavia::PoolMember
    properties: {pool: {get_resource: pool}, address: {get_attr: [masters, first_address]}, protocol_port: 6443}
  worker_member:
    type: OS::Octavia::PoolMember
    properties: {pool: {get_resource: pool}, address: {get_attr: [workers, first_address]}, protocol_port: 6443}
  api_record:
    type: OS::Designate::RecordSet
    properties: {zone: ZONE, name: api.ZONE, type: A, records: [{get_attr: [api, vip_address]}]}
  master_record:
    type: OS::Designate::RecordSet
    properties: {zone: ZONE, name: master.ZONE, type: A, records: [{get_attr: [masters, first_address]}]}
  worker_record:
    type: OS::Designate::RecordSet
    properties: {zone: ZONE, name: worker.ZONE, type: A, records: [{get_attr: [workers, first_address]}]}
  alias:
    type: OS::Designate::RecordSet
    properties: {zone: ZONE, name: www.ZONE, type: CNAME, records: [api.ZONE]}
