version: "2"

run:
  build-tags: [alerts, browser, clients, dist, node, upgrade]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - loggercheck
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    misspell:
      # The example of a typo in a selector.
      ignore-rules: [notebok]
    nolintlint:
      require-explanation: true
      require-specific: true
    # cmd -> webhook, reconciler, certs -> internal.
    depguard:
      rules:
        internal:
          files: ["**/internal/**"]
          deny:
            - {pkg: servicepods.io/servicepods/webhook, desc: internal is the lowest layer}
            - {pkg: servicepods.io/servicepods/reconciler, desc: internal is the lowest layer}
            - {pkg: servicepods.io/servicepods/certs, desc: internal is the lowest layer}
        webhook:
          files: ["**/webhook/**"]
          deny:
            - {pkg: servicepods.io/servicepods/reconciler, desc: they share only internal}
            - {pkg: k8s.io/client-go, desc: admission reads nothing from the cluster}
        reconciler:
          files: ["**/reconciler/**"]
          deny:
            - {pkg: servicepods.io/servicepods/webhook, desc: they share only internal}
        controller:
          files: ["**/{webhook,reconciler,certs,internal}/**", "!**/internal/cli/**"]
          deny:
            - {pkg: servicepods.io/servicepods/internal/cli, desc: the controller never imports the command line}
        pure:
          files: ["**/internal/{diagnosis,guard,labelset,marks,plan,podspec,settings,state}/**"]
          deny:
            - {pkg: k8s.io/client-go, desc: the planner and what it reads have no client}
            - {pkg: sigs.k8s.io/controller-runtime, desc: the planner and what it reads have no client}
            - {pkg: servicepods.io/servicepods/internal/listwatch, desc: the planner and what it reads have no client}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [servicepods.io/servicepods]
