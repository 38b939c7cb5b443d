# The endpoint, on a cluster of its own. Apply network-policy.yaml first, create the secret
# cgap-endpoint, and set the image and the case.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: cgap-endpoint
  namespace: cgap
spec:
  serveConfigV2: |
    http_options:
      host: 0.0.0.0 # the pod's address; the network policy and the token guard it
      port: 8000
      request_timeout_s: 180
    logging_config:
      enable_access_log: false
    applications:
      - name: cgap
        import_path: cgap_serve.app:build
        args:
          case: s3://BUCKET/case
        # By itself, the application grows only as far as the cores that it finds at its start.
        deployments:
          - name: Decoder
            autoscaling_config: {min_replicas: 1, max_replicas: 48, target_ongoing_requests: 2}
          - name: Scorer
            autoscaling_config: {min_replicas: 1, max_replicas: 8, target_ongoing_requests: 8}
  rayClusterConfig:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    enableInTreeAutoscaling: true
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams:
        num-cpus: "0"
        disable-usage-stats: "true"
      template:
        spec:
          containers:
            - &ray
              name: ray
              image: registry.example.com/cgap:0.3.0
              envFrom:
                - secretRef: {name: cgap-s3, optional: true}
              env:
                - name: CGAP_TOKEN
                  valueFrom:
                    secretKeyRef: {name: cgap-endpoint, key: token}
                # As `cgap serve` sets them.
                - name: RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH
                  value: cgap_serve.door.middleware
                - {name: RAY_SERVE_ENABLE_HA_PROXY, value: "0"}
                - {name: RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S, value: "120"}
                - {name: RAY_SERVE_PROXY_HEALTH_CHECK_TIMEOUT_S, value: "60"}
                - {name: RAY_SERVE_ENABLE_DIRECT_INGRESS, value: "0"}
                - {name: RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD, value: "0"}
                - {name: RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP, value: "0"}
              resources:
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers:
              - <<: *ray
                resources:
                  limits: {cpu: "7", memory: 24Gi}
      # Scorers ask for GPUs only if the cluster has one when the application is built.
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - <<: *ray
                resources:
                  limits: {cpu: "7", memory: 24Gi, nvidia.com/gpu: "1"}
