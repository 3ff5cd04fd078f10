apiVersion: v1
items:
- apiVersion: muster.dev/v1
  kind: Sweep
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"muster.dev/v1","kind":"Sweep","metadata":{"annotations":{},"labels":{"team":"vision"},"name":"tune","namespace":"research"},"spec":{"earlyStopping":{"asha":{"maxReports":4,"reductionFactor":2}},"job":{"kubernetes":{"image":"localhost/base:1"},"shell":"case ${params.x} in 1) echo loss=0.5; echo loss=0.25;; 2) echo loss=2; sleep 600;; 3) echo broken; exit 4;; esac"},"objective":{"goal":"min","metric":"loss"},"search":{"method":"grid","parallel":1},"space":{"x":{"choice":[1,2,3]}}}}
    creationTimestamp: "2027-01-01T09:27:46Z"
    generation: 1
    labels:
      team: vision
    name: tune
    namespace: research
    resourceVersion: "563"
    uid: a5b82ef5-02c7-4ba3-b5f1-ab9263f0866f
  spec:
    earlyStopping:
      asha:
        maxReports: 4
        reductionFactor: 2
    job:
      kubernetes:
        image: localhost/base:1
      shell: case ${params.x} in 1) echo loss=0.5; echo loss=0.25;; 2) echo loss=2;
        sleep 600;; 3) echo broken; exit 4;; esac
    objective:
      goal: min
      metric: loss
    search:
      method: grid
      parallel: 1
    space:
      x:
        choice:
        - 1
        - 2
        - 3
  status:
    best:
      atRungs:
      - 0.5
      - 0.25
      completionTime: "2027-01-01T09:27:50.448Z"
      disruptions: 0
      id: tune-a58f94-1
      number: 1
      objective: 0.25
      params:
        x: 1
      phase: Succeeded
      reports: 2
      startTime: "2027-01-01T09:27:46.000Z"
      tries: 1
    completionTime: "2027-01-01T09:27:56.806Z"
    conditions:
    - lastTransitionTime: "2027-01-01T09:27:56.806Z"
      message: Of 3 trials, 1 succeeded, 1 stopped, 1 failed. The best is trial 1,
        with loss 0.25.
      reason: Succeeded
      status: "False"
      type: Running
    - lastTransitionTime: "2027-01-01T09:27:56.806Z"
      message: Of 3 trials, 1 succeeded, 1 stopped, 1 failed. The best is trial 1,
        with loss 0.25.
      reason: Succeeded
      status: "True"
      type: Complete
    ended: 3/3
    id: tune-a58f94
    message: Of 3 trials, 1 succeeded, 1 stopped, 1 failed. The best is trial 1, with
      loss 0.25.
    phase: Succeeded
    startTime: "2027-01-01T09:27:46.868Z"
    submitTime: "2027-01-01T09:27:46.000Z"
    trials:
    - atRungs:
      - 0.5
      - 0.25
      completionTime: "2027-01-01T09:27:50.448Z"
      disruptions: 0
      id: tune-a58f94-1
      number: 1
      objective: 0.25
      params:
        x: 1
      phase: Succeeded
      reports: 2
      startTime: "2027-01-01T09:27:46.000Z"
      tries: 1
    - atRungs:
      - 2
      completionTime: "2027-01-01T09:27:53.613Z"
      disruptions: 0
      id: tune-a58f94-2
      message: Stopped early, after 1 report.
      number: 2
      objective: 2
      params:
        x: 2
      phase: Stopped
      reports: 1
      startTime: "2027-01-01T09:27:50.000Z"
      stop: Outranked
      tries: 1
    - completionTime: "2027-01-01T09:27:56.484Z"
      disruptions: 0
      id: tune-a58f94-3
      number: 3
      params:
        x: 3
      phase: Failed
      reports: 0
      startTime: "2027-01-01T09:27:53.000Z"
      tries: 1
      verdict:
        culprits:
        - 0
        evidence: []
        hint: Its last output should say why.
        message: Rank 0 exited with code 4 after printing "broken".
        reason: RankFailed
