apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trainingjobs.muster.dev
spec:
  group: muster.dev
  scope: Namespaced
  names:
    kind: TrainingJob
    listKind: TrainingJobList
    plural: trainingjobs
    singular: trainingjob
    shortNames:
      - tj
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: ".status.phase"
        - name: Ready
          type: string
          jsonPath: ".status.ready"
        - name: Step
          type: integer
          jsonPath: ".status.step"
        - name: Restarts
          type: integer
          jsonPath: ".status.restarts"
        - name: Reason
          type: string
          jsonPath: ".status.verdict.reason"
        - name: Age
          type: date
          jsonPath: ".metadata.creationTimestamp"
        - name: Message
          type: string
          jsonPath: ".status.message"
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: "A distributed PyTorch job."
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: "What to run, and on what."
              type: object
              properties:
                command:
                  type: array
                  items:
                    type: string
                  description: "The program and its arguments, run with no shell. A single string is read as `shell`."
                shell:
                  type: string
                  description: "A script for bash, or for sh where there is no bash."
                runtime:
                  description: "Train with the built-in runtime."
                  type: object
                  properties:
                    model:
                      type: string
                      description: "`mlp`, `cnn`, or the path of a TorchScript file."
                    data:
                      type: string
                      description: "A folder with MNIST's four IDX files, or a safetensors file."
                    loss:
                      type: string
                      description: "`cross-entropy` or `mse`."
                    epochs:
                      description: "Passes over the training split."
                      x-kubernetes-preserve-unknown-fields: true
                    maxSteps:
                      description: "Training ends after this many steps, if epochs are left."
                      x-kubernetes-preserve-unknown-fields: true
                    batchSize:
                      description: "Samples for each rank in each forward pass."
                      x-kubernetes-preserve-unknown-fields: true
                    accumulate:
                      description: "Batches whose gradients make up one step."
                      x-kubernetes-preserve-unknown-fields: true
                    precision:
                      type: string
                      description: "`fp32`, or `bf16` for autocast."
                    optimizer:
                      description: "How the weights are updated."
                      type: object
                      properties:
                        name:
                          type: string
                          description: "`adamw` or `sgd`."
                        lr:
                          description: "The learning rate."
                          x-kubernetes-preserve-unknown-fields: true
                        momentum:
                          description: "For `sgd`. By default none."
                          x-kubernetes-preserve-unknown-fields: true
                        weightDecay:
                          description: "By default 0.01 for `adamw`, and 0 for `sgd`."
                          x-kubernetes-preserve-unknown-fields: true
                        schedule:
                          type: string
                          description: "After the warm-up the rate stays `constant`, or falls to 0 along a `cosine`."
                        warmupSteps:
                          description: "Steps over which the rate rises to `lr`."
                          x-kubernetes-preserve-unknown-fields: true
                        clipNorm:
                          description: "Gradients are scaled down to this joint norm."
                          x-kubernetes-preserve-unknown-fields: true
                    checkpoint:
                      description: "How often checkpoints are written, and how many stay."
                      type: object
                      properties:
                        everySteps:
                          description: "Steps between checkpoints. With 0, only a stop and the end write one."
                          x-kubernetes-preserve-unknown-fields: true
                        keep:
                          description: "How many of the newest are kept."
                          x-kubernetes-preserve-unknown-fields: true
                    seed:
                      description: "Fixes the first weights and the order of the samples."
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - data
                params:
                  type: object
                  description: "Values for `${params.NAME}` and MUSTER_PARAMS, the same for every rank."
                  x-kubernetes-preserve-unknown-fields: true
                backend:
                  type: string
                  enum:
                    - local
                    - slurm
                    - kubernetes
                    - ssh
                    - hosts
                  description: "Where the job runs."
                nodes:
                  type: integer
                  description: "How many machines. On `local`, more than one rehearses the job with several agents."
                  minimum: 1
                  maximum: 4096
                minNodes:
                  type: integer
                  description: "With no spare, it goes on with as few as this, and grows back at a restart. By default `nodes`."
                  minimum: 1
                  maximum: 4096
                spareNodes:
                  type: integer
                  description: "How many more are held idle, to take the place of one that is lost or bad."
                  minimum: 0
                  maximum: 4096
                ranksPerNode:
                  type: integer
                  description: "How many ranks on each node."
                  minimum: 1
                  maximum: 1024
                launch:
                  type: string
                  enum:
                    - rank
                    - node
                  description: "With `node`, the command runs once on each node and starts its own ranks. That is the default for torchrun, `accelerate launch` and deepspeed."
                gpusPerRank:
                  type: number
                  description: "A whole number, or a fraction for ranks that share a GPU. 0 hides the GPUs. Unset, they are left as they are and none is leased."
                  minimum: 0
                  maximum: 64
                gpuVisibility:
                  type: string
                  enum:
                    - node
                    - rank
                  description: "Whether a rank sees all of the job's GPUs on its node, or only its own. A fraction in `gpusPerRank` implies `rank`."
                cpusPerRank:
                  type: integer
                  description: "Cores for each rank. It sets OMP_NUM_THREADS, unless `env` does."
                  minimum: 1
                  maximum: 4096
                memoryPerRank:
                  type: string
                  pattern: "^[0-9.]+ ?[KMGT]i?B?$"
                  description: "Memory for each rank. On `local` it is not a limit: a job is refused if one node's ranks ask for more than the machine has."
                env:
                  type: object
                  additionalProperties:
                    type: string
                  description: "Variables for `setup` and the ranks."
                passEnv:
                  type: array
                  items:
                    type: string
                  description: "Names of variables to take from the submitter. Their values are never stored or shown."
                workingDir:
                  type: string
                  description: "Where the ranks start. By default, the job file's folder."
                snapshot:
                  type: boolean
                  description: "Run a copy of `workingDir` that is taken at submission. Over ssh a job always does. On Kubernetes it does by default if it runs a script from there."
                copyLimit:
                  type: string
                  pattern: "^[0-9.]+ ?[KMGT]i?B?$"
                  description: "The most code that is copied or shipped, by default 256Mi. If set, also the most ignored data that a snapshot copies."
                configFile:
                  description: "For a script that reads its settings from a file."
                  type: object
                  properties:
                    path:
                      type: string
                      description: "A YAML or JSON file. `${job.configFile}` is the copy."
                    set:
                      type: object
                      description: "Values to write into the copy, by keys such as `optim.lr`."
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - path
                setup:
                  type: string
                  description: "Run once on each node, in a login bash. The ranks get the environment that it leaves."
                checkpointDir:
                  type: string
                  description: "Created, and named in MUSTER_CHECKPOINT_DIR. It may use `${job.id}`, params and variables. By default, in the job's directory."
                timeLimit:
                  type: string
                  pattern: "^(0|([0-9.]+ ?(ms|s|m|h|d) ?)+|([0-9]+-)?[0-9]+:[0-9]+:[0-9]+)$"
                  description: "How long each launch may run. Queue time does not count."
                failurePolicy:
                  description: "Time-outs and restarts."
                  type: object
                  properties:
                    maxRestarts:
                      type: integer
                      description: "How often all ranks are started again, on the same nodes, after one fails."
                      minimum: 0
                      maximum: 1000
                    rules:
                      type: array
                      items:
                        type: object
                        description: "What to do about one kind of failure. With both lists, both must match."
                        properties:
                          action:
                            type: string
                            enum:
                              - Fail
                              - Restart
                              - RestartAndIgnoreMaxRestarts
                            description: "A restart by a rule is made even if the failure would seem to repeat."
                          onReasons:
                            type: array
                            items:
                              type: string
                              enum:
                                - LaunchFailed
                                - RankFailed
                                - RankKilled
                                - OutOfMemory
                                - RankLeft
                                - RankStalled
                                - CollectiveMismatch
                                - WorldMismatch
                                - ReplicasDiffer
                                - BadDevice
                                - Straggler
                                - Leftovers
                                - NodeLost
                                - Unreachable
                                - Preempted
                                - TimeLimit
                                - Unknown
                                - DiskFull
                                - Diverged
                                - NoObjective
                                - HardwareFault
                                - Unobserved
                                - UnreadableMetric
                                - DataRepeated
                                - NotFinite
                                - NotLearning
                                - SharedFile
                                - MemoryGrowth
                            description: "Reasons of the verdict."
                          onExitCodes:
                            type: array
                            items:
                              type: integer
                            description: "Exit codes of the culprit. A signal counts as 128 and its number."
                        required:
                          - action
                      description: "The first that matches a failure decides whether it is retried."
                    backoff:
                      type: string
                      pattern: "^(0|([0-9.]+ ?(ms|s|m|h|d) ?)+|([0-9]+-)?[0-9]+:[0-9]+:[0-9]+)$"
                      description: "The pause before a second restart in a row, by default 1s. It doubles with each further one, up to 5m."
                    warmRestart:
                      type: boolean
                      description: "Keep a standby for each Python rank, with its imports done. It costs that much memory."
                    checkNodes:
                      type: boolean
                      description: "Check each node before the first attempt, and after a failure that may be the hardware's. By default true."
                    maxDisruptions:
                      type: integer
                      description: "How many launches may be lost to preemption or a dead node. They spend no restarts."
                      minimum: 0
                      maximum: 1000
                    startTimeout:
                      type: string
                      pattern: "^(0|([0-9.]+ ?(ms|s|m|h|d) ?)+|([0-9]+-)?[0-9]+:[0-9]+:[0-9]+)$"
                      description: "For all nodes to answer the roll call and finish `setup`. Queue time does not count."
                    nodeTimeout:
                      type: string
                      pattern: "^(0|([0-9.]+ ?(ms|s|m|h|d) ?)+|([0-9]+-)?[0-9]+:[0-9]+:[0-9]+)$"
                      description: "Silence between an agent and its leader, after which each gives the other up."
                    gracePeriod:
                      type: string
                      pattern: "^(0|([0-9.]+ ?(ms|s|m|h|d) ?)+|([0-9]+-)?[0-9]+:[0-9]+:[0-9]+)$"
                      description: "From SIGTERM to SIGKILL on a stop. After a failure, survivors get 5s at most."
                    stallWarning:
                      type: string
                      pattern: "^(0|([0-9.]+ ?(ms|s|m|h|d) ?)+|([0-9]+-)?[0-9]+:[0-9]+:[0-9]+)$"
                      description: "When others have waited this long for a rank, or it is stuck on its way out, a warning names it."
                    stallTimeout:
                      type: string
                      pattern: "^(0|([0-9.]+ ?(ms|s|m|h|d) ?)+|([0-9]+-)?[0-9]+:[0-9]+:[0-9]+)$"
                      description: "After such a wait, the job is ended. By default 30m, or just over the script's own collective time-out if that is longer."
                    onHang:
                      type: string
                      enum:
                        - end
                        - warn
                      description: "What a proven hang, or a stall that lasts for `stallTimeout`, does. By default it ends the job. With `warn`, the verdict becomes a warning and the job runs on."
                probe:
                  type: boolean
                  description: "Whether muster looks inside Python ranks, to name the line and the cause of a hang. It does unless this is false."
                logLimit:
                  type: string
                  pattern: "^[0-9.]+ ?[KMGT]i?B?$"
                  description: "How much is kept of each rank's output in each attempt, by default 1Gi. The oldest goes first."
                logDir:
                  type: string
                  description: "A folder for a second copy of each rank's output, laid out as by torchrun's `--log-dir`. A relative path starts at the ranks' working folder."
                role:
                  type: string
                  description: "The value of ROLE_NAME, by default `default`."
                metrics:
                  description: "How metrics are read from the output."
                  type: object
                  properties:
                    fromOutput:
                      type: boolean
                      description: "Whether each `name=value` there is a metric."
                    patterns:
                      type: object
                      additionalProperties:
                        type: string
                      description: "By a metric's name, a regular expression whose first group is its value."
                    objective:
                      description: "For `status.score`. A sweep sets it for its trials."
                      type: object
                      properties:
                        metric:
                          type: string
                          description: "Its name, as rank 0 reports it."
                        goal:
                          type: string
                          enum:
                            - min
                            - max
                          description: "Whether less or more is better."
                        take:
                          type: string
                          enum:
                            - best
                            - last
                          description: "Whether a run's best report counts, or its last."
                        pattern:
                          type: string
                          description: "Where to find it in a line of output, if not as `name=value`: a regular expression whose first group is the number."
                      required:
                        - metric
                    milestones:
                      type: array
                      items:
                        type: integer
                      description: "Rising numbers of reports at which the score is noted. A sweep sets them."
                    scoreSoFar:
                      description: "To go on from. A sweep sets it for a trial that it tries again."
                      type: object
                      properties:
                        reports:
                          type: integer
                          description: "How often it has been reported."
                        value:
                          type: number
                          description: "The best or the last, as `take` says."
                        atMilestones:
                          type: array
                          items:
                            type: number
                          description: "The value at each that was reached."
                        diverged:
                          type: boolean
                          description: "Whether a report was NaN or infinite."
                        unreadable:
                          type: string
                          description: "The first report that was not one number. `value` is then in doubt."
                        point:
                          description: "Of the last report. After a restart, none up to it counts again."
                          type: object
                          properties:
                            epoch:
                              type: number
                              description: "If the script gave one."
                            step:
                              type: number
                              description: "If the script gave one."
                        mayRepeat:
                          type: integer
                          description: "How many of `reports` may have been counted twice."
                notify:
                  description: "Tell somebody when the job fails, stalls or ends."
                  type: object
                  properties:
                    command:
                      type: array
                      items:
                        type: string
                      description: "A program and its arguments, run on the job's first node with no shell. Its input is the job's document, and MUSTER_EVENT names the event."
                    webhook:
                      description: "Gets the verdict."
                      type: object
                      properties:
                        urlEnv:
                          type: string
                          description: "The name of the variable that holds the URL. It is added to `passEnv`."
                      required:
                        - urlEnv
                    events:
                      type: array
                      items:
                        type: string
                        enum:
                          - Failed
                          - Stalled
                          - Succeeded
                          - Restarted
                          - Warning
                      description: "By default, `Failed` and `Stalled`."
                slurm:
                  description: "For the `slurm` backend."
                  type: object
                  properties:
                    partition:
                      type: string
                      description: "As for `sbatch --partition`."
                    account:
                      type: string
                      description: "As for `--account`."
                    qos:
                      type: string
                      description: "As for `--qos`."
                    constraint:
                      type: string
                      description: "As for `--constraint`."
                    gpuType:
                      type: string
                      description: "The type of GPU to ask for, such as `a100`."
                    exclude:
                      type: string
                      description: "Nodes to avoid, such as `gpu[03-05],gpu09`."
                    dependency:
                      type: string
                      description: "As for `--dependency`."
                    mail:
                      description: "Mail from Slurm."
                      type: object
                      properties:
                        user:
                          type: string
                          description: "The address. By default, the submitter."
                        types:
                          type: array
                          items:
                            type: string
                          description: "As for `--mail-type`. By default, END and FAIL."
                    cpuBind:
                      type: string
                      enum:
                        - none
                        - ranks
                      description: "With `ranks`, each rank is pinned to its share of the node's allocated CPUs."
                    options:
                      type: array
                      items:
                        type: string
                      description: "Any other options of sbatch, by their long names."
                    rankEnv:
                      type: boolean
                      description: "Give each rank its own SLURM_PROCID, SLURM_LOCALID and SLURM_NTASKS, for scripts that read them."
                    container:
                      description: "Run in Apptainer or Pyxis."
                      type: object
                      properties:
                        runtime:
                          type: string
                          enum:
                            - apptainer
                            - singularity
                            - pyxis
                          description: "What starts it."
                        image:
                          type: string
                          description: "A file, or a reference that the runtime understands."
                        mounts:
                          type: array
                          items:
                            type: string
                          description: "SOURCE[:TARGET[:FLAGS]]. muster adds its own folders, `workingDir`, `checkpointDir` and the runtime's data and model."
                        options:
                          type: array
                          items:
                            type: string
                          description: "More words for `apptainer exec`, or for `srun` with Pyxis."
                      required:
                        - image
                    requeueAtTimeLimit:
                      description: "Warn the ranks before Slurm's time limit, and requeue the job."
                      type: object
                      properties:
                        warning:
                          type: string
                          pattern: "^(0|([0-9.]+ ?(ms|s|m|h|d) ?)+|([0-9]+-)?[0-9]+:[0-9]+:[0-9]+)$"
                          description: "How long before the limit the ranks are told to save and exit."
                        signal:
                          type: string
                          enum:
                            - SIGTERM
                            - SIGUSR1
                            - SIGUSR2
                            - SIGINT
                          description: "How they are told."
                        maxLaunches:
                          type: integer
                          description: "After this many launches, the limit ends the job."
                          minimum: 2
                          maximum: 10000
                kubernetes:
                  description: "For the `kubernetes` backend."
                  type: object
                  properties:
                    image:
                      type: string
                      description: "Needs nothing of muster's. For `runtime` jobs, by default the operator's `muster-train` image."
                    queue:
                      type: string
                      description: "A Kueue LocalQueue, which admits all of the job's pods together."
                    gangScheduler:
                      type: string
                      enum:
                        - none
                        - volcano
                        - coscheduling
                      description: "The scheduler for which each launch gets a PodGroup. By default it is told from the template's `schedulerName`."
                    podTemplate:
                      description: "A pod's `metadata` and `spec`, merged into each of the job's. Its container is `worker`."
                      x-kubernetes-preserve-unknown-fields: true
                      type: object
                    storage:
                      description: "By default a new claim of the cluster's default StorageClass."
                      type: object
                      properties:
                        size:
                          type: string
                          description: "Of a new claim. By default 10Gi."
                        class:
                          type: string
                          description: "Its StorageClass. By default the cluster's."
                        shared:
                          type: boolean
                          description: "Whether all nodes share one ReadWriteMany claim, or each has its own. By default they share, unless the class is known to make only disks."
                        claim:
                          type: string
                          description: "An existing claim, in which each job gets a folder."
                        ephemeral:
                          type: boolean
                          description: "Use no volume, and lose checkpoints with the pods."
                ssh:
                  description: "For the `ssh` backend."
                  type: object
                  properties:
                    host:
                      type: string
                      description: "As for `ssh`: `me@box`, or a `Host` of your ssh config."
                    include:
                      type: array
                      items:
                        type: string
                      description: "Files and folders to ship besides `workingDir`, whatever .gitignore says."
                    options:
                      type: array
                      items:
                        type: string
                      description: "More arguments for `ssh`, such as `[-p, \"2222\"]`."
                    dir:
                      type: string
                      description: "Where muster keeps its files there. By default `~/.local/state/muster/remote`."
                hosts:
                  description: "For the `hosts` backend."
                  type: object
                  properties:
                    endpoint:
                      type: string
                      description: "`HOST:PORT`, where the first host listens. The port is by default 29500 with `nodeRank`, and 29400 without."
                    nodeRank:
                      type: integer
                      description: "This host's number, from 0. By default, hosts are numbered as they come."
                      minimum: 0
                      maximum: 65536
                    isFirst:
                      type: boolean
                      description: "Without `nodeRank`: whether this is the first host. By default it is if `endpoint` names it."
                    id:
                      type: string
                      description: "The same on all hosts. It keeps those of other jobs out."
                suspend:
                  type: boolean
                  description: "On Kubernetes: while it is true, the job has no pods. Its next launch spends nothing."
                ttlSecondsAfterFinished:
                  type: integer
                  description: "Delete the job, with its logs, this long after it ends. Checkpoints are never deleted: a job whose directory holds results stays."
                  minimum: 0
                  maximum: 2147483647
              x-kubernetes-validations:
                - rule: "[has(self.command) && size(self.command) > 0, has(self.shell), has(self.runtime)].filter(x, x).size() == 1"
                  message: "set exactly one of command, shell and runtime"
                - rule: "(has(self.nodes) ? self.nodes : 1) * (has(self.ranksPerNode) ? self.ranksPerNode : 1) <= 65536"
                  message: "nodes times ranksPerNode is over 65536"
                - rule: "has(self.runtime) || (has(self.kubernetes) && (has(self.kubernetes.image) || has(self.kubernetes.podTemplate)))"
                  message: "set kubernetes.image; only runtime jobs have a default"
                - rule: "!has(self.gpuVisibility) || self.gpuVisibility != 'rank' || has(self.gpusPerRank)"
                  message: "gpuVisibility: rank needs gpusPerRank"
                - rule: "has(self.command) == has(oldSelf.command) && (!has(self.command) || self.command == oldSelf.command)"
                  message: "command cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".command"
                - rule: "has(self.shell) == has(oldSelf.shell) && (!has(self.shell) || self.shell == oldSelf.shell)"
                  message: "shell cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".shell"
                - rule: "has(self.runtime) == has(oldSelf.runtime) && (!has(self.runtime) || self.runtime == oldSelf.runtime)"
                  message: "runtime cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".runtime"
                - rule: "has(self.params) == has(oldSelf.params) && (!has(self.params) || self.params == oldSelf.params)"
                  message: "params cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".params"
                - rule: "has(self.backend) == has(oldSelf.backend) && (!has(self.backend) || self.backend == oldSelf.backend)"
                  message: "backend cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".backend"
                - rule: "has(self.nodes) == has(oldSelf.nodes) && (!has(self.nodes) || self.nodes == oldSelf.nodes)"
                  message: "nodes cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".nodes"
                - rule: "has(self.minNodes) == has(oldSelf.minNodes) && (!has(self.minNodes) || self.minNodes == oldSelf.minNodes)"
                  message: "minNodes cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".minNodes"
                - rule: "has(self.spareNodes) == has(oldSelf.spareNodes) && (!has(self.spareNodes) || self.spareNodes == oldSelf.spareNodes)"
                  message: "spareNodes cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".spareNodes"
                - rule: "has(self.ranksPerNode) == has(oldSelf.ranksPerNode) && (!has(self.ranksPerNode) || self.ranksPerNode == oldSelf.ranksPerNode)"
                  message: "ranksPerNode cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".ranksPerNode"
                - rule: "has(self.launch) == has(oldSelf.launch) && (!has(self.launch) || self.launch == oldSelf.launch)"
                  message: "launch cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".launch"
                - rule: "has(self.gpusPerRank) == has(oldSelf.gpusPerRank) && (!has(self.gpusPerRank) || self.gpusPerRank == oldSelf.gpusPerRank)"
                  message: "gpusPerRank cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".gpusPerRank"
                - rule: "has(self.gpuVisibility) == has(oldSelf.gpuVisibility) && (!has(self.gpuVisibility) || self.gpuVisibility == oldSelf.gpuVisibility)"
                  message: "gpuVisibility cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".gpuVisibility"
                - rule: "has(self.cpusPerRank) == has(oldSelf.cpusPerRank) && (!has(self.cpusPerRank) || self.cpusPerRank == oldSelf.cpusPerRank)"
                  message: "cpusPerRank cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".cpusPerRank"
                - rule: "has(self.memoryPerRank) == has(oldSelf.memoryPerRank) && (!has(self.memoryPerRank) || self.memoryPerRank == oldSelf.memoryPerRank)"
                  message: "memoryPerRank cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".memoryPerRank"
                - rule: "has(self.env) == has(oldSelf.env) && (!has(self.env) || self.env == oldSelf.env)"
                  message: "env cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".env"
                - rule: "has(self.passEnv) == has(oldSelf.passEnv) && (!has(self.passEnv) || self.passEnv == oldSelf.passEnv)"
                  message: "passEnv cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".passEnv"
                - rule: "has(self.workingDir) == has(oldSelf.workingDir) && (!has(self.workingDir) || self.workingDir == oldSelf.workingDir)"
                  message: "workingDir cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".workingDir"
                - rule: "has(self.snapshot) == has(oldSelf.snapshot) && (!has(self.snapshot) || self.snapshot == oldSelf.snapshot)"
                  message: "snapshot cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".snapshot"
                - rule: "has(self.copyLimit) == has(oldSelf.copyLimit) && (!has(self.copyLimit) || self.copyLimit == oldSelf.copyLimit)"
                  message: "copyLimit cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".copyLimit"
                - rule: "has(self.configFile) == has(oldSelf.configFile) && (!has(self.configFile) || self.configFile == oldSelf.configFile)"
                  message: "configFile cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".configFile"
                - rule: "has(self.setup) == has(oldSelf.setup) && (!has(self.setup) || self.setup == oldSelf.setup)"
                  message: "setup cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".setup"
                - rule: "has(self.checkpointDir) == has(oldSelf.checkpointDir) && (!has(self.checkpointDir) || self.checkpointDir == oldSelf.checkpointDir)"
                  message: "checkpointDir cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".checkpointDir"
                - rule: "has(self.timeLimit) == has(oldSelf.timeLimit) && (!has(self.timeLimit) || self.timeLimit == oldSelf.timeLimit)"
                  message: "timeLimit cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".timeLimit"
                - rule: "has(self.failurePolicy) == has(oldSelf.failurePolicy) && (!has(self.failurePolicy) || self.failurePolicy == oldSelf.failurePolicy)"
                  message: "failurePolicy cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".failurePolicy"
                - rule: "has(self.probe) == has(oldSelf.probe) && (!has(self.probe) || self.probe == oldSelf.probe)"
                  message: "probe cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".probe"
                - rule: "has(self.logLimit) == has(oldSelf.logLimit) && (!has(self.logLimit) || self.logLimit == oldSelf.logLimit)"
                  message: "logLimit cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".logLimit"
                - rule: "has(self.logDir) == has(oldSelf.logDir) && (!has(self.logDir) || self.logDir == oldSelf.logDir)"
                  message: "logDir cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".logDir"
                - rule: "has(self.role) == has(oldSelf.role) && (!has(self.role) || self.role == oldSelf.role)"
                  message: "role cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".role"
                - rule: "has(self.metrics) == has(oldSelf.metrics) && (!has(self.metrics) || self.metrics == oldSelf.metrics)"
                  message: "metrics cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".metrics"
                - rule: "has(self.notify) == has(oldSelf.notify) && (!has(self.notify) || self.notify == oldSelf.notify)"
                  message: "notify cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".notify"
                - rule: "has(self.slurm) == has(oldSelf.slurm) && (!has(self.slurm) || self.slurm == oldSelf.slurm)"
                  message: "slurm cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".slurm"
                - rule: "has(self.kubernetes) == has(oldSelf.kubernetes) && (!has(self.kubernetes) || self.kubernetes == oldSelf.kubernetes)"
                  message: "kubernetes cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".kubernetes"
                - rule: "has(self.ssh) == has(oldSelf.ssh) && (!has(self.ssh) || self.ssh == oldSelf.ssh)"
                  message: "ssh cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".ssh"
                - rule: "has(self.hosts) == has(oldSelf.hosts) && (!has(self.hosts) || self.hosts == oldSelf.hosts)"
                  message: "hosts cannot change once the job exists; delete the job and apply it again"
                  fieldPath: ".hosts"
            status:
              description: "Written by muster. A submission's is dropped."
              type: object
              properties:
                id:
                  type: string
                  description: "The name and a random suffix."
                dir:
                  type: string
                  description: "The job's directory."
                remoteDir:
                  type: string
                  description: "Over ssh: its directory on the host."
                schedulerId:
                  type: string
                  description: "The number of its Slurm job, or of the allocation that it runs in."
                phase:
                  type: string
                  enum:
                    - Pending
                    - Starting
                    - Running
                    - Restarting
                    - Suspended
                    - Succeeded
                    - Failed
                    - Cancelled
                  description: "Where it is in its life."
                message:
                  type: string
                  description: "Why it waits, or how it ended."
                conditions:
                  type: array
                  items:
                    type: object
                    description: "A condition in Kubernetes' style. One that has never held is absent."
                    properties:
                      type:
                        type: string
                        description: "`Running`, `Suspended`, `Complete` or `Failed`."
                      status:
                        type: string
                        description: "`True` or `False`."
                      reason:
                        type: string
                        description: "The verdict's reason, or the phase."
                      message:
                        type: string
                        description: "The job's message at the change."
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: "When it changed."
                      observedGeneration:
                        type: integer
                        description: "On Kubernetes: the generation that it is of."
                    required:
                      - type
                      - status
                      - lastTransitionTime
                  description: "The phase, for tools that wait."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                submitTime:
                  type: string
                  format: date-time
                  description: "When it was submitted."
                startTime:
                  type: string
                  format: date-time
                  description: "When its ranks first started."
                completionTime:
                  type: string
                  format: date-time
                  description: "When it ended."
                restarts:
                  type: integer
                  description: "Restarts after a rank's failure."
                  minimum: 0
                  maximum: 1000000000
                uncountedRestarts:
                  type: integer
                  description: "Those of them that do not count towards `maxRestarts`: by a rule, or to replace a node."
                  minimum: 0
                  maximum: 1000000000
                disruptions:
                  type: integer
                  description: "Launches lost through no fault of the job."
                  minimum: 0
                  maximum: 1000000000
                notRestarted:
                  type: string
                  description: "Why it failed with restarts left, or that none was left."
                timeSpent:
                  description: "Where its time has gone."
                  type: object
                  properties:
                    queuedSeconds:
                      type: number
                      description: "Waiting for nodes or GPUs, or suspended."
                    startingSeconds:
                      type: number
                      description: "The roll call, `setup`, and the script's way to a step."
                    trainingSeconds:
                      type: number
                      description: "Running, and none of the others."
                    stalledSeconds:
                      type: number
                      description: "Standing still for `stallWarning` or longer."
                    restartingSeconds:
                      type: number
                      description: "From a failure to the next attempt's first step."
                    evaluatingSeconds:
                      type: number
                      description: "Evaluation, between steps or after the last."
                    compilingSeconds:
                      type: number
                      description: "In torch.compile."
                    checkpointingSeconds:
                      type: number
                      description: "Saving checkpoints."
                    lostSeconds:
                      type: number
                      description: "Steps that a restart had to make again."
                    usefulShare:
                      type: number
                      description: "Training and evaluation, as a share of all but the time queued. Absent until a step has been seen."
                    current:
                      type: string
                      enum:
                        - queued
                        - starting
                        - training
                        - stalled
                        - restarting
                        - evaluating
                        - compiling
                        - checkpointing
                        - lost
                      description: "The one that is growing, unless the job has ended."
                    asOf:
                      type: string
                      format: date-time
                      description: "The moment up to which the figures count."
                profile:
                  description: "Where its steps go, once its probes have seen some."
                  type: object
                  properties:
                    attempt:
                      type: integer
                      description: "The newest that has made steps."
                    onGpu:
                      type: boolean
                      description: "Whether the parts are timed by the GPUs, or by the hosts."
                    ranks:
                      type: array
                      items:
                        type: object
                        description: "One rank's mean step, without evaluation and compiling."
                        properties:
                          rank:
                            type: integer
                            description: "Its RANK."
                          steps:
                            type: integer
                            description: "How many it has made in this attempt."
                          stepSeconds:
                            type: number
                            description: "How long one takes."
                          shares:
                            description: "Its parts."
                            type: object
                            properties:
                              data:
                                type: number
                                description: "Waiting for a DataLoader."
                              forward:
                                type: number
                                description: "The model's forward pass."
                              backward:
                                type: number
                                description: "The backward pass, without its wait for peers."
                              optimizer:
                                type: number
                                description: "The optimizer's step."
                              waiting:
                                type: number
                                description: "Collectives, and the wait for peers to come to them."
                              other:
                                type: number
                                description: "The rest, with checkpoints."
                          system:
                            description: "What it uses."
                            type: object
                            properties:
                              cpus:
                                type: number
                                description: "How many CPUs it keeps busy, without its DataLoader's workers."
                              memoryBytes:
                                type: integer
                                description: "Its resident memory."
                              gpuUse:
                                type: number
                                description: "The share of time in which its GPU runs a kernel."
                              gpuMemoryBytes:
                                type: integer
                                description: "What PyTorch holds of its GPU's memory."
                          trace:
                            type: string
                            description: "A few recent steps, from which `--trace` makes its timeline."
                        required:
                          - rank
                      description: "Up to 128, or 32 on Kubernetes."
                    bottleneck:
                      description: "Absent if no part stands out."
                      type: object
                      properties:
                        part:
                          type: string
                          enum:
                            - data
                            - forward
                            - backward
                            - optimizer
                            - waiting
                            - other
                          description: Which.
                        culprits:
                          type: array
                          items:
                            type: integer
                          description: "The ranks that are slow in it."
                        location:
                          type: string
                          description: "The line that takes most of it."
                        source:
                          type: string
                          description: "The text of that line."
                        message:
                          type: string
                          description: "What was seen."
                        hint:
                          type: string
                          description: "What to try."
                      required:
                        - part
                    slowdown:
                      description: "Absent unless steps have become slower."
                      type: object
                      properties:
                        step:
                          type: integer
                          description: "About where it began."
                        part:
                          type: string
                          enum:
                            - data
                            - forward
                            - backward
                            - optimizer
                            - waiting
                            - other
                          description: "The one that grew the most."
                        culprits:
                          type: array
                          items:
                            type: integer
                          description: "The ranks in which it grew."
                        beforeSeconds:
                          type: number
                          description: "A step until then."
                        afterSeconds:
                          type: number
                          description: "A step since."
                        message:
                          type: string
                          description: "What was seen."
                      required:
                        - part
                    history:
                      type: array
                      items:
                        type: object
                        description: "The mean of all ranks, since the point before."
                        properties:
                          time:
                            type: string
                            format: date-time
                            description: "When it ends."
                          step:
                            type: integer
                            description: "The step by then."
                          stepSeconds:
                            type: number
                            description: "How long one took."
                          shares:
                            description: "Its parts."
                            type: object
                            properties:
                              data:
                                type: number
                                description: "Waiting for a DataLoader."
                              forward:
                                type: number
                                description: "The model's forward pass."
                              backward:
                                type: number
                                description: "The backward pass, without its wait for peers."
                              optimizer:
                                type: number
                                description: "The optimizer's step."
                              waiting:
                                type: number
                                description: "Collectives, and the wait for peers to come to them."
                              other:
                                type: number
                                description: "The rest, with checkpoints."
                          system:
                            description: "What a rank used."
                            type: object
                            properties:
                              cpus:
                                type: number
                                description: "How many CPUs it keeps busy, without its DataLoader's workers."
                              memoryBytes:
                                type: integer
                                description: "Its resident memory."
                              gpuUse:
                                type: number
                                description: "The share of time in which its GPU runs a kernel."
                              gpuMemoryBytes:
                                type: integer
                                description: "What PyTorch holds of its GPU's memory."
                        required:
                          - time
                      description: "Up to 48 points, evenly spread over the attempt."
                master:
                  description: "Where the ranks meet."
                  type: object
                  properties:
                    addr:
                      type: string
                      description: MASTER_ADDR.
                    port:
                      type: integer
                      description: MASTER_PORT.
                  required:
                    - addr
                    - port
                step:
                  type: integer
                  description: "The lowest step that a rank reported."
                metrics:
                  type: object
                  additionalProperties:
                    type: number
                  description: "The latest from the lowest rank that reports any."
                notFinite:
                  type: array
                  items:
                    type: string
                  description: "Metrics whose latest value is NaN or infinite. They are not in `metrics`."
                unreadable:
                  type: object
                  additionalProperties:
                    type: string
                  description: "Metrics whose latest value was not one number, with what was printed. They are not in `metrics`."
                score:
                  description: "Where it stands on `metrics.objective`."
                  type: object
                  properties:
                    reports:
                      type: integer
                      description: "How often it has been reported."
                    value:
                      type: number
                      description: "The best or the last, as `take` says."
                    atMilestones:
                      type: array
                      items:
                        type: number
                      description: "The value at each that was reached."
                    diverged:
                      type: boolean
                      description: "Whether a report was NaN or infinite."
                    unreadable:
                      type: string
                      description: "The first report that was not one number. `value` is then in doubt."
                    point:
                      description: "Of the last report. After a restart, none up to it counts again."
                      type: object
                      properties:
                        epoch:
                          type: number
                          description: "If the script gave one."
                        step:
                          type: number
                          description: "If the script gave one."
                    mayRepeat:
                      type: integer
                      description: "How many of `reports` may have been counted twice."
                history:
                  type: array
                  items:
                    type: object
                    description: "What rank 0 reported at one time."
                    properties:
                      format:
                        type: integer
                        description: "The version of this form."
                      time:
                        type: string
                        format: date-time
                        description: When.
                      attempt:
                        type: integer
                        description: "In which start of the ranks."
                      step:
                        type: integer
                        description: "The step that it gave, if any."
                      metrics:
                        type: object
                        additionalProperties:
                          type: number
                        description: "The values."
                      notFinite:
                        type: array
                        items:
                          type: string
                        description: "Those that were NaN or infinite."
                    required:
                      - time
                  description: "On Kubernetes: some of the newest attempt's reports, evenly spread."
                ranks:
                  type: array
                  items:
                    type: object
                    description: "One rank of the newest attempt."
                    properties:
                      rank:
                        type: integer
                        description: "Its RANK."
                      node:
                        type: string
                        description: "Its host."
                      pid:
                        type: integer
                        description: "Its process; under `launch: node`, its node's command."
                      phase:
                        type: string
                        enum:
                          - Pending
                          - Running
                          - Succeeded
                          - Failed
                          - Stopped
                        description: "`Stopped` means that muster ended it."
                      step:
                        type: integer
                        description: "The last step that it reported."
                      gpus:
                        type: array
                        items:
                          type: string
                        description: "The GPUs that it was given."
                      exitCode:
                        type: integer
                        description: "If it exited."
                      signal:
                        type: string
                        description: "If a signal ended it."
                      breakpoint:
                        description: "While it is in a debugger."
                        type: object
                        properties:
                          location:
                            type: string
                            description: "The file, line and function."
                          attach:
                            type: string
                            description: "The command that connects to the debugger."
                          readsInput:
                            type: boolean
                            description: "Whether it also reads the input of `muster run`."
                    required:
                      - rank
                      - phase
                  description: "Every rank, once the nodes are known."
                verdict:
                  description: "Only on a job that failed."
                  type: object
                  properties:
                    reason:
                      type: string
                      enum:
                        - LaunchFailed
                        - RankFailed
                        - RankKilled
                        - OutOfMemory
                        - RankLeft
                        - RankStalled
                        - CollectiveMismatch
                        - WorldMismatch
                        - ReplicasDiffer
                        - BadDevice
                        - Straggler
                        - Leftovers
                        - NodeLost
                        - Unreachable
                        - Preempted
                        - TimeLimit
                        - Unknown
                        - DiskFull
                        - Diverged
                        - NoObjective
                        - HardwareFault
                        - Unobserved
                        - UnreadableMetric
                        - DataRepeated
                        - NotFinite
                        - NotLearning
                        - SharedFile
                        - MemoryGrowth
                      description: "The kind of cause."
                    culprits:
                      type: array
                      items:
                        type: integer
                      description: "The ranks at fault, without their victims."
                    location:
                      type: string
                      description: "The innermost frame of the user's own code, if known."
                    source:
                      type: string
                      description: "The text of that line."
                    message:
                      type: string
                      description: "What happened."
                    hint:
                      type: string
                      description: "What to try."
                    evidence:
                      type: array
                      items:
                        type: object
                        description: "Something that a verdict rests on."
                        properties:
                          title:
                            type: string
                            description: "What it is."
                          ranks:
                            type: array
                            items:
                              type: integer
                            description: "Whose it is."
                          lines:
                            type: array
                            items:
                              type: string
                            description: "Its text."
                      description: "Last output, and stacks grouped by rank."
                    over:
                      type: boolean
                      description: "True on a warning of a stall or a straggler once the job has moved on."
                  required:
                    - reason
                warnings:
                  type: array
                  items:
                    type: object
                    description: "Why a job failed, or what it is warned of."
                    properties:
                      reason:
                        type: string
                        enum:
                          - LaunchFailed
                          - RankFailed
                          - RankKilled
                          - OutOfMemory
                          - RankLeft
                          - RankStalled
                          - CollectiveMismatch
                          - WorldMismatch
                          - ReplicasDiffer
                          - BadDevice
                          - Straggler
                          - Leftovers
                          - NodeLost
                          - Unreachable
                          - Preempted
                          - TimeLimit
                          - Unknown
                          - DiskFull
                          - Diverged
                          - NoObjective
                          - HardwareFault
                          - Unobserved
                          - UnreadableMetric
                          - DataRepeated
                          - NotFinite
                          - NotLearning
                          - SharedFile
                          - MemoryGrowth
                        description: "The kind of cause."
                      culprits:
                        type: array
                        items:
                          type: integer
                        description: "The ranks at fault, without their victims."
                      location:
                        type: string
                        description: "The innermost frame of the user's own code, if known."
                      source:
                        type: string
                        description: "The text of that line."
                      message:
                        type: string
                        description: "What happened."
                      hint:
                        type: string
                        description: "What to try."
                      evidence:
                        type: array
                        items:
                          type: object
                          description: "Something that a verdict rests on."
                          properties:
                            title:
                              type: string
                              description: "What it is."
                            ranks:
                              type: array
                              items:
                                type: integer
                              description: "Whose it is."
                            lines:
                              type: array
                              items:
                                type: string
                              description: "Its text."
                        description: "Last output, and stacks grouped by rank."
                      over:
                        type: boolean
                        description: "True on a warning of a stall or a straggler once the job has moved on."
                    required:
                      - reason
                  description: "One for each cause and place."
                places:
                  type: array
                  items:
                    type: object
                    description: "Something that a verdict rests on."
                    properties:
                      title:
                        type: string
                        description: "What it is."
                      ranks:
                        type: array
                        items:
                          type: integer
                        description: "Whose it is."
                      lines:
                        type: array
                        items:
                          type: string
                        description: "Its text."
                  description: "Where each group of ranks is, or was when the job was stopped, unless the verdict says."
                attempts:
                  type: array
                  items:
                    type: object
                    description: "One start of the ranks."
                    properties:
                      number:
                        type: integer
                        description: "From 1, over the whole job."
                        minimum: 0
                        maximum: 1000000000
                      launch:
                        type: integer
                        description: "The grant of nodes that it ran in."
                      nodes:
                        type: integer
                        description: "How many it ran on."
                      worldSize:
                        type: integer
                        description: "How many ranks it had."
                      startTime:
                        type: string
                        format: date-time
                        description: "When it began."
                      endTime:
                        type: string
                        format: date-time
                        description: "When it ended."
                      verdict:
                        description: "Why, if another attempt was to follow."
                        type: object
                        properties:
                          reason:
                            type: string
                            enum:
                              - LaunchFailed
                              - RankFailed
                              - RankKilled
                              - OutOfMemory
                              - RankLeft
                              - RankStalled
                              - CollectiveMismatch
                              - WorldMismatch
                              - ReplicasDiffer
                              - BadDevice
                              - Straggler
                              - Leftovers
                              - NodeLost
                              - Unreachable
                              - Preempted
                              - TimeLimit
                              - Unknown
                              - DiskFull
                              - Diverged
                              - NoObjective
                              - HardwareFault
                              - Unobserved
                              - UnreadableMetric
                              - DataRepeated
                              - NotFinite
                              - NotLearning
                              - SharedFile
                              - MemoryGrowth
                            description: "The kind of cause."
                          culprits:
                            type: array
                            items:
                              type: integer
                            description: "The ranks at fault, without their victims."
                          location:
                            type: string
                            description: "The innermost frame of the user's own code, if known."
                          source:
                            type: string
                            description: "The text of that line."
                          message:
                            type: string
                            description: "What happened."
                          hint:
                            type: string
                            description: "What to try."
                          evidence:
                            type: array
                            items:
                              type: object
                              description: "Something that a verdict rests on."
                              properties:
                                title:
                                  type: string
                                  description: "What it is."
                                ranks:
                                  type: array
                                  items:
                                    type: integer
                                  description: "Whose it is."
                                lines:
                                  type: array
                                  items:
                                    type: string
                                  description: "Its text."
                            description: "Last output, and stacks grouped by rank."
                          over:
                            type: boolean
                            description: "True on a warning of a stall or a straggler once the job has moved on."
                        required:
                          - reason
                      step:
                        type: integer
                        description: "The step that it had reached when it failed."
                      resumedStep:
                        type: integer
                        description: "The step of the checkpoint that it went on from."
                      savedStep:
                        type: integer
                        description: "The step of the last that it was seen to save."
                      stepSeconds:
                        type: number
                        description: "How long its steps took."
                      warm:
                        type: boolean
                        description: "Of a restart under `warmRestart`: whether every rank came from a standby."
                      whyCold:
                        type: string
                        description: "If not, the reason."
                    required:
                      - number
                      - launch
                      - startTime
                  description: "Each start of the ranks."
                versions:
                  type: object
                  additionalProperties:
                    type: string
                  description: "Of `python` and `torch`, as the ranks' probes saw them. Where ranks differ, each."
                excludedNodes:
                  type: array
                  items:
                    type: object
                    description: "A node that new launches avoid."
                    properties:
                      node:
                        type: string
                        description: "Its name."
                      reason:
                        type: string
                        enum:
                          - LaunchFailed
                          - RankFailed
                          - RankKilled
                          - OutOfMemory
                          - RankLeft
                          - RankStalled
                          - CollectiveMismatch
                          - WorldMismatch
                          - ReplicasDiffer
                          - BadDevice
                          - Straggler
                          - Leftovers
                          - NodeLost
                          - Unreachable
                          - Preempted
                          - TimeLimit
                          - Unknown
                          - DiskFull
                          - Diverged
                          - NoObjective
                          - HardwareFault
                          - Unobserved
                          - UnreadableMetric
                          - DataRepeated
                          - NotFinite
                          - NotLearning
                          - SharedFile
                          - MemoryGrowth
                        description: "As a verdict's."
                      message:
                        type: string
                        description: "What happened on it."
                      until:
                        type: string
                        format: date-time
                        description: "When it may be used again."
                    required:
                      - node
                      - reason
                      - until
                  description: "Nodes that the job's next launch avoids."
                observedGeneration:
                  type: integer
                  description: "On Kubernetes: the generation that the operator last acted on."
                ready:
                  type: string
                  description: "On Kubernetes: running ranks, of all, as in `6/8`."
                launch:
                  description: "On Kubernetes: the newest set of pods."
                  type: object
                  properties:
                    number:
                      type: integer
                      description: "From 1."
                      minimum: 0
                      maximum: 1000000000
                    podsCreated:
                      type: boolean
                      description: "Whether all were created, so that one that is missing was deleted."
                    sequence:
                      type: integer
                      description: "Of the leader's report that this status has."
                    earlierSettled:
                      type: boolean
                      description: "Whether no rank of the launch before can still run."
                    rejections:
                      type: integer
                      description: "Launches in a row before it, of which a node rejected a pod."
                      minimum: 0
                      maximum: 1000000000
                    notBefore:
                      type: string
                      format: date-time
                      description: "When its pods may be created, after such a launch."
                    pods:
                      type: integer
                      description: "How many it has had, once some have replaced lost ones."
                      minimum: 0
                      maximum: 1000000000
                    avoidUntil:
                      type: string
                      format: date-time
                      description: "How long its pods wait for other nodes than the excluded ones."
                    triesExcluded:
                      type: boolean
                      description: "Whether that wait is over."
                    hasNoOtherNodes:
                      type: boolean
                      description: "Whether the scheduler had none that were only busy."
                    notifierCreated:
                      type: boolean
                      description: "If the operator ended the job, whether it has made the pod that sends `notify`."
              required:
                - id
                - phase
          required:
            - spec
