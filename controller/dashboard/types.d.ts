// What the dashboard reads of the API's documents. docs/reference.md explains the fields.

type Kind = 'jobs'|'sweeps';

/** A job or a sweep, as the API is asked for it. */
interface Reference {
  kind: Kind;
  id: string;
  namespace?: string;
}

interface Metadata {
  name?: string;
  namespace?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

interface Evidence {
  title?: string;
  ranks?: number[];
  lines?: string[];
}

interface Verdict {
  reason: string;
  culprits?: number[];
  location?: string;
  source?: string;
  message?: string;
  hint?: string;
  evidence?: Evidence[];
  over?: boolean;
}

interface RankStatus {
  rank: number;
  phase: string;
  node?: string;
  pid?: number;
  step?: number;
  gpus?: string[];
  exitCode?: number;
  signal?: string;
}

interface Attempt {
  number: number;
  launch: number;
  startTime: string;
  endTime?: string;
  verdict?: Verdict;
  step?: number;
  warm?: boolean;
  whyCold?: string;
  nodes?: number;
  worldSize?: number;
}

type TimeUse = 'queued'|'starting'|'training'|'stalled'|'restarting'|'evaluating'|'compiling'|
  'checkpointing'|'lost';
type TimeAccount = Partial<Record<`${TimeUse}Seconds`, number>>&
  {current?: TimeUse, asOf?: string, usefulShare?: number};

type StepPart = 'data'|'forward'|'backward'|'optimizer'|'waiting'|'other';
type SystemUse = Partial<Record<'cpus'|'memoryBytes'|'gpuUse'|'gpuMemoryBytes', number>>;

interface MeanStep {
  stepSeconds?: number;
  shares?: Partial<Record<StepPart, number>>;
  system?: SystemUse;
}

type RankProfile = MeanStep&{rank: number};
type ProfilePoint = MeanStep&{step?: number};
type ProfileFinding = Omit<Verdict, 'reason'>&{part: StepPart};

interface JobProfile {
  attempt?: number;
  onGpu?: boolean;
  ranks?: RankProfile[];
  bottleneck?: ProfileFinding;
  slowdown?: ProfileFinding;
  history?: ProfilePoint[];
}

interface ExcludedNode {
  node: string;
  reason?: string;
  message?: string;
  until?: string;
}

interface Status {
  id: string;
  phase: string;
  message?: string;
  dir?: string;
  schedulerId?: string;
  submitTime?: string;
  startTime?: string;
  completionTime?: string;
  verdict?: Verdict;
}

interface JobStatus extends Status {
  restarts?: number;
  disruptions?: number;
  notRestarted?: string;
  timeSpent?: TimeAccount;
  master?: {addr: string, port: number};
  step?: number;
  metrics?: Record<string, number>;
  ranks?: RankStatus[];
  warnings?: Verdict[];
  places?: Evidence[];
  attempts?: Attempt[];
  profile?: JobProfile;
  versions?: Record<string, string>;
  excludedNodes?: ExcludedNode[];
}

interface JobSpec {
  command?: string[];
  shell?: string;
  runtime?: {model?: string};
  params?: Record<string, unknown>;
  backend?: string;
  nodes?: number;
  ranksPerNode?: number;
  launch?: string;
}

interface Job {
  metadata: Metadata;
  spec: JobSpec;
  status: JobStatus;
}

interface MetricReport {
  attempt?: number;
  step?: number;
  metrics?: Record<string, number>;
  notFinite?: string[];
}

interface Trial {
  number: number;
  id: string;
  phase: string;
  params?: Record<string, unknown>;
  objective?: number;
  reports?: number;
  message?: string;
  verdict?: Verdict;
  startTime?: string;
  completionTime?: string;
  checkpointDir?: string;
}

interface Dimension {
  choice?: unknown[];
  logUniform?: number[];
  log?: boolean;
}

interface Sweep {
  metadata: Metadata;
  spec: {
    objective?: {metric: string, goal?: string},
    search?: {method?: string}, space: Record<string, Dimension>, job: JobSpec,
  };
  status: Status&{ended?: string, best?: Trial, trials?: Trial[]};
}

interface ListOf<Item> {
  items: Item[];
  continue?: string;
}

/** A part of a page that is made once, and then shown each new version of a document. */
interface View<Shown> {
  element: HTMLElement;
  show(shown: Shown): void;
}

type Child = Node|string|false|null|undefined;

// What the dashboard uses of Chart.js, whose package has no types.

interface ChartInstance {
  data: {datasets: object[]};
  options: object;
  update(): void;
  destroy(): void;
}

interface Window {
  Chart?: new(canvas: HTMLCanvasElement, configuration: object) => ChartInstance;
}
