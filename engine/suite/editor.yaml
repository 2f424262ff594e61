# The JSON Schema of job files. JSONSchema fills in the words in capitals, and a test holds its keys to the loader's.
x-anchors:
  - &text {type: [string, number, boolean]}
  - &texts {type: [array, string, number, boolean], items: *text}
  - &count {type: integer, minimum: 1}
  - &natural {type: integer, minimum: 0}
  - &amount {type: number, exclusiveMinimum: 0}
  - &duration {type: [string, number], pattern: '^(\s*[0-9.]+\s*(ns|us|µs|ms|s|m|h)?)+$', minimum: 0, examples: [90s, 5m, 1h30m]}
  - &map {type: [object, "null"], additionalProperties: false}
  - &textsByName {type: [object, "null"], additionalProperties: *text}
  - &command {type: [array, string, boolean], items: *text}
  - &settings
    model: {<<: *text, description: "The model. sonnet@high is a model and its effort; OpenCode takes provider/model#variant. Default: the CLI's own."}
    prompt: {<<: *text, description: "What to ask. {{ name }} inserts a variable."}
    prompt_file: {<<: *text, description: A file that holds the prompt.}
    system_prompt: {<<: *text, description: "The system prompt, a template."}
    system_prompt_file: {<<: *text, description: A file that holds the system prompt.}
    system_prompt_mode: {enum: [append, replace], default: append, description: "Whether to add to the CLI's own system prompt, or to drop that."}
    followups: {<<: *texts, description: "More prompts, sent in the same session. The last answer is graded."}
    vars: {type: [object, "null"], description: Variables for every case. A case's own value wins.}
    cases:
      description: Rows of variables. A list of maps, or a CSV, TSV, JSON, JSON Lines or YAML file.
      type: [array, string, object]
      items: {type: object}
      additionalProperties: false
      required: [file]
      properties:
        file: {<<: *text, description: The file of cases.}
        id: {<<: *text, default: id, description: The field that holds each case's id.}
        delimiter: {type: string, description: "One character, or tab. Default: comma, tab or semicolon, by the header."}
        encoding: {type: string, examples: [windows-1252, shift_jis], description: "The file's encoding. Default: UTF-8, or UTF-16 with a byte order mark."}
    repeat: {<<: *count, default: 1, description: Independent trials per case.}
    schema: {type: [object, string, boolean], description: "A JSON Schema that the answer must fit, or its file."}
    repair: {<<: *natural, default: 0, description: "More turns, which show the agent how its answer breaks the schema."}
    policy: {enum: POLICIES, default: read-only, description: What the agent may do. One that a provider cannot enforce is refused.}
    mcp_servers: {type: [object, "null"], additionalProperties: {$ref: "#/definitions/server"}, description: "MCP servers by name, in place of your own."}
    inherit:
      description: Whose instructions and skills to load. By default, nobody's.
      anyOf: [{enum: [project, user]}, {type: array, items: {enum: [project, user]}}]
    skills: {<<: *texts, description: "Directories, each a skill or holding several."}
    cwd: {<<: *text, description: "Run in this directory, in place. Default: a new empty one."}
    workspace:
      description: Run in a private copy of a directory or of a git ref, and keep the agent's patch.
      type: [string, object]
      additionalProperties: false
      properties:
        dir: {<<: *text, description: The directory to copy.}
        git: {<<: *text, description: "The repository, as a path or a URL."}
        ref: {<<: *text, default: HEAD, description: "A branch, tag or commit. The agent sees nothing later."}
        setup: {<<: *command, description: "A command to run in the copy before the agent: a line for the shell, or a list."}
        setup_timeout: {<<: *duration, default: 10m, description: How long setup may take.}
        keep: {enum: [never, failed, always], default: never, description: When to keep the directory in the run's.}
    env: {<<: *textsByName, description: "Environment variables for the agent. ${NAME} reads yours, and is stored masked."}
    env_remove: {<<: *texts, description: Environment variables to keep from the agent.}
    timeout: {<<: *duration, default: 30m, description: How long an attempt may take.}
    idle_timeout: {<<: *duration, default: 5m, description: How long the model may be silent. 0 is no limit.}
    max_output: {type: [string, number], default: 10MB, description: The largest answer.}
    max_tool_failures: {<<: *natural, description: Failed tool calls in a row that end a trial.}
    retries: {<<: *natural, default: 0, description: "More attempts after an error around the agent, never after a wrong answer."}
    max_wait: {<<: *duration, default: 6h, description: How long a trial may wait for a rate or usage limit to lift.}
    isolation:
      description: "Confine the agent, setup and run checks in a sandbox or a container, or run the agent in a screen session."
      type: [string, object]
      pattern: ^(none|sandbox|docker|screen)$
      additionalProperties: false
      required: [type]
      properties:
        type: {enum: [none, sandbox, docker, screen], description: "sandbox is bubblewrap, docker a container, and screen a session to watch."}
        read: {type: [string, array, object], description: "For sandbox and docker: more paths to read. A list, or a map from a place inside to a path."}
        write: {type: [string, array, object], description: "For sandbox and docker: more paths to write to, in the same form."}
        network: {type: [boolean, string], default: true, description: "For sandbox and docker: this machine's network, or none. Docker also takes the name of one."}
        image: {<<: *text, description: "For docker: the image, a template. It is not pulled."}
        engine: {enum: [docker, podman], description: "For docker: the engine. Default: the first that answers."}
        cli: {enum: [host, image], default: host, description: "For docker: mount this machine's CLI in, or run the image's."}
        cpus: {<<: *amount, description: "For docker: how many CPUs it may use."}
        memory: {type: string, examples: [4GB], description: "For docker: how much memory it may use."}
        name: {<<: *text, description: "For docker and screen: the start of the container's name, or the session's. A template."}
    process: {enum: [fresh, shared], description: "A new process for each attempt, or long-lived ones that serve many."}
    persist_session: {type: boolean, description: Keep the CLI's session.}
    session: {<<: *text, description: Continue the session with this id.}
    options: {<<: *map, properties: OPTIONS, description: Each CLI's own options.}
    checks:
      description: What a right answer must meet.
      anyOf: [{type: array, items: {$ref: "#/definitions/check"}}, {$ref: "#/definitions/check"}]
    gate:
      <<: *map
      description: What exit code 0 needs of this job, on each provider.
      properties:
        pass_rate: {type: number, minimum: 0, maximum: 1, default: 1, description: The least share of trials that must pass. Errors are left out of it.}
        max_errors: {<<: *natural, default: 0, description: The most trials that may have an error.}
    tags: {<<: *texts, description: Names for --tag.}
  - &provider
    provider: {<<: *texts, examples: PROVIDERS, description: "Who answers: one or a list of NAME or NAME:MODEL. auto is the first CLI installed."}

$schema: http://json-schema.org/draft-07/schema#
title: agentbatch job file
type: object
required: [jobs]
additionalProperties: false
patternProperties:
  ^x-: {description: A place for YAML anchors.}
properties:
  name: {<<: *text, description: "The suite's name. Default: the file's."}
  description: {<<: *text, description: Recorded in the manifest.}
  concurrency: {<<: *count, default: 4, description: Trials in flight in the whole run.}
  budget:
    <<: *map
    description: Start no trial once one of these is reached. They count anew in each invocation.
    properties:
      usd: {<<: *amount, description: US dollars. Every provider needs a known cost.}
      tokens: {<<: *amount, description: Tokens of every kind.}
      time: {<<: *duration, description: Time since the start.}
  defaults: {<<: *map, properties: {<<: [*provider, *settings]}, description: Settings for every job.}
  providers: {type: [object, "null"], additionalProperties: {$ref: "#/definitions/entry"}, description: "Tune a built-in provider, or name a variant of one."}
  jobs: {type: array, minItems: 1, items: {$ref: "#/definitions/job"}, description: "Prompts, each with its cases and providers."}
definitions:
  job:
    type: object
    additionalProperties: false
    required: [id]
    properties:
      id: {<<: *text, description: "The job's name, which no other job has."}
      <<: [*provider, *settings]
  entry:
    <<: *map
    properties:
      use: {<<: *text, examples: PROVIDERS, description: "The provider or entry that this one builds on. Default: its own name."}
      executable: {<<: *text, description: "The CLI's path. Default: found on PATH, or where its installer puts it."}
      command: {type: array, minItems: 1, items: *text, description: "For command and acp: the program and its arguments."}
      concurrency: {<<: *count, description: Trials in flight on this entry and its variants.}
      rate: {type: string, examples: [30/m], description: How often a trial may start.}
      account: {<<: *text, description: "Entries with one account pause together on a limit. Default: the CLI's name."}
      auth: {enum: [auto, login, key], default: auto, description: "Who pays. auto takes the saved login if there is one, and otherwise a key."}
      aliases: {<<: *textsByName, description: "Names for models, as in fast: haiku@low."}
      price:
        description: US dollars per million tokens by model, for a CLI that reports no cost.
        type: [object, "null"]
        additionalProperties:
          <<: *map
          required: [input, output]
          properties:
            input: {type: number, minimum: 0, description: Input that is not cached.}
            output: {type: number, minimum: 0, description: "Output, reasoning included."}
            cache_read: {type: number, minimum: 0, description: "Input read from the cache. Default: as input."}
            cache_write: {type: number, minimum: 0, description: "Input written to the cache. Default: as input."}
      <<: *settings
  server:
    type: object
    additionalProperties: false
    properties:
      url: {type: string, description: The address of a remote server.}
      transport: {enum: [http, sse], default: http, description: How to reach a remote server.}
      headers: {<<: *textsByName, description: HTTP headers for a remote server.}
      bearer_token_env: {type: string, description: The name of the environment variable that holds a remote server's token.}
      command: {type: array, minItems: 1, items: *text, description: The program and arguments of a local server.}
      env: {<<: *textsByName, description: Environment variables for a local server.}
      cwd: {<<: *text, description: The directory of a local server.}
      include_tools: {<<: *texts, description: Offer only these tools.}
      exclude_tools: {<<: *texts, description: Offer none of these tools.}
      timeout: {<<: *duration, description: How long the server may take to answer.}
  check:
    type: object
    additionalProperties: false
    properties:
      equals: {description: "The answer, trimmed, equals this. It is read in the type that the answer has."}
      contains: {<<: *text, description: "The answer holds this text or, if it is a list, this item."}
      matches: {<<: *text, description: "The answer matches this regular expression, in Go's syntax."}
      jq: {<<: *text, description: "This jq expression is true of the answer's JSON. $vars is the case, and $result the result."}
      run: {<<: *command, description: "This command exits 0 in the workspace, with the answer on stdin: a line for the shell, or a list."}
      tool_used: {<<: *text, description: The agent called this tool.}
      skill_used: {<<: *text, description: The agent used this skill.}
      changed: {<<: *text, description: A file that matches this glob has changed.}
      judge: {<<: *text, description: The check's provider says that the answer meets this rubric.}
      name: {<<: *text, description: What reports call this check.}
      not: {type: boolean, description: Pass if the check does not hold.}
      at: {type: string, examples: [.label], description: "For equals, contains and matches: the part of the answer's JSON to look at."}
      ignore_case: {type: boolean, description: "For equals, contains and matches: letter case does not matter."}
      copy: {type: [string, array, object], description: "For run: hidden files to lay over the workspace first. Paths, or a map from a place in it to a path."}
      timeout: {<<: *duration, default: 10m, description: "For run: how long it may take."}
      provider: {<<: *text, examples: PROVIDERS, description: "For judge: who decides."}
