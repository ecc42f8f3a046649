# One cluster's stack under the Pulumi Kubernetes Operator 2.x. Make one Stack for each cluster, all with the
# same repository and backend. docs/guides/automation.md explains it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shiftyard
  namespace: shiftyard
---
# The operator's workspace pod checks its callers through the API server.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shiftyard:auth-delegator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:auth-delegator
subjects:
  - kind: ServiceAccount
    name: shiftyard
    namespace: shiftyard
---
apiVersion: pulumi.com/v1
kind: Stack
metadata:
  name: prod-east
  namespace: shiftyard
spec:
  stack: prod-east
  projectRepo: https://git.example.com/platform/machines.git
  branch: main
  serviceAccountName: shiftyard
  backend: s3://example-state/shiftyard?region=us-east-1
  secretsProvider: passphrase
  envRefs:
    PULUMI_CONFIG_PASSPHRASE:
      type: Secret
      secret: { name: shiftyard-backend, key: passphrase }
    AWS_ACCESS_KEY_ID:
      type: Secret
      secret: { name: shiftyard-backend, key: accessKeyId }
    AWS_SECRET_ACCESS_KEY:
      type: Secret
      secret: { name: shiftyard-backend, key: secretAccessKey }
    KUBECONFIG:
      type: Literal
      literal: { value: /var/run/cluster/kubeconfig }
  # Templates change without a commit, so run again every ten minutes.
  continueResyncOnCommitMatch: true
  resyncFrequencySeconds: 600
  refresh: true
  retryOnUpdateConflict: true
  retryMaxBackoffDurationSeconds: 600
  destroyOnFinalize: false
  workspaceTemplate:
    spec:
      # Shiftyard needs Node 22.18 or later in this image.
      image: pulumi/pulumi:3.277.0-nonroot
      podTemplate:
        spec:
          containers:
            - name: pulumi
              volumeMounts:
                - { name: cluster, mountPath: /var/run/cluster, readOnly: true }
          volumes:
            - name: cluster
              secret: { secretName: prod-east-kubeconfig }
