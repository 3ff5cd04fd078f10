# A Kubeflow job, to try `muster import` on.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: resnet
spec:
  nprocPerNode: "2"
  runPolicy: {backoffLimit: 2}
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: OnFailure
      template: &pod
        spec:
          containers:
            - name: pytorch
              image: pytorch/pytorch:latest
              command: [torchrun, --rdzv-backend=c10d, train.py]
              env: [{name: EPOCHS, value: "3"}]
              resources:
                limits: {nvidia.com/gpu: 2}
    Worker:
      replicas: 1
      restartPolicy: OnFailure
      template: *pod
