nameOverride: ""
fullnameOverride: ""

# The operator. Each job's pods also take the agent from this image.
image:
  repository: localhost/muster
  tag: dev
  # Also applies to the images that the operator chooses for a job's pods.
  pullPolicy: IfNotPresent
# For the operator's own pods. A job's pods use their service account's, or their podTemplate's.
imagePullSecrets: []

# The image of `runtime` jobs that name none.
trainImage:
  repository: localhost/muster-train
  tag: dev

# Confines the operator to this namespace. Empty means all of them.
watchNamespace: ""
# What pods ask for to get GPUs.
gpuResource: nvidia.com/gpu

# Merged under every job's `kubernetes.podTemplate`. The container of the ranks is `worker`.
podTemplate: {}

metrics:
  # How many jobs have series of their own. /metrics takes no token, and shows their names.
  maxJobs: 500
  # These two need the Prometheus Operator's CRDs. Its selectors may ask for labels.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  rules:
    enabled: false
    labels: {}
    # How long a job is stalled, or waits to start, before an alert fires.
    stalledFor: 5m
    pendingFor: 12h

tls:
  # A kubernetes.io/tls Secret, as cert-manager makes. With it the REST API takes callers' tokens
  # over TLS only. Probes and leaders' signed reports stay in plain HTTP, on the same port.
  # Without it, tokens are taken only through `kubectl port-forward`.
  secretName: ""

crds:
  # Turn off if another release, or an administrator, installs the CRDs.
  enabled: true

rbac:
  # Lets the REST API check its callers' tokens. It takes a ClusterRole, even when confined.
  reviewCallers: true
  # Lets it find the default StorageClass, for jobs that name no storage. That takes one too.
  listStorageClasses: true
  # Adds TrainingJobs and Sweeps to the built-in view, edit and admin roles.
  userRoles: true

# One replica leads, and the others stand by.
replicas: 1
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 512Mi
podAnnotations: {}
podLabels: {}
# On OpenShift, which assigns the ids itself, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
priorityClassName: ""
nodeSelector: {}
affinity: {}
# Kubernetes' default would leave jobs without an operator for five minutes when its node dies.
tolerations:
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 10}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 10}
