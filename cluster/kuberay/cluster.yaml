# A cluster for triage. Apply network-policy.yaml first, and set the image.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: cgap
  namespace: cgap
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token
  enableInTreeAutoscaling: true
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      num-cpus: "0" # its cores are for the job's driver
      disable-usage-stats: "true"
    template:
      spec:
        containers:
          - &ray
            name: ray
            image: registry.example.com/cgap:0.3.0
            envFrom:
              - secretRef: {name: cgap-s3, optional: true}
            resources:
              limits: {cpu: "4", memory: 16Gi}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 1
      minReplicas: 1
      maxReplicas: 32
      rayStartParams: {}
      template:
        spec:
          containers:
            - <<: *ray
              resources:
                limits: {cpu: "15", memory: 48Gi}
    # Without GPUs, set all three counts to 0.
    - groupName: gpu
      replicas: 1
      minReplicas: 1
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - <<: *ray
              resources:
                limits: {cpu: "15", memory: 48Gi, nvidia.com/gpu: "1"}