- apiVersion: muster.dev/v1
  kind: TrainingJob
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"muster.dev/v1","kind":"TrainingJob","metadata":{"annotations":{},"name":"crashes","namespace":"research"},"spec":{"failurePolicy":{"gracePeriod":"2s","maxRestarts":1,"rules":[{"action":"Restart","onExitCodes":[3]}]},"kubernetes":{"image":"localhost/base:1"},"ranksPerNode":2,"shell":"if [ \"$RANK\" = 1 ]; then echo \"no shard $MUSTER_ATTEMPT\" \u003e\u00262; exit 3; fi; sleep 600"}}
    creationTimestamp: "2027-01-01T09:27:46Z"
    generation: 1
    name: crashes
    namespace: research
    resourceVersion: "467"
    uid: 5586363a-d1e1-4246-96b4-3dc216de5eab
  spec:
    failurePolicy:
      gracePeriod: 2s
      maxRestarts: 1
      rules:
      - action: Restart
        onExitCodes:
        - 3
    kubernetes:
      image: localhost/base:1
    ranksPerNode: 2
    shell: if [ "$RANK" = 1 ]; then echo "no shard $MUSTER_ATTEMPT" >&2; exit 3; fi;
      sleep 600
  status:
    attempts:
    - endTime: "2027-01-01T09:27:50.428Z"
      launch: 1
      number: 1
      startTime: "2027-01-01T09:27:50.394Z"
      verdict:
        culprits:
        - 1
        evidence: []
        hint: Its last output should say why.
        message: Rank 1 exited with code 3 after printing "no shard 1".
        reason: RankFailed
    - endTime: "2027-01-01T09:27:50.476Z"
      launch: 1
      number: 2
      startTime: "2027-01-01T09:27:50.428Z"
    completionTime: "2027-01-01T09:27:50.476Z"
    conditions:
    - lastTransitionTime: "2027-01-01T09:27:50.696Z"
      message: Rank 1 exited with code 3 after printing "no shard 2".
      observedGeneration: 1
      reason: RankFailed
      status: "False"
      type: Running
    - lastTransitionTime: "2027-01-01T09:27:50.696Z"
      message: Rank 1 exited with code 3 after printing "no shard 2".
      observedGeneration: 1
      reason: RankFailed
      status: "True"
      type: Failed
    disruptions: 0
    id: crashes-c4aab0
    launch:
      earlierSettled: false
      number: 1
      podsCreated: true
      sequence: 5
    master:
      addr: localhost
      port: 29500
    message: Rank 1 exited with code 3 after printing "no shard 2".
    metrics: {}
    notRestarted: 'No restart is left: `failurePolicy.maxRestarts` is 1.'
    observedGeneration: 1
    phase: Failed
    ranks:
    - gpus: []
      node: crashes-c4aab0-1-0
      phase: Stopped
      pid: 16
      rank: 0
      signal: SIGTERM
    - exitCode: 3
      gpus: []
      node: crashes-c4aab0-1-0
      phase: Failed
      pid: 17
      rank: 1
    ready: 0/2
    restarts: 1
    startTime: "2027-01-01T09:27:50.419Z"
    submitTime: "2027-01-01T09:27:46.000Z"
    timeSpent:
      asOf: "2027-01-01T09:27:50.476Z"
      queuedSeconds: 4.343
      restartingSeconds: 0.033
      stalledSeconds: 0
      startingSeconds: 0.076
      trainingSeconds: 0.024
      usefulShare: 0.18
    verdict:
      culprits:
      - 1
      evidence:
      - lines:
        - no shard 2
        ranks:
        - 1
        title: Last output of rank 1
      hint: Its last output should say why.
      message: Rank 1 exited with code 3 after printing "no shard 2".
      reason: RankFailed
    warnings: []
