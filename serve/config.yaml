# serve deploy serve/config.yaml
#
# Every node needs cgap installed and, in the environment of `ray start`:
#   RAY_AUTH_MODE=token
#   RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH=cgap_serve.door.middleware
#   CGAP_TOKEN=...  (without it, only clients on loopback are answered)
proxy_location: HeadOnly
http_options:
  host: 127.0.0.1 # Ray's default is every interface
  port: 8000
  request_timeout_s: 180
logging_config:
  enable_access_log: false
applications:
  - name: cgap
    route_prefix: /
    import_path: cgap_serve.app:build
    args:
      case: /cases/example # a folder that every node sees, or s3://bucket/prefix
    deployments:
      - name: Decoder
        autoscaling_config: { min_replicas: 1, max_replicas: 16, target_ongoing_requests: 2 }
      - name: Scorer
        autoscaling_config: { min_replicas: 1, max_replicas: 4, target_ongoing_requests: 8 }
