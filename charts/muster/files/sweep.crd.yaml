apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sweeps.muster.dev
spec:
  group: muster.dev
  scope: Namespaced
  names:
    kind: Sweep
    listKind: SweepList
    plural: sweeps
    singular: sweep
    shortNames:
      - sw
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
        - name: Ended
          type: string
          jsonPath: ".status.ended"
        - name: Best
          type: number
          jsonPath: ".status.best.objective"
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
          description: "A search over a job's `params`."
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: "What is searched, and how."
              type: object
              properties:
                objective:
                  description: "Without one, every trial runs out and none is best."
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
                timeLimit:
                  type: string
                  pattern: "^(0|([0-9.]+ ?(ms|s|m|h|d) ?)+|([0-9]+-)?[0-9]+:[0-9]+:[0-9]+)$"
                  description: "For the whole sweep, from its first trial's start."
                search:
                  description: "Which values are tried, and how many at once."
                  type: object
                  properties:
                    method:
                      type: string
                      enum:
                        - random
                        - grid
                      description: "`grid` tries every combination of `choice` and `int`."
                    trials:
                      type: integer
                      description: "How many. `random` needs it; a `grid` is cut short by it."
                      minimum: 1
                      maximum: 10000
                    parallel:
                      type: integer
                      description: "The most trials at once. By default, as many as fit on this machine or in the allocation that `muster run` is in, and elsewhere 1."
                      minimum: 1
                      maximum: 1024
                    seed:
                      type: integer
                      description: "With the same seed, trial N gets the same values everywhere."
                space:
                  type: object
                  description: "By name, the params that differ between trials."
                  x-kubernetes-preserve-unknown-fields: true
                earlyStopping:
                  description: "Stops trials that are behind."
                  type: object
                  properties:
                    asha:
                      description: "The one method."
                      type: object
                      properties:
                        minReports:
                          type: integer
                          description: "Reports of the objective before the first comparison."
                          minimum: 1
                          maximum: 1000000000
                        maxReports:
                          type: integer
                          description: "A trial that goes beyond this many is ended."
                          minimum: 1
                          maximum: 1000000000
                        reductionFactor:
                          type: integer
                          description: "One trial in this many goes on, for this many times as long."
                          minimum: 2
                          maximum: 100
                      required:
                        - maxReports
                  required:
                    - asha
                keepBest:
                  type: integer
                  description: "Delete the checkpoint folders of all but this many trials."
                  minimum: 1
                  maximum: 10000
                allocation:
                  description: "For the `slurm` backend."
                  type: object
                  properties:
                    perTrial:
                      type: boolean
                      description: "Submit each trial as a Slurm job of its own."
                    nodes:
                      type: integer
                      description: "The nodes of the one allocation. By default, the fewest that hold `parallel` trials."
                      minimum: 1
                      maximum: 4096
                job:
                  description: "Each trial's job. Its `timeLimit` is for one trial."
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
              required:
                - space
                - job
              x-kubernetes-validations:
                - rule: "has(self.objective) == has(oldSelf.objective) && (!has(self.objective) || self.objective == oldSelf.objective)"
                  message: "objective cannot change once the sweep exists; delete the sweep and apply it again"
                  fieldPath: ".objective"
                - rule: "has(self.timeLimit) == has(oldSelf.timeLimit) && (!has(self.timeLimit) || self.timeLimit == oldSelf.timeLimit)"
                  message: "timeLimit cannot change once the sweep exists; delete the sweep and apply it again"
                  fieldPath: ".timeLimit"
                - rule: "has(self.search) == has(oldSelf.search) && (!has(self.search) || self.search == oldSelf.search)"
                  message: "search cannot change once the sweep exists; delete the sweep and apply it again"
                  fieldPath: ".search"
                - rule: "has(self.space) == has(oldSelf.space) && (!has(self.space) || self.space == oldSelf.space)"
                  message: "space cannot change once the sweep exists; delete the sweep and apply it again"
                  fieldPath: ".space"
                - rule: "has(self.earlyStopping) == has(oldSelf.earlyStopping) && (!has(self.earlyStopping) || self.earlyStopping == oldSelf.earlyStopping)"
                  message: "earlyStopping cannot change once the sweep exists; delete the sweep and apply it again"
                  fieldPath: ".earlyStopping"
                - rule: "has(self.keepBest) == has(oldSelf.keepBest) && (!has(self.keepBest) || self.keepBest == oldSelf.keepBest)"
                  message: "keepBest cannot change once the sweep exists; delete the sweep and apply it again"
                  fieldPath: ".keepBest"
                - rule: "has(self.allocation) == has(oldSelf.allocation) && (!has(self.allocation) || self.allocation == oldSelf.allocation)"
                  message: "allocation cannot change once the sweep exists; delete the sweep and apply it again"
                  fieldPath: ".allocation"
                - rule: "has(self.job) == has(oldSelf.job) && (!has(self.job) || self.job == oldSelf.job)"
                  message: "job cannot change once the sweep exists; delete the sweep and apply it again"
                  fieldPath: ".job"
            status:
              description: "Written by muster. A submission's is dropped."
              type: object
              properties:
                id:
                  type: string
                  description: "The name and a random suffix."
                dir:
                  type: string
                  description: "The sweep's directory."
                schedulerId:
                  type: string
                  description: "The number of its Slurm job."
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
                  description: "`Suspended` means that `muster resume` is needed."
                message:
                  type: string
                  description: "How far it is, or how it ended."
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
                  description: "When its first trial was."
                completionTime:
                  type: string
                  format: date-time
                  description: "When it ended."
                ended:
                  type: string
                  description: "Trials that have ended, of all, as in `6/25`."
                best:
                  description: "The trial with the best score that has not failed."
                  type: object
                  properties:
                    number:
                      type: integer
                      description: "From 1."
                      minimum: 1
                      maximum: 10000
                    id:
                      type: string
                      description: "Its job, for `muster status`, `logs` and `why`."
                    params:
                      type: object
                      description: "Its values from `space`."
                      x-kubernetes-preserve-unknown-fields: true
                    phase:
                      type: string
                      enum:
                        - Pending
                        - Running
                        - Succeeded
                        - Stopped
                        - Failed
                        - Cancelled
                      description: "`Stopped` is early or at a time limit, and keeps its score."
                    objective:
                      type: number
                      description: "Its score so far."
                    reports:
                      type: integer
                      description: "How often it has reported the objective."
                    atRungs:
                      type: array
                      items:
                        type: number
                      description: "Its score at each comparison."
                    message:
                      type: string
                      description: "Why it waits, or was stopped."
                    verdict:
                      description: "If it failed. Its job's has the evidence."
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
                    stop:
                      type: string
                      enum:
                        - Outranked
                        - MaxReports
                        - Diverged
                        - TimeLimit
                        - SweepEnded
                        - Paused
                      description: "Why the sweep has asked it to stop."
                    tries:
                      type: integer
                      description: "How many jobs it has had."
                      minimum: 1
                      maximum: 1000000000
                    disruptions:
                      type: integer
                      description: "Launches that it has lost."
                      minimum: 0
                      maximum: 1000000000
                    startTime:
                      type: string
                      format: date-time
                      description: "When its job was submitted."
                    completionTime:
                      type: string
                      format: date-time
                      description: "When it ended."
                    checkpointDir:
                      type: string
                      description: "Its own folder, the same for all its tries."
                    checkpointsDeleted:
                      type: boolean
                      description: "Whether `keepBest` has deleted it. False while that is under way."
                    saved:
                      type: array
                      items:
                        type: string
                      description: "The extensions of what it left there, logs aside, if `keepBest` has looked."
                    scoreSoFar:
                      description: "Of its last try, while it is tried again."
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
                  required:
                    - number
                    - id
                    - phase
                verdict:
                  description: "Only on a sweep that fails."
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
                trials:
                  type: array
                  items:
                    type: object
                    description: "One set of values, and the job that runs it."
                    properties:
                      number:
                        type: integer
                        description: "From 1."
                        minimum: 1
                        maximum: 10000
                      id:
                        type: string
                        description: "Its job, for `muster status`, `logs` and `why`."
                      params:
                        type: object
                        description: "Its values from `space`."
                        x-kubernetes-preserve-unknown-fields: true
                      phase:
                        type: string
                        enum:
                          - Pending
                          - Running
                          - Succeeded
                          - Stopped
                          - Failed
                          - Cancelled
                        description: "`Stopped` is early or at a time limit, and keeps its score."
                      objective:
                        type: number
                        description: "Its score so far."
                      reports:
                        type: integer
                        description: "How often it has reported the objective."
                      atRungs:
                        type: array
                        items:
                          type: number
                        description: "Its score at each comparison."
                      message:
                        type: string
                        description: "Why it waits, or was stopped."
                      verdict:
                        description: "If it failed. Its job's has the evidence."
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
                      stop:
                        type: string
                        enum:
                          - Outranked
                          - MaxReports
                          - Diverged
                          - TimeLimit
                          - SweepEnded
                          - Paused
                        description: "Why the sweep has asked it to stop."
                      tries:
                        type: integer
                        description: "How many jobs it has had."
                        minimum: 1
                        maximum: 1000000000
                      disruptions:
                        type: integer
                        description: "Launches that it has lost."
                        minimum: 0
                        maximum: 1000000000
                      startTime:
                        type: string
                        format: date-time
                        description: "When its job was submitted."
                      completionTime:
                        type: string
                        format: date-time
                        description: "When it ended."
                      checkpointDir:
                        type: string
                        description: "Its own folder, the same for all its tries."
                      checkpointsDeleted:
                        type: boolean
                        description: "Whether `keepBest` has deleted it. False while that is under way."
                      saved:
                        type: array
                        items:
                          type: string
                        description: "The extensions of what it left there, logs aside, if `keepBest` has looked."
                      scoreSoFar:
                        description: "Of its last try, while it is tried again."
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
                    required:
                      - number
                      - id
                      - phase
                  description: "Those that have been started, in order."
              required:
                - id
                - phase
          required:
            - spec