- apiVersion: muster.dev/v1
  kind: TrainingJob
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"muster.dev/v1","kind":"TrainingJob","metadata":{"annotations":{"note":"the baseline"},"labels":{"team":"vision"},"name":"learns","namespace":"research"},"spec":{"env":{"DATASET":"tiny"},"kubernetes":{"image":"localhost/base:1","podTemplate":{"spec":{"containers":[{"name":"worker","resources":{"requests":{"cpu":"10m"}}}],"tolerations":[{"key":"gpu","operator":"Exists"}]}}},"metrics":{"milestones":[1,2],"objective":{"metric":"loss"}},"nodes":2,"params":{"layers":[64,32],"lr":0.01,"optim":{"name":"adamw"}},"shell":"for i in 1 2 3; do echo \"loss=0.$((9 - i * 2)) accuracy=0.$((i * 3)) lr=${params.lr}\"; done","timeLimit":"1h"}}
      note: the baseline
    creationTimestamp: "2027-01-01T09:27:46Z"
    generation: 1
    labels:
      team: vision
    name: learns
    namespace: research
    resourceVersion: "443"
    uid: 436f50ae-3da7-43eb-a395-e01e62906a73
  spec:
    env:
      DATASET: tiny
    kubernetes:
      image: localhost/base:1
      podTemplate:
        spec:
          containers:
          - name: worker
            resources:
              requests:
                cpu: 10m
          tolerations:
          - key: gpu
            operator: Exists
    metrics:
      milestones:
      - 1
      - 2
      objective:
        metric: loss
    nodes: 2
    params:
      layers:
      - 64
      - 32
      lr: 0.01
      optim:
        name: adamw
    shell: for i in 1 2 3; do echo "loss=0.$((9 - i * 2)) accuracy=0.$((i * 3)) lr=${params.lr}";
      done
    timeLimit: 1h
  status:
    attempts:
    - endTime: "2027-01-01T09:27:49.749Z"
      launch: 1
      number: 1
      startTime: "2027-01-01T09:27:49.579Z"
    completionTime: "2027-01-01T09:27:49.749Z"
    conditions:
    - lastTransitionTime: "2027-01-01T09:27:49.809Z"
      message: All 2 ranks finished.
      observedGeneration: 1
      reason: Succeeded
      status: "True"
      type: Complete
    disruptions: 0
    history:
    - attempt: 1
      format: 1
      metrics:
        accuracy: 0.3
        loss: 0.7
        lr: 0.01
      time: "2027-01-01T09:27:49.596Z"
    - attempt: 1
      format: 1
      metrics:
        accuracy: 0.6
        loss: 0.5
        lr: 0.01
      time: "2027-01-01T09:27:49.596Z"
    - attempt: 1
      format: 1
      metrics:
        accuracy: 0.9
        loss: 0.3
        lr: 0.01
      time: "2027-01-01T09:27:49.596Z"
    id: learns-e42b46
    launch:
      earlierSettled: false
      number: 1
      podsCreated: true
      sequence: 5
    master:
      addr: learns-e42b46-1-0.learns-e42b46
      port: 29500
    message: All 2 ranks finished.
    metrics:
      accuracy: 0.9
      loss: 0.3
      lr: 0.01
    observedGeneration: 1
    phase: Succeeded
    ranks:
    - exitCode: 0
      gpus: []
      node: learns-e42b46-1-0
      phase: Succeeded
      pid: 14
      rank: 0
    - exitCode: 0
      gpus: []
      node: learns-e42b46-1-1
      phase: Succeeded
      pid: 11
      rank: 1
    ready: 0/2
    restarts: 0
    score:
      atMilestones:
      - 0.7
      - 0.5
      diverged: false
      reports: 3
      value: 0.3
    startTime: "2027-01-01T09:27:49.610Z"
    submitTime: "2027-01-01T09:27:46.000Z"
    timeSpent:
      asOf: "2027-01-01T09:27:49.749Z"
      queuedSeconds: 3.441
      restartingSeconds: 0
      stalledSeconds: 0
      startingSeconds: 0.169
      trainingSeconds: 0.139
      usefulShare: 0.451
    warnings: []
