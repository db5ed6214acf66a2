heat_template_version: queens
description: A scaling group, and a server with a root volume and a volume that it only attaches.

parameters:
  public_key: {type: string}
  join_token: {type: string, hidden: true}

resources:
  network: {type: OS::Neutron::Net}
  subnet: {type: OS::Neutron::Subnet, properties: {network: {get_resource: network}, cidr: 10.10.0.0/24}}
  root: {type: OS::Cinder::Volume, properties: {image: ubuntu-24.04, size: 2}}
  storage:
    type: OS::Nova::Server
    properties:
      name: storage-0
      flavor: m1.small
      user_data_format: RAW
      networks: [{subnet: {get_resource: subnet}}]
      block_device_mapping_v2: [{volume_id: {get_resource: root}, boot_index: 0}]
  attachment:
    type: OS::Cinder::VolumeAttachment
    properties: {instance_uuid: {get_resource: storage}, volume_id: VOLUME_ID}
  workers:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 1
      max_size: 3
      desired_capacity: 1
      resource:
        type: OS::Nova::Server
        properties:
          {image: ubuntu-24.04, flavor: m1.small, user_data_format: RAW, networks: [{network: {get_resource: network}}]}
    depends_on: subnet
