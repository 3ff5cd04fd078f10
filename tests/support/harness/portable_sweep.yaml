# Runs as it is on this machine, on the Slurm test cluster and on the Kubernetes one.
apiVersion: muster.dev/v1
kind: Sweep
metadata: {name: portable}
spec:
  objective: {metric: loss, goal: min}
  search: {method: grid, parallel: 4}
  space:
    x: {int: [1, 3]}
    z: {choice: [0, 10]}
  job:
    # Where the test can make files, it holds the trials until it has seen them side by side.
    shell: |
      echo "on $MASTER_ADDR:$MASTER_PORT"
      while [ -e hold ]; do sleep 0.05; done
      echo "loss=$(( (${params.x} - 2) * (${params.x} - 2) + ${params.z} ))"
    kubernetes: {image: "localhost/base:1"}