- apiVersion: muster.dev/v1
  kind: TrainingJob
  metadata:
    creationTimestamp: "2027-01-01T09:27:46Z"
    generation: 1
    labels:
      muster.dev/sweep: tune-a58f94
      muster.dev/trial: "1"
      team: vision
    name: tune-a58f94-1
    namespace: research
    ownerReferences:
    - apiVersion: muster.dev/v1
      blockOwnerDeletion: true
      controller: true
      kind: Sweep
      name: tune
      uid: a5b82ef5-02c7-4ba3-b5f1-ab9263f0866f
    resourceVersion: "464"
    uid: 9ca7956e-92f8-4e14-9d7d-2ee22cf4aaff
  spec:
    backend: kubernetes
    failurePolicy:
      gracePeriod: 30s
      maxDisruptions: 10
      maxRestarts: 0
      nodeTimeout: 1m
      stallWarning: 10s
      startTimeout: 10m
    gpuVisibility: node
    kubernetes:
      image: localhost/base:1
    launch: rank
    metrics:
      fromOutput: true
      milestones:
      - 1
      - 2
      objective:
        goal: min
        metric: loss
        take: best
    nodes: 1
    params:
      x: 1
    ranksPerNode: 1
    shell: case ${params.x} in 1) echo loss=0.5; echo loss=0.25;; 2) echo loss=2;
      sleep 600;; 3) echo broken; exit 4;; esac
  status:
    attempts:
    - endTime: "2027-01-01T09:27:50.448Z"
      launch: 1
      number: 1
      startTime: "2027-01-01T09:27:50.398Z"
    completionTime: "2027-01-01T09:27:50.448Z"
    conditions:
    - lastTransitionTime: "2027-01-01T09:27:50.518Z"
      message: The rank finished.
      observedGeneration: 1
      reason: Succeeded
      status: "True"
      type: Complete
    disruptions: 0
    history:
    - attempt: 1
      format: 1
      metrics:
        loss: 0.5
      time: "2027-01-01T09:27:50.421Z"
    - attempt: 1
      format: 1
      metrics:
        loss: 0.25
      time: "2027-01-01T09:27:50.421Z"
    id: tune-a58f94-1-deb9aa
    launch:
      earlierSettled: false
      number: 1
      podsCreated: true
      sequence: 4
    master:
      addr: localhost
      port: 29500
    message: The rank finished.
    metrics:
      loss: 0.25
    observedGeneration: 1
    phase: Succeeded
    ranks:
    - exitCode: 0
      gpus: []
      node: tune-a58f94-1-deb9aa-1-0
      phase: Succeeded
      pid: 15
      rank: 0
    ready: 0/1
    restarts: 0
    score:
      atMilestones:
      - 0.5
      - 0.25
      diverged: false
      reports: 2
      value: 0.25
    startTime: "2027-01-01T09:27:50.416Z"
    submitTime: "2027-01-01T09:27:46.000Z"
    timeSpent:
      asOf: "2027-01-01T09:27:50.448Z"
      queuedSeconds: 4.338
      restartingSeconds: 0
      stalledSeconds: 0
      startingSeconds: 0.078
      trainingSeconds: 0.032
      usefulShare: 0.291
    warnings: []
- apiVersion: muster.dev/v1
  kind: TrainingJob
  metadata:
    annotations:
      muster.dev/cancel: "true"
    creationTimestamp: "2027-01-01T09:27:50Z"
    generation: 1
    labels:
      muster.dev/sweep: tune-a58f94
      muster.dev/trial: "2"
      team: vision
    name: tune-a58f94-2
    namespace: research
    ownerReferences:
    - apiVersion: muster.dev/v1
      blockOwnerDeletion: true
      controller: true
      kind: Sweep
      name: tune
      uid: a5b82ef5-02c7-4ba3-b5f1-ab9263f0866f
    resourceVersion: "518"
    uid: c733065b-fee1-4e16-9c4b-2bf0919ed7c5
  spec:
    backend: kubernetes
    failurePolicy:
      gracePeriod: 30s
      maxDisruptions: 10
      maxRestarts: 0
      nodeTimeout: 1m
      stallWarning: 10s
      startTimeout: 10m
    gpuVisibility: node
    kubernetes:
      image: localhost/base:1
    launch: rank
    metrics:
      fromOutput: true
      milestones:
      - 1
      - 2
      objective:
        goal: min
        metric: loss
        take: best
    nodes: 1
    params:
      x: 2
    ranksPerNode: 1
    shell: case ${params.x} in 1) echo loss=0.5; echo loss=0.25;; 2) echo loss=2;
      sleep 600;; 3) echo broken; exit 4;; esac
  status:
    attempts:
    - endTime: "2027-01-01T09:27:53.613Z"
      launch: 1
      number: 1
      startTime: "2027-01-01T09:27:53.443Z"
    completionTime: "2027-01-01T09:27:53.613Z"
    conditions:
    - lastTransitionTime: "2027-01-01T09:27:53.613Z"
      message: Cancelled on request.
      observedGeneration: 1
      reason: Cancelled
      status: "False"
      type: Running
    - lastTransitionTime: "2027-01-01T09:27:53.613Z"
      message: Cancelled on request.
      observedGeneration: 1
      reason: Cancelled
      status: "True"
      type: Failed
    disruptions: 0
    history:
    - attempt: 1
      format: 1
      metrics:
        loss: 2
      time: "2027-01-01T09:27:53.458Z"
    id: tune-a58f94-2-cfaed9
    launch:
      earlierSettled: false
      number: 1
      podsCreated: true
      sequence: 2
    master:
      addr: localhost
      port: 29500
    message: Cancelled on request.
    metrics:
      loss: 2
    observedGeneration: 1
    phase: Cancelled
    ranks:
    - gpus: []
      node: tune-a58f94-2-cfaed9-1-0
      phase: Stopped
      pid: 14
      rank: 0
    ready: 0/1
    restarts: 0
    score:
      atMilestones:
      - 2
      diverged: false
      reports: 1
      value: 2
    startTime: "2027-01-01T09:27:53.464Z"
    submitTime: "2027-01-01T09:27:50.000Z"
    timeSpent:
      asOf: "2027-01-01T09:27:53.613Z"
      queuedSeconds: 3.392
      restartingSeconds: 0
      stalledSeconds: 0
      startingSeconds: 0.072
      trainingSeconds: 0.149
      usefulShare: 0.674
    warnings: []
