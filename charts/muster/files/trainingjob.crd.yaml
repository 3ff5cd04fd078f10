# A placeholder: `make generate` replaces it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trainingjobs.muster.dev
spec:
  group: muster.dev
  scope: Namespaced
  names: {kind: TrainingJob, plural: trainingjobs, singular: trainingjob, shortNames: [tj]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
