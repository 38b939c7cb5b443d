# One triage on the CPU and GPU groups of cluster.yaml. Set the three locations.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: cgap-triage
  namespace: cgap
spec:
  clusterSelector:
    ray.io/cluster: cgap
  # Ray gives the driver its cluster's address in RAY_ADDRESS. `ray job submit` quotes each word
  # again, so only a shell of the job's own can expand it.
  entrypoint: >-
    sh -c 'exec cgap triage s3://BUCKET/pool --known s3://BUCKET/known --out s3://BUCKET/case
    --ray "$RAY_ADDRESS"'
