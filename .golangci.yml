version: "2"

run:
  build-tags: [servers, docker, thorough, searches, bench]
  timeout: 15m

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, intrange, misspell, nolintlint, revive, unconvert, usestdlibvars]
  settings:
    # The layout of docs/architecture.md. Each rule lists the packages of this module that its files may import.
    depguard:
      rules:
        base:
          list-mode: lax
          files: ["${base-path}/internal/base/**", "!$test"]
          deny: &layout
            - {pkg: github.com/commitgap/commitgap, desc: "against the layout in docs/architecture.md"}
        faults:
          list-mode: lax
          files: ["${base-path}/faults/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
          deny: *layout
        models:
          list-mode: lax
          files: ["${base-path}/models/*.go", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
          deny: *layout
        checker-files-and-merge:
          list-mode: lax
          files: ["${base-path}/models/checker/**", "${base-path}/models/files/**", "${base-path}/models/merge/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
            - github.com/commitgap/commitgap/models$
          deny: *layout
        spec:
          list-mode: lax
          files: ["${base-path}/models/spec/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
            - github.com/commitgap/commitgap/models$
            - github.com/commitgap/commitgap/models/files
          deny: *layout
        explain:
          list-mode: lax
          files: ["${base-path}/models/explain/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
            - github.com/commitgap/commitgap/models$
            - github.com/commitgap/commitgap/models/checker
            - github.com/commitgap/commitgap/models/spec
          deny: *layout
        reports:
          list-mode: lax
          files: ["${base-path}/reports/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
            - github.com/commitgap/commitgap/models$
            - github.com/commitgap/commitgap/models/files
            - github.com/commitgap/commitgap/models/spec
          deny: *layout
        strategies:
          list-mode: lax
          files: ["${base-path}/strategies/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
            - github.com/commitgap/commitgap/models$
            - github.com/commitgap/commitgap/strategies
          deny: *layout
        scenarios:
          list-mode: lax
          files: ["${base-path}/scenarios/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
            - github.com/commitgap/commitgap/models$
            - github.com/commitgap/commitgap/scenarios
          deny: *layout
        driver:
          list-mode: lax
          files: ["${base-path}/internal/driver/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
            - github.com/commitgap/commitgap/models$
            - github.com/commitgap/commitgap/strategies$
            - github.com/commitgap/commitgap/scenarios$
          deny: *layout
        runner:
          list-mode: lax
          files: ["${base-path}/internal/runner/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
            - github.com/commitgap/commitgap/models$
            - github.com/commitgap/commitgap/models/
            - github.com/commitgap/commitgap/strategies$
            - github.com/commitgap/commitgap/scenarios
            - github.com/commitgap/commitgap/internal/driver
          deny: *layout
        planner:
          list-mode: lax
          files: ["${base-path}/internal/planner/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
            - github.com/commitgap/commitgap/models$
            - github.com/commitgap/commitgap/models/
            - github.com/commitgap/commitgap/strategies$
            - github.com/commitgap/commitgap/scenarios
            - github.com/commitgap/commitgap/internal/driver
            - github.com/commitgap/commitgap/internal/runner
          deny: *layout
        shrink:
          list-mode: lax
          files: ["${base-path}/internal/shrink/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
            - github.com/commitgap/commitgap/models$
            - github.com/commitgap/commitgap/models/
            - github.com/commitgap/commitgap/strategies$
            - github.com/commitgap/commitgap/scenarios
            - github.com/commitgap/commitgap/internal/runner
            - github.com/commitgap/commitgap/internal/planner
          deny: *layout
        search:
          list-mode: lax
          files: ["${base-path}/internal/search/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
            - github.com/commitgap/commitgap/models$
            - github.com/commitgap/commitgap/models/
            - github.com/commitgap/commitgap/strategies$
            - github.com/commitgap/commitgap/scenarios
            - github.com/commitgap/commitgap/internal/driver
            - github.com/commitgap/commitgap/internal/runner
            - github.com/commitgap/commitgap/internal/planner
            - github.com/commitgap/commitgap/internal/shrink
          deny: *layout
        compare:
          list-mode: lax
          files: ["${base-path}/internal/compare/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
            - github.com/commitgap/commitgap/models$
            - github.com/commitgap/commitgap/models/
            - github.com/commitgap/commitgap/strategies$
            - github.com/commitgap/commitgap/scenarios
            - github.com/commitgap/commitgap/internal/driver
            - github.com/commitgap/commitgap/internal/runner
            - github.com/commitgap/commitgap/internal/search
          deny: *layout
        simulator:
          list-mode: lax
          files: ["${base-path}/sim/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
            - github.com/commitgap/commitgap/models$
            - github.com/commitgap/commitgap/strategies$
            - github.com/commitgap/commitgap/internal/driver
          deny: *layout
        live-leaves:
          list-mode: lax
          files: ["${base-path}/live/internal/link/**", "${base-path}/live/internal/node/**", "${base-path}/live/internal/poll/**", "${base-path}/live/internal/process/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
          deny: *layout
        launcher-and-proxy:
          list-mode: lax
          files: ["${base-path}/live/internal/launcher/**", "${base-path}/live/internal/proxy/**", "${base-path}/live/internal/sqlproto/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
            - github.com/commitgap/commitgap/models$
            - github.com/commitgap/commitgap/live/internal/link
            - github.com/commitgap/commitgap/live/internal/poll
            - github.com/commitgap/commitgap/live/internal/process
            - github.com/commitgap/commitgap/live/internal/launcher
            - github.com/commitgap/commitgap/live/internal/proxy
          deny: *layout
        adapter-and-pool:
          list-mode: lax
          files: ["${base-path}/live/internal/adapter/**", "${base-path}/live/internal/adaptertest/**", "${base-path}/live/internal/sqldb/**", "${base-path}/live/internal/pool/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
            - github.com/commitgap/commitgap/models$
            - github.com/commitgap/commitgap/live/internal/poll
            - github.com/commitgap/commitgap/live/internal/launcher
            - github.com/commitgap/commitgap/live/internal/proxy
            - github.com/commitgap/commitgap/live/internal/adapter$
            - github.com/commitgap/commitgap/live/internal/sqldb
          deny: *layout
        adapters:
          list-mode: lax
          files: ["${base-path}/live/internal/adapters/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
            - github.com/commitgap/commitgap/models$
            - github.com/commitgap/commitgap/scenarios/servicefile
            - github.com/commitgap/commitgap/live/internal/poll
            - github.com/commitgap/commitgap/live/internal/process
            - github.com/commitgap/commitgap/live/internal/launcher
            - github.com/commitgap/commitgap/live/internal/proxy
            - github.com/commitgap/commitgap/live/internal/sql
            - github.com/commitgap/commitgap/live/internal/adapter$
            - github.com/commitgap/commitgap/live/internal/adapters
          deny: *layout
        observer:
          list-mode: lax
          files: ["${base-path}/live/internal/observer/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
            - github.com/commitgap/commitgap/models$
            - github.com/commitgap/commitgap/internal/driver
            - github.com/commitgap/commitgap/live/internal/poll
            - github.com/commitgap/commitgap/live/internal/adapter$
          deny: *layout
        deployment:
          list-mode: lax
          files: ["${base-path}/live/internal/deployment/**", "!$test"]
          allow:
            - github.com/commitgap/commitgap/internal/base
            - github.com/commitgap/commitgap/faults
            - github.com/commitgap/commitgap/models$
            - github.com/commitgap/commitgap/internal/driver
            - github.com/commitgap/commitgap/live/internal/link
            - github.com/commitgap/commitgap/live/internal/poll
            - github.com/commitgap/commitgap/live/internal/process
            - github.com/commitgap/commitgap/live/internal/launcher
            - github.com/commitgap/commitgap/live/internal/proxy
            - github.com/commitgap/commitgap/live/internal/adapter$
            - github.com/commitgap/commitgap/live/internal/pool
            - github.com/commitgap/commitgap/live/internal/observer
          deny: *layout
        service:
          list-mode: lax
          files: ["${base-path}/live/internal/service/**", "!$test"]
          deny:
            - {pkg: github.com/commitgap/commitgap/live/internal/adapters, desc: a service knows no product}
            - {pkg: github.com/commitgap/commitgap/live/internal/strategyenv, desc: a service knows no strategy}
        live:
          list-mode: lax
          files: ["${base-path}/live/**", "!$test"]
          deny:
            - {pkg: github.com/commitgap/commitgap/reports, desc: an environment renders nothing}
            - {pkg: github.com/commitgap/commitgap/sim, desc: the environments are independent}
        go-api:
          list-mode: lax
          files: ["${base-path}/*.go", "!$test"]
          deny:
            - {pkg: github.com/commitgap/commitgap/live, desc: the Go API links no client library}
        client-libraries:
          list-mode: lax
          files: ["${base-path}/**", "!$test", "!**/testdata/**", "!${base-path}/examples/**", "!${base-path}/live/internal/adapters/**", "!${base-path}/live/internal/strategyenv/**"]
          deny:
            - {pkg: github.com/jackc/pgx, desc: only the adapters and strategyenv import a client library}
            - {pkg: github.com/jackc/pglogrepl, desc: only the adapters and strategyenv import a client library}
            - {pkg: github.com/go-sql-driver, desc: only the adapters and strategyenv import a client library}
            - {pkg: github.com/go-mysql-org, desc: only the adapters and strategyenv import a client library}
            - {pkg: github.com/twmb/franz-go, desc: only the adapters and strategyenv import a client library}
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Sleep|After|NewTimer|NewTicker)$
          msg: the simulator and the strategies have only virtual time
        - pattern: ^rand\.(Int|Uint|Float|Perm|Shuffle|N).*$
          msg: all randomness comes from the run's seed
  exclusions:
    presets: [std-error-handling]
    rules:
      - path-except: ^(sim|strategies)/
        linters: [forbidigo]

formatters:
  enable: [gofmt]