- apiVersion: muster.dev/v1
  kind: TrainingJob
  metadata:
    creationTimestamp: "2027-01-01T09:27:53Z"
    generation: 1
    labels:
      muster.dev/sweep: tune-a58f94
      muster.dev/trial: "3"
      team: vision
    name: tune-a58f94-3
    namespace: research
    ownerReferences:
    - apiVersion: muster.dev/v1
      blockOwnerDeletion: true
      controller: true
      kind: Sweep
      name: tune
      uid: a5b82ef5-02c7-4ba3-b5f1-ab9263f0866f
    resourceVersion: "559"
    uid: 7af9e0dd-a5fc-431f-b600-129e17324686
  spec:
    backend: kubernetes
    failurePolicy:
      gracePeriod: 30s
      maxDisruptions: 10
      maxRestarts: 0
      nodeTimeout: 1m
      stallWarning: 10s
      startTimeout: 10m
    gpuVisibility: node
    kubernetes:
      image: localhost/base:1
    launch: rank
    metrics:
      fromOutput: true
      milestones:
      - 1
      - 2
      objective:
        goal: min
        metric: loss
        take: best
    nodes: 1
    params:
      x: 3
    ranksPerNode: 1
    shell: case ${params.x} in 1) echo loss=0.5; echo loss=0.25;; 2) echo loss=2;
      sleep 600;; 3) echo broken; exit 4;; esac
  status:
    attempts:
    - endTime: "2027-01-01T09:27:56.484Z"
      launch: 1
      number: 1
      startTime: "2027-01-01T09:27:56.454Z"
    completionTime: "2027-01-01T09:27:56.484Z"
    conditions:
    - lastTransitionTime: "2027-01-01T09:27:56.677Z"
      message: Rank 0 exited with code 4 after printing "broken".
      observedGeneration: 1
      reason: RankFailed
      status: "False"
      type: Running
    - lastTransitionTime: "2027-01-01T09:27:56.677Z"
      message: Rank 0 exited with code 4 after printing "broken".
      observedGeneration: 1
      reason: RankFailed
      status: "True"
      type: Failed
    disruptions: 0
    id: tune-a58f94-3-b933b4
    launch:
      earlierSettled: false
      number: 1
      podsCreated: true
      sequence: 3
    master:
      addr: localhost
      port: 29500
    message: Rank 0 exited with code 4 after printing "broken".
    metrics: {}
    observedGeneration: 1
    phase: Failed
    ranks:
    - exitCode: 4
      gpus: []
      node: tune-a58f94-3-b933b4-1-0
      phase: Failed
      pid: 14
      rank: 0
    ready: 0/1
    restarts: 0
    startTime: "2027-01-01T09:27:56.465Z"
    submitTime: "2027-01-01T09:27:53.000Z"
    timeSpent:
      asOf: "2027-01-01T09:27:56.484Z"
      queuedSeconds: 3.372
      restartingSeconds: 0
      stalledSeconds: 0
      startingSeconds: 0.093
      trainingSeconds: 0.019
      usefulShare: 0.17
    verdict:
      culprits:
      - 0
      evidence:
      - lines:
        - broken
        ranks:
        - 0
        title: Last output of rank 0
      hint: Its last output should say why.
      message: Rank 0 exited with code 4 after printing "broken".
      reason: RankFailed
    warnings: []
kind: List
metadata:
  resourceVersion: ""
