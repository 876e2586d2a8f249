openapi: 3.1.0
info:
  title: archreg
  version: "1"
  description: Every verdict is HTTP 200. Later versions may add fields and causes.
  license: {name: MIT, identifier: MIT}
# The token is needed over TCP only: for control routes and, off loopback, for all but the probes.
security: [{}, {token: []}]
paths:
  /v1/architectures/{name}:
    get:
      summary: The answer for one architecture
      parameters:
        - {name: name, in: path, required: true, schema: {type: string, minLength: 1}}
        - $ref: "#/components/parameters/plugin"
        - $ref: "#/components/parameters/require"
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        "503": {$ref: "#/components/responses/NotYet"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/architectures:
    get:
      summary: Every answer, with the plugins and their failures
      parameters: [{$ref: "#/components/parameters/plugin"}]
      responses:
        "200":
          description: The list
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Plugins", required: [architectures]}
        "503": {$ref: "#/components/responses/NotYet"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/plugins:
    get:
      summary: The plugins and their failures, even while some are pending
      parameters: [{$ref: "#/components/parameters/plugin"}]
      responses:
        "200":
          description: The plugins
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Plugins"}
        "503": {$ref: "#/components/responses/NotYet"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/check:
    post:
      summary: The answer for a model's config or, with depth=load, the start of its rehearsal
      parameters:
        - $ref: "#/components/parameters/plugin"
        - $ref: "#/components/parameters/require"
        - name: format
          in: query
          description: The model's own format, if the body only restates its architectures
          schema: {enum: [huggingface, mistral, gguf]}
        - name: verdict
          in: query
          description: Without depth=load, give a verdict all the same. It is not_judged unless the name decides.
          schema: {type: boolean, default: false}
        - name: depth
          in: query
          description: The parameters below need load, which is 409 without --keep-warm
          schema: {enum: [architecture, load], default: architecture}
        - {name: allow, in: query, description: "As --allow", schema: {type: array, items: {$ref: "#/components/schemas/Allowance"}}}
        - {name: argument, in: query, description: "The engine's own", schema: {$ref: "#/components/schemas/Names"}}
        - {name: device, in: query, schema: {type: string, examples: [H100]}}
        - {name: devices, in: query, description: How many GPUs there are, schema: {type: integer, minimum: 1, maximum: 4096}}
        - {name: memory_budget, in: query, schema: {type: string, examples: [80GiB]}}
        - {name: shm_size, in: query, schema: {type: string, examples: [1GiB]}}
        - name: fix_budget
          in: query
          description: Seconds to search for a fix; 0 for no search. The daemon's own --fix-budget is the default and the limit.
          schema: {type: number, minimum: 0, maximum: 86400}
        - name: variable
          in: query
          description: Names of the engine's variables that the client's launch has too. A fix unsets or corrects no other.
          schema: {$ref: "#/components/schemas/Names"}
        - {name: engine, in: query, description: Ask engines of this kind only, schema: {type: string}}
        - {name: name, in: query, description: "The name of the model's folder", schema: {type: string}}
      requestBody:
        required: true
        description: A config.json. One that does not parse is failed, with invalid_model.
        content:
          application/json:
            schema: {type: object}
          application/octet-stream: {}  # With depth=load: what --save-skeleton writes.
      responses:
        "202":
          description: The rehearsal is queued; 429 if the queue is full
          headers:
            Location: {required: true, schema: {type: string}}
          content:
            application/json:
              schema: {required: [schema, location], properties: {location: {type: string}}}
        "200": {$ref: "#/components/responses/Answer"}
        "503": {$ref: "#/components/responses/NotYet"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/checks/{id}:
    get:
      summary: The verdict of a rehearsal
      parameters: [{name: id, in: path, required: true, schema: {type: string}}]
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Answer"}
        "503": {$ref: "#/components/responses/NotYet"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/rescan:
    post:
      summary: Inspect everything again
      responses:
        "202":
          description: It has begun
          content:
            application/json:
              schema: {required: [schema, rescan], properties: {rescan: {const: started}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/profile/start:
    post:
      summary: Start recording a trace; 409 if one is being recorded
      responses:
        "200":
          description: It has begun
          content:
            application/json:
              schema: {required: [schema, profile], properties: {profile: {const: started}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/profile/stop:
    post:
      summary: Stop recording; 409 if nothing is being recorded
      responses:
        "200":
          description: A Chrome trace
          content:
            application/json:
              schema:
                required: [schema, traceEvents, dropped_events]
                properties:
                  dropped_events: {type: integer}
                  traceEvents:
                    type: array
                    items: {required: [ph, cat, name, ts, dur, pid, tid, args]}
        default: {$ref: "#/components/responses/Problem"}
  /livez:
    get: &probe
      summary: A probe
      security: []
      parameters:
        - {name: verbose, in: query, description: List the checks, schema: {type: string}}
        - name: exclude
          in: query
          description: Checks to leave out
          schema: {type: array, items: {type: string}}
      responses:
        "200": {description: It passes, content: {text/plain: {}}}
        "503": {description: "It fails; a line for each check", content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Problem"}
  /readyz:
    get: *probe
  /health:
    get: *probe
  /metrics:
    get:
      summary: Prometheus metrics
      responses:
        "200": {description: The text format, content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Problem"}
  /version:
    get:
      summary: The daemon's version
      responses:
        "200":
          description: The version
          content:
            application/json:
              schema:
                required: [schema, version]
                properties: {version: {type: string}, keeps_warm: {type: boolean}}
        default: {$ref: "#/components/responses/Problem"}
  /:
    get:
      summary: The status page
      parameters:
        - {name: filter, in: query, description: "Part of a name, plugin or cause", schema: {type: string}}
        - {name: status, in: query, schema: {type: string}}
      responses:
        "200": {description: The page, content: {text/html: {}}}
        default: {$ref: "#/components/responses/Problem"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    plugin: {name: plugin, in: query, description: Ask this plugin only, schema: {type: string}}
    require:
      name: require
      in: query
      description: Capabilities that must hold, as NAME or NAME=VALUE
      schema: {type: array, maxItems: 64, items: {type: string}}
  responses:
    Answer:
      description: The verdict
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Answer", required: [validated_at]}
    NotYet:
      description: It is being worked on; ask again
      headers:
        Retry-After: {required: true, schema: {type: integer}}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem", required: [phase, plugin]}
    Problem:
      description: An RFC 9457 problem document
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
  schemas:
    Names: {type: array, items: {type: string}}
    OptionalText: {type: [string, "null"]}
    Status: {enum: [supported, failed, undetermined, unsupported]}
    Verdict: {enum: [starts, refused, serves_wrongly, not_judged]}
    Allowance: {enum: [absent-files, not-judged, serves-wrongly, no-chat, other-version]}
    Capabilities:
      type: object
      additionalProperties: {type: [boolean, number, string, array, "null"]}
    Problem:
      required: [type, title, status, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
        phase: {type: string}
        plugin: {$ref: "#/components/schemas/OptionalText"}
    Diagnosis:
      type: [object, "null"]
      required: [cause, severity, culprit, proven, phase, summary, remedy, evidence]
      properties:
        cause: {type: string}
        severity: {enum: [error, warning]}
        culprit: {$ref: "#/components/schemas/OptionalText"}
        proven: {type: boolean}
        phase: {enum: [start, load, describe, exit, null]}
        summary: {type: string}
        remedy: {type: string}
        evidence: {type: object, required: [signal, exit_code, stderr, preload, backtrace]}
        fix: {$ref: "#/components/schemas/Fix"}
        other_faults:
          description: The launch's further faults, which the search has met
          type: array
          items: {$ref: "#/components/schemas/Diagnosis"}
        search:
          description: How the search for a fix ended. It is absent if there was none.
          required: [outcome, rehearsals]
          properties:
            outcome: {enum: [found, none, unproven, out_of_time]}
            rehearsals: {type: integer}
        plugins: {$ref: "#/components/schemas/Names", description: In a list of failures}
        architectures: {$ref: "#/components/schemas/Names", description: In a list of failures}
    Fix:
      description: A launch that was rehearsed, and starts
      required: [arguments, environment, command, costs, proven]
      properties:
        arguments: {$ref: "#/components/schemas/Names", description: "All of the engine's own, but for the model. A secret is masked."}
        environment:
          description: Variables to set, or with null to unset
          type: object
          additionalProperties: {$ref: "#/components/schemas/OptionalText"}
        command: {type: string, description: "For a shell, with MODEL in the place of the client's path"}
        program: {$ref: "#/components/schemas/Names", description: The words that the model follows}
        secret_variables: {$ref: "#/components/schemas/Names", description: The command takes its secrets from these}
        costs: {$ref: "#/components/schemas/Names"}
        proven: {const: true}
        other_faults: {type: array, items: {$ref: "#/components/schemas/Diagnosis"}, description: It cures these too}
    Cache:
      required: [hit, algorithm, key]
      properties:
        hit: {type: boolean}
        algorithm: {type: string}
        key: {type: string}
        warning: {type: string}
    Result:
      required: [plugin, path, version, status, capabilities, cache, diagnosis]
      properties:
        plugin: {type: string}
        path: {type: string}
        version: {$ref: "#/components/schemas/OptionalText"}
        status: {$ref: "#/components/schemas/Status"}
        architecture: {type: string, description: Which of a model's architectures this is about}
        capabilities: {$ref: "#/components/schemas/Capabilities"}
        capabilities_if_fixed: {$ref: "#/components/schemas/Capabilities"}
        unconverted_capabilities: {$ref: "#/components/schemas/Names"}
        implementation: {type: string}
        resolved_as: {type: string}
        via: {type: string}
        verdict: {$ref: "#/components/schemas/Verdict"}
        allowed: {type: array, items: {$ref: "#/components/schemas/Allowance"}}
        depth: {const: architecture, description: A model's answer that has no verdict}
        rehearsal: {$ref: "#/components/schemas/Rehearsal"}
        cache: {$ref: "#/components/schemas/Cache"}
        diagnosis: {$ref: "#/components/schemas/Diagnosis"}
    Rehearsal:
      required: [stages, reasons, memory, warnings, confined]
      properties:
        stages:
          description: memory and serving follow these, where the engine has those stages
          required: [config, tokenizer, build, weights]
          additionalProperties: {enum: [passed, warned, failed, skipped, not_judged]}
        reasons: {type: object, additionalProperties: {type: string}}
        memory:
          description: For the device that has least room. What the engine does not report is absent.
          type: object
          additionalProperties: {type: integer}
          properties:
            devices: {type: integer, description: How many the launch uses}
            device_bytes: {type: integer, description: The total as the engine sees it}
            usable_bytes: {type: integer, description: The share that it may use}
            weights_bytes: {type: integer}
            activation_bytes: {type: integer, description: The peak of the dummy batch}
            runtime_bytes: {type: integer, description: What no rehearsal can see}
            kv_available_bytes: {type: integer, description: The room for the KV cache; it may be negative}
            kv_tokens: {type: integer, description: The tokens that it holds}
            kv_bytes: {type: integer, description: The cache of one request of context_length}
            kv_bytes_per_token: {type: integer}
            context_length: {type: integer}
            most_usable_bytes: {type: integer, description: The most that other settings can make usable}
            least_kv_bytes: {type: integer, description: The least cache that they can give one request}
            model_context_length: {type: integer, description: The model's own longest context}
            device_count: {type: integer, description: "How many GPUs there are, if that is fixed"}
            max_context_length: {type: integer, description: The longest context that starts}
            error_bytes: {type: integer, description: How far the room may be off}
            needed_bytes: {type: integer, description: All that the device would have to hold}
            host_free_bytes: {type: integer, description: Main memory that must be free at the start}
            shared_memory_bytes: {type: integer, description: What must be free in /dev/shm at the start}
        serving:
          required: [serves, template, remarks]
          properties:
            serves: {enum: [chat, completions, other]}
            template: {type: [string, "null"], description: Where the engine took the chat template from}
            remarks: {type: array, items: {type: string}, description: What is worth knowing and no fault}
        parameters: {required: [loaded, total]}
        architecture: {type: string}
        device: {type: string}
        warnings: {type: array, items: {$ref: "#/components/schemas/Diagnosis"}}
        confined: {type: boolean}
        why_unconfined: {type: string}
    Model:
      required: [path, format, architectures, model_type, notes]
      properties:
        path: {$ref: "#/components/schemas/OptionalText"}
        format: {$ref: "#/components/schemas/OptionalText"}
        architectures: {$ref: "#/components/schemas/Names"}
        model_type: {$ref: "#/components/schemas/OptionalText"}
        notes: {$ref: "#/components/schemas/Names"}
        size_bytes: {type: integer, description: Of a GGUF}
    Answer:
      required: [schema, architecture, status, suggestions, diagnosis, results, plugins_asked]
      properties:
        schema: {const: 1}
        architecture: {$ref: "#/components/schemas/OptionalText"}
        status: {$ref: "#/components/schemas/Status"}
        suggestions: {$ref: "#/components/schemas/Names"}
        diagnosis: {$ref: "#/components/schemas/Diagnosis"}
        results: {type: array, items: {$ref: "#/components/schemas/Result"}}
        plugins_asked: {type: integer}
        verdict: {$ref: "#/components/schemas/Verdict"}
        allowed: {type: array, items: {$ref: "#/components/schemas/Allowance"}}
        depth: {const: architecture, description: A model's answer that has no verdict}
        model: {$ref: "#/components/schemas/Model"}
        validated_at: {type: string, format: date-time}
    Plugin:
      required: [id, kind, path, version, status, architecture_count, formats, cache, diagnosis]
      properties:
        id: {type: string}
        kind: {type: string}
        path: {type: string}
        version: {$ref: "#/components/schemas/OptionalText"}
        status: {enum: [supported, failed, unsupported, skipped, pending]}
        architecture_count: {type: integer}
        formats: {$ref: "#/components/schemas/Names"}
        cache: {$ref: "#/components/schemas/Cache"}
        diagnosis: {$ref: "#/components/schemas/Diagnosis"}
    Plugins:
      required: [schema, plugins, failures, validated_at]
      properties:
        schema: {const: 1}
        architectures: {type: array, items: {$ref: "#/components/schemas/Answer"}}
        plugins: {type: array, items: {$ref: "#/components/schemas/Plugin"}}
        failures: {type: array, items: {$ref: "#/components/schemas/Diagnosis"}}
        validated_at: {type: string, format: date-time}
