# `ray up cluster/aws.yaml`, from inside the VPC. Replace every REPLACE first: see docs/cluster.md.
cluster_name: cgap
auth_mode: token
max_workers: 40
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  use_internal_ips: true
  cache_stopped_nodes: false # a stopped node's disk may hold evidence

auth:
  ssh_user: ubuntu

docker:
  image: REPLACE.dkr.ecr.us-east-1.amazonaws.com/cgap:0.3.0
  container_name: cgap
  run_options:
    - --ulimit nofile=65536:65536
    # Ray picks NVIDIA's runtime on a node with a GPU, but that passes none in without this.
    - --env NVIDIA_VISIBLE_DEVICES=all

initialization_commands:
  - >-
    aws ecr get-login-password --region us-east-1
    | docker login --username AWS --password-stdin REPLACE.dkr.ecr.us-east-1.amazonaws.com

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0} # its cores are for the job's driver
    node_config: &node
      InstanceType: m7a.xlarge
      ImageId: ami-REPLACE
      SubnetIds: [subnet-REPLACE]
      # Without a group of your own, Ray makes one that opens SSH to the world.
      SecurityGroupIds: [sg-REPLACE]
      IamInstanceProfile: {Name: cgap-head}
      MetadataOptions: {HttpTokens: required}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}
  cpu:
    min_workers: 1
    max_workers: 32
    resources: {}
    node_config:
      <<: *node
      InstanceType: m7a.4xlarge
      IamInstanceProfile: {Name: cgap-worker}
  # Without GPUs, set both counts to 0.
  gpu:
    min_workers: 1
    max_workers: 8
    resources: {}
    node_config:
      <<: *node
      InstanceType: p5.4xlarge
      IamInstanceProfile: {Name: cgap-worker}

# The image holds everything, and Ray's defaults would install more.
setup_commands: []
head_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
