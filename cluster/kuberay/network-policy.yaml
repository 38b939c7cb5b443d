# Who may reach the pods of the namespace cgap. It needs a network plugin that enforces policies.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cgap
  namespace: cgap
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    # Ray's nodes, and the pods that submit jobs.
    - from:
        - podSelector: {}
    # The operator follows jobs through the dashboard, and checks Serve's proxies.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kuberay}
          podSelector:
            # Helm and Kustomize give it different names, but the same component.
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
      ports:
        - port: 8265
        - port: 8000
    # The endpoint's clients.
    - from:
        - namespaceSelector:
            matchLabels: {cgap-client: "true"}
      ports:
        - port: 8000
